"""Runs one contender in a process of its own, and prints its seconds and peak memory as JSON."""

import gc
import json
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from rating_worker.cli.main import app_for, invoke
from rating_worker.ledger.working import WorkingState
from rating_worker.store.state.commit import Commit
from rating_worker.worker import loop
from tests.benchmarks import baselines
from tests.support.release import running_from
from tests.support.servers import ROOT


def command(server, *what):
    return [sys.executable, "-m", __name__, server.url, *map(str, what)]


def measure(server, *what, source=ROOT):
    done = subprocess.run(command(server, *what), capture_output=True, **running_from(source))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _time_stages(spent):
    """Each stage's own time, without that of the stages inside it."""
    inner = [0.0]

    def timed(owner, name, stage):
        function = getattr(owner, name)

        def timing(*arguments, **named):
            inner.append(0.0)
            started = time.perf_counter()
            try:
                return function(*arguments, **named)
            finally:
                elapsed = time.perf_counter() - started
                spent[stage] += elapsed - inner.pop()
                inner[-1] += elapsed

        setattr(owner, name, timing)

    timed(loop.Batch, "parse", "validating")
    timed(WorkingState, "open_batch", "looking up game ids and players")
    timed(loop, "fold", "folding")
    timed(loop, "write_batch", "encoding the writes")
    timed(Commit, "seal", "encoding the writes")
    timed(loop.CommitLoop, "step", "reading the log, committing, and waiting for Redis")


def _peak_mib():
    status = Path("/proc/self/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024 if status.exists() else 0


def main(url, name, *more):
    # As `main` of the command does, but before the clock starts.
    app_for([])
    gc.freeze()
    gc.set_threshold(100_000)
    spent = Counter()
    if name == "stages":
        _time_stages(spent)
        name, more = "run", ["--drain"]
    started, cpu_before = time.perf_counter(), time.process_time()
    if name in ("textbook", "scripted"):
        getattr(baselines, name)(url, drain="--drain" in more)
    else:
        with redirect_stdout(sys.stderr):
            assert invoke([name, *more, "--redis", url]) == 0
    seconds = time.perf_counter() - started
    cpu = time.process_time() - cpu_before
    print(json.dumps({"seconds": seconds, "cpu": cpu, "peak_mib": _peak_mib(), "stages": spent}))


if __name__ == "__main__":
    main(*sys.argv[1:])
