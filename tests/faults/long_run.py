"""`make faults`: over 3,000 faults, in storms on three servers."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product

from tests.faults.storm import Storm
from tests.support.servers import ROOT, program

# On each server and each database: the kind, and its number of faults.
STORMS = [
    ("commands", 18),
    ("sentinel", 12),
    ("cluster", 12),
    ("append-only", 24),
    *[("stock", 45), ("none", 40)] * 6,
]
DATABASES = ("postgresql", "sqlite")
STORMS_AT_A_TIME = 3


def weather(server, seed, database, kind, faults):
    os.environ["RATING_TEST_SERVER"] = server
    storm = Storm(kind, database, seed)
    with tempfile.TemporaryDirectory() as data_folder:
        os.environ["XDG_DATA_HOME"] = data_folder
        storm.run(faults)
    return storm.faults, storm.producer.games, storm.takeovers


def name_of(server):
    return subprocess.check_output([server, "--version"], text=True).partition(" sha")[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="Of the first storm")
    parser.add_argument("--server", action="append", help="A server program, in place of all three")
    parser.add_argument("--only", type=int, nargs="+", help="The seeds of the storms to run")
    given = parser.parse_args()
    tools = ROOT / ".tools"
    servers = given.server or [
        program(),
        str(tools / "redis-8/bin/redis-server"),
        str(tools / "valkey/bin/valkey-server"),
    ]
    results, failures = defaultdict(list), 0
    # A process for each storm, so that none inherits another's memory.
    with ProcessPoolExecutor(STORMS_AT_A_TIME, max_tasks_per_child=1) as pool:
        runs = {
            pool.submit(weather, server, seed, database, *storm): (
                name_of(server),
                f"{storm[0]} on {database}",
                seed,
            )
            for seed, (storm, database, server) in enumerate(
                product(STORMS, DATABASES, servers), given.seed
            )
            if not given.only or seed in given.only
        }
        for run in as_completed(runs):
            name, kind, seed = runs[run]
            if error := run.exception():
                failures += 1
                traceback.print_exception(error)
                print(f"{name}: {kind}, seed {seed}: FAILED", flush=True)
            else:
                results[kind].append(run.result())
                print(f"{name}: {kind}, seed {seed}: {summary([run.result()])}", flush=True)
    for name, its_results in results.items():
        print(f"{name}: {summary(its_results)}")
    everything = [result for its_results in results.values() for result in its_results]
    print(dict(sorted(sum((faults for faults, _, _ in everything), Counter()).items())))
    if failures:
        sys.exit(f"{failures} of {len(runs)} storms failed.")
    print(f"None lost or doubled: {summary(everything)}")


def summary(results):
    faults, games, takeovers = zip(*results, strict=True)
    text = f"{sum(each.total() for each in faults):,} faults over {sum(games):,} games"
    if seconds := [each for some in takeovers for each in some]:
        median, longest = statistics.median(seconds), max(seconds)
        text += f"; {len(seconds)} takeovers, median {median:.2f} s, longest {longest:.2f} s"
    return text


if __name__ == "__main__":
    main()
