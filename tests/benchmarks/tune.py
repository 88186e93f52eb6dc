"""What `tune` reaches on real games, and its cost: `python -m tests.benchmarks.tune`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.servers import COMMAND, ROOT

# The file, the preset, the highest log loss allowed, and whether the gain must be reliable.
CASES = [
    ("football.csv", "elo", 0.556, True),
    ("football.csv", "glicko2", 0.556, True),
    ("arena-games.jsonl", "glicko2", 0.688, True),
    ("arena-games.jsonl", "elo", 0.688, False),
]
MOST_COMPARES = 150
# The glicko2 preset requires these, and football has neither.
UNSENT = ["--set", "half_moves=2", "--set", "clock_seconds=0"]


def timed(*arguments):
    """Its report, and its seconds of processor time."""
    before = sum(os.times()[2:4])
    done = subprocess.run([*COMMAND, *arguments, *UNSENT, "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), sum(os.times()[2:4]) - before


def main():
    short = False
    for name, preset, most, reliable in CASES:
        games = [preset, "--file", ROOT.parent / "shared" / "data" / name]
        _, one_compare = timed("compare", *games)
        with tempfile.TemporaryDirectory() as folder:
            report, seconds = timed("tune", *games, "--out", Path(folder, "tuned.toml"))
        before, after = report["before"]["log_loss"], report["after"]["log_loss"]
        met = after <= most and report["reliable"] == reliable
        met = met and seconds <= MOST_COMPARES * one_compare
        short |= not met
        print(
            f"{name} from {preset}: {before:.4f} to {after:.4f}, reliable {report['reliable']}, "
            f"{seconds:.0f} s, {seconds / one_compare:.0f} x compare{'' if met else '  SHORT'}"
        )
        print(*(f"  {each['key']} = {each['after']}" for each in report["fitted"]), flush=True)
    sys.exit(short)


if __name__ == "__main__":
    main()
