"""A part of `make bench`: what other entries and rules cost `run`, against plain JSON."""

import tempfile
from pathlib import Path
from statistics import median

from rating_worker.rules.loading import ruleset_text
from tests.benchmarks import workload
from tests.benchmarks.contenders import measure
from tests.benchmarks.report import report, summary
from tests.support.servers import RedisServer

# The form of its entries, and its ruleset.
PATHS = {
    "flat entries": (workload.as_flat, "petteia"),
    "an unknown field": (workload.with_unknown_field, "petteia"),
    "a guest": (workload.with_a_guest, "guests.toml"),
    "2 against 2": (workload.as_doubles, "petteia"),
    "answers": (workload.asking_for_an_answer, "petteia"),
    "seasons": (None, "seasons.toml"),
    "Glicko-2": (None, "glicko2"),
    "Bayesian": (None, "bayesian"),
}


def cpu_of(server, folder, count, form=None, ruleset="petteia"):
    workload.fill(server, count, count // 20, form)
    ruleset = folder / ruleset if ruleset.endswith(".toml") else ruleset
    cpu = measure(server, "run", "--drain", "--ruleset", ruleset)["cpu"]
    assert server.redis.xlen(workload.CHANGES) >= 2 * count
    return cpu


def compare_paths(server, count, rounds):
    """A shared machine's speed drifts within a round, so plain JSON runs before and after each."""
    ratios = {name: [] for name in PATHS}
    with tempfile.TemporaryDirectory() as name:
        seasons = "[seasons]\nfirst = 2026-01-01\n[board]\ninactive_after_days = 36500\n"
        ((folder := Path(name)) / "seasons.toml").write_text(ruleset_text("petteia") + seasons)
        (folder / "guests.toml").write_text(
            ruleset_text("petteia").replace("rate_guests = false", "rate_guests = true")
        )
        before = cpu_of(server, folder, count)
        for name, path in [*PATHS.items()] * rounds:
            cpu, after = cpu_of(server, folder, count, *path), cpu_of(server, folder, count)
            ratios[name].append(2 * cpu / (before + after))
            before = after
    for name, each in ratios.items():
        print(f"{name:22}CPU {summary(each)}")
    return [("CPU for the Bayesian model, against Elo", median(ratios["Bayesian"]), "<=", 2)]


if __name__ == "__main__":
    given = workload.size_asked_for(__doc__)
    with RedisServer() as running:
        report(compare_paths(running, given.games, given.rounds))
