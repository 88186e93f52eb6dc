"""A part of `make bench`: what it costs to put each game on disk before it is rated.

The yardstick is the last worker that had no database. It was safe only under `appendfsync always`.
"""

import compileall
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.contenders import measure
from tests.benchmarks.delay import latency
from tests.benchmarks.report import report, summary
from tests.benchmarks.workload import CHANGES, fill, size_asked_for
from tests.support.release import unpack
from tests.support.servers import ROOT, RedisServer

_WITHOUT_A_DATABASE = "e33f87c"


def rate(server, count, source):
    fill(server, count, count // 20)
    seconds = measure(server, "run", "--drain", source=source)["seconds"]
    assert server.redis.xlen(CHANGES) == 2 * count
    return count / seconds


def delay(count, source, *settings):
    # A new server each time, so that none is still rewriting the file of the round before.
    with RedisServer(*settings) as server:
        return latency(server, "run", count // 20, count // 10, source)


def durability_checks(server, count, rounds):
    # Both figures swing more than the gap that they are meant to show.
    turns = range(2 * rounds + 1)
    with tempfile.TemporaryDirectory() as folder:
        unpack(_WITHOUT_A_DATABASE, before := Path(folder))
        compileall.compile_dir(before, quiet=1)
        rates = [rate(server, count, ROOT) / rate(server, count, before) for _ in turns]
        delays = [
            (delay(count, ROOT), delay(count, before, "appendonly yes", "appendfsync always"))
            for _ in turns
        ]
    print(f"With a database: rate {summary(rates)}")
    checks = [("Live, against a worker with no database", median(rates), ">=", 0.85)]
    for index, name in enumerate(("Median delay", "99th percentile")):
        ours, theirs = ([each[side][index] for each in delays] for side in (0, 1))
        ratios = [now / then for now, then in zip(ours, theirs, strict=True)]
        print(f"  {name}: {median(ours):.2f} ms against {median(theirs):.2f}, {summary(ratios)}")
        checks.append((f"{name}, against appendfsync always", median(ratios), "<=", 1))
    return checks


if __name__ == "__main__":
    given = size_asked_for(__doc__)
    with RedisServer() as running:
        report(durability_checks(running, given.games, given.rounds))
