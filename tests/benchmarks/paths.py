"""A part of `make bench`: what other entries and rules cost, against plain JSON."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from rating_worker.rules.loading import ruleset_text
from tests.benchmarks import workload
from tests.benchmarks.contenders import measure
from tests.support.release import Release
from tests.support.servers import RedisServer

PLAIN = "plain JSON"
RELEASED = "the same, on the released version"
# The form of its entries, its ruleset, and the most that it may cost in the worker's CPU.
PATHS = {
    PLAIN: (None, "petteia", None),
    "flat entries": (workload.as_flat, "petteia", 1.25),
    "an unknown field": (workload.with_unknown_field, "petteia", 1.25),
    "Glicko-2": (None, "glicko2", 1.5),
    "2 against 2": (workload.as_doubles, "petteia", 2.5),
    "answers": (workload.asking_for_an_answer, "petteia", None),
    "seasons": (None, "seasons.toml", None),
    "the append-only file": (None, "petteia", None),
}


def one_round(server, release, count):
    """Path -> its seconds and the worker's CPU seconds."""
    results = {}
    for name, (form, ruleset, _) in PATHS.items():
        server.redis.config_set("appendonly", "yes" if "append" in name else "no")
        workload.fill(server, count, count // 10, form)
        ruleset = release.folder / ruleset if ruleset.endswith(".toml") else ruleset
        results[name] = measure(server, "run", "--drain", "--ruleset", ruleset)
        assert server.redis.xlen(workload.CHANGES) >= 2 * count
        if name == PLAIN:
            workload.fill(server, count, count // 10)
            command = [sys.executable, "-m", "tests.benchmarks.contenders", server.url, "run"]
            output = subprocess.check_output(
                [*command, "--drain"], stderr=subprocess.DEVNULL, **release.options
            )
            results[RELEASED] = json.loads(output)
    return results


def compare_paths(server, count, rounds):
    """Prints a table, and returns the checks: a name, a figure, a relation and a limit."""
    with tempfile.TemporaryDirectory() as folder:
        release = Release(Path(folder))
        seasons = "[seasons]\nfirst = 2026-01-01\n[board]\ninactive_after_days = 36500\n"
        Path(folder, "seasons.toml").write_text(ruleset_text("petteia") + seasons)
        results = [one_round(server, release, count) for _ in range(rounds)]
    server.redis.config_set("appendonly", "no")

    def ratio(name, figure):
        return statistics.median(each[name][figure] / each[PLAIN][figure] for each in results)

    checks = [("Live rate, against the release", ratio(RELEASED, "seconds"), ">=", 0.9)]
    for name, (_, _, limit) in PATHS.items():
        rate = count / statistics.median(each[name]["seconds"] for each in results)
        cpu, time = ratio(name, "cpu"), ratio(name, "seconds")
        print(f"{name:22}{rate:8,.0f} games/s, {1 / time:.2f}x the rate, {cpu:.2f}x the CPU")
        checks += [(f"CPU for {name}", cpu, "<=", limit)] if limit else []
    return checks


def report(checks):
    short = 0
    for name, value, relation, limit in checks:
        met = value >= limit if relation == ">=" else value <= limit
        short += not met
        print(f"{name:42}{value:8.2f}  must be {relation} {limit}  {'' if met else 'SHORT'}")
    sys.exit(bool(short))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with RedisServer() as running:
        report(compare_paths(running, given.games, given.rounds))
