"""A part of `make bench`: what other entries and rules cost, against plain JSON."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from rating_worker.rules.loading import ruleset_text
from tests.benchmarks import workload
from tests.benchmarks.contenders import measure
from tests.benchmarks.workload import size_asked_for
from tests.support.release import Release
from tests.support.servers import RedisServer

PLAIN = "plain JSON"
RELEASED = "the same, on the released version"
# The form of its entries, its ruleset, and the most that it may cost in the worker's CPU.
PATHS = {
    "flat entries": (workload.as_flat, "petteia", 1.25),
    "an unknown field": (workload.with_unknown_field, "petteia", 1.25),
    "Glicko-2": (None, "glicko2", 1.5),
    "2 against 2": (workload.as_doubles, "petteia", 2.5),
    "answers": (workload.asking_for_an_answer, "petteia", None),
    "seasons": (None, "seasons.toml", None),
}


def run_path(server, folder, count, name):
    form, ruleset, _ = PATHS.get(name, (None, "petteia", None))
    workload.fill(server, count, count // 10, form)
    ruleset = folder / ruleset if ruleset.endswith(".toml") else ruleset
    result = measure(server, "run", "--drain", "--ruleset", ruleset)
    assert server.redis.xlen(workload.CHANGES) >= 2 * count
    return result


def run_release(server, release, count):
    workload.fill(server, count, count // 10)
    command = [sys.executable, "-m", "tests.benchmarks.contenders", server.url, "run", "--drain"]
    return json.loads(
        subprocess.check_output(command, stderr=subprocess.DEVNULL, **release.options)
    )


def one_round(server, release, count):
    """Path -> its seconds and the worker's CPU seconds, each over those of plain JSON.

    A shared machine's speed drifts within a round, so plain JSON runs before and after each.
    """
    run, ratios = partial(run_path, server, release.folder, count), {}
    before = run(PLAIN)
    for name in (RELEASED, *PATHS):
        result = run_release(server, release, count) if name == RELEASED else run(name)
        after = run(PLAIN)
        figures = result.keys() & {"seconds", "cpu"}
        ratios[name] = {it: 2 * result[it] / (before[it] + after[it]) for it in figures}
        before = after
    return ratios


def summary(ratios):
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def compare_paths(server, count, rounds):
    """Prints a table, and returns the checks: a name, a figure, a relation and a limit."""
    with tempfile.TemporaryDirectory() as folder:
        release = Release(Path(folder))
        seasons = "[seasons]\nfirst = 2026-01-01\n[board]\ninactive_after_days = 36500\n"
        Path(folder, "seasons.toml").write_text(ruleset_text("petteia") + seasons)
        results = [one_round(server, release, count) for _ in range(rounds)]

    def ratios(name, figure):
        return [each[name][figure] for each in results]

    against_release = ratios(RELEASED, "seconds")
    print(f"{'against the release':22}rate {summary(against_release)}")
    checks = [("Live rate, against the release", median(against_release), ">=", 0.9)]
    for name, (_, _, limit) in PATHS.items():
        rates, cpu = [1 / time for time in ratios(name, "seconds")], ratios(name, "cpu")
        print(f"{name:22}rate {summary(rates)}, CPU {summary(cpu)}")
        checks += [(f"CPU for {name}", median(cpu), "<=", limit)] if limit else []
    return checks


def report(checks):
    short = 0
    for name, value, relation, limit in checks:
        met = value >= limit if relation == ">=" else value <= limit
        short += not met
        print(f"{name:42}{value:8.2f}  must be {relation} {limit}  {'' if met else 'SHORT'}")
    sys.exit(bool(short))


if __name__ == "__main__":
    given = size_asked_for(__doc__)
    with RedisServer() as running:
        report(compare_paths(running, given.games, given.rounds))
