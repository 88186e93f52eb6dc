"""What huge entries cost each command, and how well a replay estimates its memory.

Run it with `python -m tests.benchmarks.limits`.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import uuid

from tests.benchmarks.workload import start_afresh
from tests.support.events import game
from tests.support.servers import COMMAND, RedisServer
from tests.support.site import Site

MIB = 2**20


def cost(site, *arguments):
    """The command's peak memory in MiB, and the longest that it held Redis in milliseconds."""
    site.redis.slowlog_reset()
    command = [*COMMAND, *arguments, *site.where]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    held = max((entry[2] for entry in site.realm.server.call("SLOWLOG", "GET", -1)), default=0)
    return usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024), held / 1000


def huge_entries():
    settings = "maxmemory 1gb", "maxmemory-clients 5%", "slowlog-log-slower-than 1000"
    with (
        RedisServer(*settings) as server,
        Site(server) as site,
        tempfile.TemporaryDirectory() as folder,
    ):
        start_afresh(server)
        for _ in range(100):
            site.send([b"data", b"x" * 5_000_000])
        site.send(game())
        print("100 entries of 5 MB, then a game")
        for arguments in (
            ["run", "--drain"],
            ["replay"],
            ["verify"],
            ["archive", folder, "--trim"],
            ["verify", "--archive", folder],
        ):
            memory, held = cost(site, *arguments)
            name = " ".join(arguments).replace(folder, "DIR")
            print(f"  {name}: {memory:.0f} MiB, held Redis for {held:.0f} ms")
        assert site.status()["counts"]["rated"] == 1


def replay_estimate(games=70_000, players=20_000):
    dice = random.Random(1)

    def new_id():
        return str(uuid.UUID(int=dice.getrandbits(128)))

    ids = [new_id() for _ in range(players)]
    with RedisServer() as server, Site(server) as site:
        start_afresh(server)
        for _ in range(games // 1000):
            pairs = (dice.sample(ids, 2) for _ in range(1000))
            site.send(
                *(
                    game(
                        new_id(), a, b, white_name=f"Player {a[:13]}", black_name=f"Player {b[:13]}"
                    )
                    for a, b in pairs
                )
            )
        site.rate()
        before = peak = site.redis.info()["used_memory"]
        site.redis.config_set("maxmemory", before + MIB)
        estimate = float(re.search(r"about ([\d.]+) MiB", site.cli("replay", status=1).err)[1])
        site.redis.config_set("maxmemory", 0)
        replaying = threading.Thread(target=cost, args=[site, "replay"])
        replaying.start()
        while replaying.is_alive():
            peak = max(peak, site.redis.info("memory")["used_memory"])
            replaying.join(0.005)
    print(
        f"A replay of {games:,} games among {players:,} named players with UUIDs: "
        f"estimated {estimate:.1f} MiB, needed {(peak - before) / MIB:.1f} MiB"
    )


if __name__ == "__main__":
    huge_entries()
    replay_estimate()
