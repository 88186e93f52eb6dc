"""A part of `make bench`: the CPU time of each interface, beside that of the last release."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import httpx

from tests.benchmarks.files import write_files
from tests.benchmarks.report import report, summary
from tests.benchmarks.workload import size_asked_for, start_afresh
from tests.support.release import Release, running_from
from tests.support.servers import ROOT, RedisServer

# How many times as fast as the release.
AIMS = {
    "import, CSV": 4,
    "import, JSON Lines": 1.5,
    "compare elo glicko2": 2,
    "erase": 2,
    "suspects": 2,
    "Client.history": 4,
    "/v1/history": 4,
    "/player": 4,
    "--version": 3,
    "player ID": 1.5,
}
_READ_HISTORY = """
import sys, time
from rating_worker import Client
with Client(sys.argv[1]) as client:
    client.history(sys.argv[2])
    started = time.process_time()
    assert all([client.history(player).rows for player in sys.argv[2:]])
print(time.process_time() - started)
"""


class Version:
    """Runs the source in a folder. All times are CPU seconds of our process, without Redis's."""

    def __init__(self, source, server, files):
        self._source, self._server, self._files = source, server, files

    def start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=self._files,
            env=running_from(self._source)["env"] | {"RATING_REDIS_URL": self._server.url},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def command(self, *arguments):
        """With its start."""
        with self.start("-m", "rating_worker", *arguments) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, output
        return usage.ru_utime + usage.ru_stime

    def history(self, players):
        with self.start("-c", _READ_HISTORY, self._server.url, *players) as process:
            return float(process.stdout.read()) / len(players)

    def routes(self, players, *paths):
        with self.start("-m", "rating_worker", "serve", "--port", 0) as server:
            try:
                url = server.stdout.readline().split()[1]
                with httpx.Client(base_url=url, trust_env=False) as web:
                    for path in paths:
                        web.get(path, params={"id": players[0]})
                        before = _cpu_so_far(server.pid)
                        for player in players:
                            web.get(path, params={"id": player}).raise_for_status()
                        yield path, (_cpu_so_far(server.pid) - before) / len(players)
            finally:
                server.kill()


def _cpu_so_far(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def each_door(version, server, files, players):
    command, asked = version.command, [f"player{n % players:06}" for n in range(200)]
    for name, file in [("CSV", "games.csv"), ("PGN", "games.pgn"), ("teams", "teams.jsonl")]:
        start_afresh(server)
        yield f"import, {name}", command("import", file)
    yield "run, teams", command("run", "--drain")
    start_afresh(server)
    yield "import, JSON Lines", command("import", "games.jsonl")
    yield "run", command("run", "--drain")
    for words in ["replay", "verify", "compare elo glicko2", "suspects", "export games"]:
        yield words, command(*words.split())
    yield "tune", command("tune", "elo", "--file", files / "few/games.csv", "--out", "tuned.toml")
    (files / "tuned.toml").unlink()
    yield "--version", command("--version")
    yield "player ID", command("player", asked[0])
    yield "Client.history", version.history(asked)
    yield from version.routes(asked, "/v1/history", "/player")
    yield "erase", command("erase", asked[0])


def door_checks(server, count, rounds):
    players, times = max(count // 20, 2), {}
    with tempfile.TemporaryDirectory() as name:
        (files := Path(name, "files", "few")).mkdir(parents=True)
        write_files(files, 2000, 100)
        write_files(files := files.parent, count, players)
        sources = Release(Path(name, "release"), 2).folder, ROOT
        for source in sources:
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", "worker", "schemas"], cwd=source
            )
        for source in sources * rounds:
            for door, cpu in each_door(Version(source, server, files), server, files, players):
                times.setdefault(door, []).append(cpu)
    print(
        f"{count:,} games among {players:,} players: CPU ms of the release, of today, and the gain"
    )
    gains = {}
    for door, each in times.items():
        then, now = each[::2], each[1::2]
        gains[door] = [old / new for old, new in zip(then, now, strict=True)]
        print(
            f"  {door:22}{median(then) * 1000:10.1f}{median(now) * 1000:10.1f}  "
            f"{summary(gains[door])}"
        )
    return [
        (f"{door}, against the release", median(gains[door]), ">=", aim)
        for door, aim in AIMS.items()
    ]


if __name__ == "__main__":
    given = size_asked_for(__doc__)
    with RedisServer() as running:
        report(door_checks(running, given.games, given.rounds))
