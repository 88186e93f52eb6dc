"""`export` against `replay`, in time and memory: `python -m tests.benchmarks.export [GAMES]`."""

import sys
from itertools import product

from tests.benchmarks.contenders import measure
from tests.benchmarks.workload import fill
from tests.support.servers import RedisServer


def main(count=100_000):
    slowest = float("inf")
    with RedisServer() as server:
        for games in (count // 4, count):
            fill(server, games, games // 10)
            measure(server, "run", "--drain")
            print(f"{games:,} games")
            for what, form in product(("standings", "games", "changes"), ("jsonl", "csv")):
                replay = measure(server, "replay")
                export = measure(server, "export", what, "--format", form)
                ratio = replay["seconds"] / export["seconds"]
                slowest = min(slowest, ratio)
                print(f"  {what} as {form}: {ratio:.1f} x replay, {export['peak_mib']:.0f} MiB")
    sys.exit(slowest < 0.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
