"""`make faults`: over 10,000 faults and 10,000,000 games, in storms on three servers."""

import argparse
import os
import statistics
import subprocess
import sys
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product

from tests.faults.storm import Storm
from tests.support.servers import ROOT, program

# On each server: the kind, its faults, and its least number of games.
STORMS = [
    ("postgresql", 63, 0),
    ("sqlite", 42, 0),
    ("overlaps", 15, 0),
    ("rollbacks", 10, 0),
    ("sentinel", 16, 50_000),
    ("cluster", 16, 50_000),
    ("postgresql", 63, 0),
    *[("standalone", 121, 125_000)] * 26,
]
STORMS_AT_A_TIME = 3
TAKEOVER_SECONDS = 3


def weather(server, seed, kind, faults, games):
    os.environ["RATING_TEST_SERVER"] = server
    storm = Storm(kind, seed)
    storm.run(faults, games)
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
            pool.submit(weather, server, seed, *storm): (name_of(server), storm[0], seed)
            for seed, (storm, server) in enumerate(product(STORMS, servers), given.seed)
            if not given.only or seed in given.only
        }
        for run in as_completed(runs):
            name, kind, seed = runs[run]
            if error := run.exception():
                failures += 1
                traceback.print_exception(error)
                print(f"{name}: {kind}, seed {seed}: FAILED", flush=True)
            else:
                results[name].append(run.result())
                print(f"{name}: {kind}, seed {seed}: {summary([run.result()])}", flush=True)
    for name, its_results in results.items():
        print(f"{name}: {summary(its_results)}")
    everything = [result for its_results in results.values() for result in its_results]
    print(dict(sorted(sum((faults for faults, _, _ in everything), Counter()).items())))
    if failures:
        sys.exit(f"{failures} of {len(runs)} storms failed.")
    print(f"None lost or doubled: {summary(everything)}")
    if any(seconds > TAKEOVER_SECONDS for *_, takeovers in everything for seconds in takeovers):
        sys.exit(f"A takeover took more than {TAKEOVER_SECONDS} s.")


def summary(results):
    faults, games, takeovers = zip(*results, strict=True)
    text = f"{sum(each.total() for each in faults):,} faults over {sum(games):,} games"
    if seconds := [each for some in takeovers for each in some]:
        median, longest = statistics.median(seconds), max(seconds)
        text += f"; {len(seconds)} takeovers, median {median:.2f} s, longest {longest:.2f} s"
    return text


if __name__ == "__main__":
    main()
