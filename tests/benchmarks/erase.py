"""`python -m tests.benchmarks.erase`: its time for each player, with ids like e-mail addresses."""

import json
from itertools import islice

from rating_worker.store.state.realm import Realm
from tests.benchmarks.contenders import measure
from tests.benchmarks.workload import as_json, games, start_afresh
from tests.support.servers import RedisServer


def cpu_a_player(server, players):
    """Each plays one game."""
    start_afresh(server)
    entries = (
        as_json(
            json.loads(line)
            | {"white": f"u{2 * n}@example.com", "black": f"u{2 * n + 1}@example.com"}
        )
        for n, line in enumerate(games(players // 2, 2))
    )
    with Realm(server.url) as realm:
        while batch := list(islice(entries, 500)):
            realm.log.append(batch)
    measure(server, "run", "--drain")
    cpu = measure(server, "erase", "u1@example.com")["cpu"]
    assert server.redis.zcard("rating:{default}:board:fast") == players - 1
    return cpu / players


if __name__ == "__main__":
    with RedisServer() as running:
        few, many = (cpu_a_player(running, players) for players in (20_000, 200_000))
    print(f"CPU for each player, at 200,000 against 20,000: {many / few:.2f}x")
