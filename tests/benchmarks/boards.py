"""A part of `make bench`: how long Redis is held when much happens to the boards at once."""

import argparse
import json
import tempfile
import time
from itertools import islice
from pathlib import Path

from rating_worker.rules.loading import ruleset_text
from rating_worker.store.state.realm import Realm
from tests.benchmarks.contenders import measure
from tests.benchmarks.report import report
from tests.benchmarks.workload import start_afresh
from tests.support.servers import RedisServer

BOARD = "rating:{default}:board:overall"
RULES = "[seasons]\nfirst = 2020-01-01\n[board]\ninactive_after_days = 90\nannounce_top = 100\n"


def longest_hold(server, name, ruleset, events):
    """Rates the events, and returns the longest command in ms."""
    with Realm(server.url) as realm:
        while batch := list(islice(events, 500)):
            realm.log.append([[b"data", json.dumps(event).encode()] for event in batch])
    server.redis.execute_command("LATENCY", "RESET")
    seconds = measure(server, "run", "--drain", "--ruleset", ruleset)["seconds"]
    latest = server.redis.execute_command("LATENCY", "LATEST")
    hold = max((event[3] for event in latest if "command" in event[0]), default=0)
    print(f"{name}: {seconds:.1f} s, longest command {hold} ms")
    return hold


def board_checks(server, players):
    def pairs(season, ended_at):
        game = {"result": "white", "rated": True, "ended_at": ended_at}
        for n in range(0, players, 2):
            yield game | {"game_id": f"{season}{n}", "white": f"p{n}", "black": f"p{n + 1}"}

    def races():
        for n in range(players // 200):
            sides = [{"players": [f"p{n + at}", f"q{at}"], "place": at + 1} for at in range(100)]
            yield {"game_id": f"race{n}", "sides": sides, "rated": True}

    start_afresh(server)
    with tempfile.TemporaryDirectory() as folder:
        (rules := Path(folder, "rules.toml")).write_text(ruleset_text("elo") + RULES)
        long_ago = time.time() - 200 * 86_400
        idle = longest_hold(server, f"{players:,} players fall idle", rules, pairs("a", long_ago))
        assert server.redis.zcard(BOARD) == 0
        turn = longest_hold(server, "all come back in a new season", rules, pairs("b", time.time()))
        assert server.redis.zcard(BOARD) == players
        large = longest_hold(server, "games of 100 sides and 200 players", rules, races())
    return [("Longest command for boards, ms", max(idle, turn, large), "<=", 50)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=100_000)
    with RedisServer("latency-monitor-threshold 1") as running:
        report(board_checks(running, parser.parse_args().players))
