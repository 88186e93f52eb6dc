"""A part of `make bench`: the jobs that read all history or all changes, against `replay`."""

import asyncio
import json
import os
import tempfile
import threading
from pathlib import Path
from statistics import median

from tests.benchmarks.contenders import measure
from tests.benchmarks.report import report, summary
from tests.benchmarks.workload import as_json, fill, games, size_asked_for
from tests.support.receiver import SECRET
from tests.support.servers import RedisServer

_FIRST_MINUTES = "--since", "2026-01-01T00:00Z", "--until", "2026-01-01T00:20Z"


def in_a_tournament(game):
    """Of an hour each."""
    return as_json(game | {"tournament": game["ended_at"][:13]})


def each_job(server, count, folder):
    def cpu(*what):
        return measure(server, *what, "--database", f"sqlite:///{folder}/ratings.sqlite")["cpu"]

    old = [json.loads(line) for line in games(count // 10, count // 20, seed=2)]
    (file := folder / "old.jsonl").write_text("\n".join(map(json.dumps, old)))
    fill(server, count, count // 20, in_a_tournament)
    cpu("run", "--drain")
    yield "replay", cpu("replay")
    yield "leaderboard --at, the end", cpu("leaderboard", "fast", "--at", "2099-01-01")
    yield "tournament, of 3,600 games", cpu("tournament", "2026-01-01T00")
    yield "annul --dry-run, 1,200 games", cpu("annul", *_FIRST_MINUTES, "--dry-run")
    cpu("offload", "--older-than", 0)
    yield "replay, offloaded", cpu("replay")
    server.redis.flushall()
    yield "healing an emptied Redis", cpu("run", "--drain")
    yield "import --backfill, a tenth more", cpu("import", file, "--backfill")


def quick_receiver():
    """Its URL. It answers each request unread, so that the sender is what is timed."""

    class Answering(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            self.transport.write(b"HTTP/1.1 204 OK\r\n\r\n" * data.endswith(b"}"))

    loop = asyncio.new_event_loop()
    listening = loop.run_until_complete(loop.create_server(Answering, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}/"


def feature_checks(server, count, rounds):
    ratios = {}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            times = dict(each_job(server, count, Path(folder)))
        for name, cpu in times.items():
            ratios.setdefault(name, []).append(cpu / times["replay"])
    for name, each in ratios.items():
        print(f"{name:34}CPU {summary(each)}")
    os.environ["RATING_WEBHOOK_SECRET"], few = SECRET, count // 10
    fill(server, few, 500)
    measure(server, "run", "--drain")
    seconds = measure(server, "deliver", quick_receiver(), "--drain")["seconds"]
    return [
        ("Speed of replay, offloaded", 1 / median(ratios["replay, offloaded"]), ">=", 0.67),
        ("Webhooks a second", 2 * few / seconds, ">=", 1000),
    ]


if __name__ == "__main__":
    given = size_asked_for(__doc__)
    with RedisServer() as running:
        report(feature_checks(running, given.games, given.rounds))
