"""A part of `make bench`: what the append-only file costs, against no persistence."""

import os
import statistics
import tempfile
import time

from tests.benchmarks.contenders import measure
from tests.benchmarks.delay import latency
from tests.benchmarks.paths import summary
from tests.benchmarks.workload import CHANGES, fill, size_asked_for
from tests.support.servers import RedisServer

NONE = "no persistence"
SETTINGS = {
    NONE: [],
    "appendfsync everysec": ["appendonly yes", "appendfsync everysec"],
    "appendfsync always": ["appendonly yes", "appendfsync always"],
}


def rate_and_delay(settings, count):
    # A new server each time, so that none is still rewriting the file of the round before.
    with RedisServer(*settings) as server:
        delay = latency(server, "run", count // 20, count // 10)
        fill(server, count, count // 10)
        rate = count / measure(server, "run", "--drain")["seconds"]
        assert server.redis.xlen(CHANGES) == 2 * count
    return rate, delay


def fsync_times():
    """In ms, of small appends to a file on the servers' disk."""
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(1000):
            file.write(bytes(1000))
            started = time.perf_counter()
            os.fsync(file.fileno())
            yield (time.perf_counter() - started) * 1000


def compare_persistence(count, rounds):
    results = [
        {name: rate_and_delay(settings, count) for name, settings in SETTINGS.items()}
        for _ in range(rounds)
    ]
    plain_rates, plain_delays = zip(*(each[NONE] for each in results), strict=True)
    for name in SETTINGS:
        rates, delays = zip(*(each[name] for each in results), strict=True)
        print(
            f"{name:22}rate {_against(plain_rates, rates)}, 99th percentile "
            f"{_against(plain_delays, delays)}: {statistics.median(delays):.2f} ms"
        )
    print(f"An fsync takes {statistics.median(fsync_times()):.2f} ms")


def _against(plain, figures):
    return summary([figure / base for base, figure in zip(plain, figures, strict=True)])


if __name__ == "__main__":
    given = size_asked_for(__doc__)
    compare_persistence(given.games, given.rounds)
