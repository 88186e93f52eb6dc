"""Prints the table of docs/models.md: `python -m tests.benchmarks.models FOLDER`.

The folder holds the three files of games that are named below.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from rating_worker.rules.loading import ruleset_text
from tests.support.servers import COMMAND

FILES = ["football.csv", "arena-games.jsonl", "f1-races.jsonl"]


def run(*arguments):
    done = subprocess.run([*COMMAND, *arguments, "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def main(data, folder):
    # In one pool, and without a minimum of moves, so that all rate the same games.
    head, _, rest = ruleset_text("glicko2").partition("minimum_half_moves")
    glicko2 = folder / "glicko2.toml"
    glicko2.write_text(head + "\n[glicko2]" + rest.partition("[glicko2]")[2])
    for name, rules in {"bayesian": "bayesian", "elo": "elo", "glicko2": glicko2}.items():
        reports = [
            run("tune", rules, "--file", data / file, "--out", folder / "tuned.toml")
            for file in FILES
        ]
        for label, when in ((f"`{name}`", "before"), (f"`{name}` after `tune`", "after")):
            losses = (f"{report[when]['log_loss']:.4f}" for report in reports)
            print("|", " | ".join([label, *losses]), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
