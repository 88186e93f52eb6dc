"""`make faults`: on each server, over 1,000 faults and 1,000,000 games, in twelve storms."""

import argparse
import os
import statistics
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.faults.storm import Storm
from tests.support.servers import ROOT, program

STORMS = [
    ("sentinel", 16),
    ("cluster", 16),
    *[("standalone", 121)] * 8,
    ("overlaps", 15),
    ("rollbacks", 10),
]
GAMES_A_STORM = 100_000
TAKEOVER_SECONDS = 3


def on_server(server, seed):
    os.environ["RATING_TEST_SERVER"] = server
    name = subprocess.check_output([server, "--version"], text=True).partition(" sha")[0]
    faults, takeovers, games = Counter(), [], 0
    for number, (kind, count) in enumerate(STORMS):
        storm = Storm(kind, seed + number)
        storm.run(count, GAMES_A_STORM)
        faults, takeovers = faults + storm.faults, takeovers + storm.takeovers
        games += storm.producer.games
        print(f"{name}: {kind}, seed {storm.seed}: exact", flush=True)
    print(
        f"{name}: {faults.total():,} faults over {games:,} games, none lost or doubled.\n"
        f"  {len(takeovers)} takeovers: median {statistics.median(takeovers):.2f} s, "
        f"longest {max(takeovers):.2f} s\n  {dict(sorted(faults.items()))}",
        flush=True,
    )
    return max(takeovers) <= TAKEOVER_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--server", action="append", help="A server program, in place of all three")
    given = parser.parse_args()
    tools = ROOT / ".tools"
    servers = given.server or [
        program(),
        str(tools / "redis-8/bin/redis-server"),
        str(tools / "valkey/bin/valkey-server"),
    ]
    with ProcessPoolExecutor(len(servers)) as pool:
        runs = [pool.submit(on_server, server, given.seed) for server in servers]
        for run in runs:
            run.add_done_callback(lambda run: run.exception() and print(repr(run.exception())))
        if not all(run.result() for run in runs):
            sys.exit(f"A takeover took more than {TAKEOVER_SECONDS} s.")


if __name__ == "__main__":
    main()
