"""How long a player waits for a change, at 500 games a second."""

import json
import statistics
import subprocess
import threading
import time

from tests.benchmarks.contenders import command
from tests.benchmarks.workload import CHANGES, LOG, games, start_afresh
from tests.support.release import running_from
from tests.support.servers import ROOT, until


def latency(server, name, count, players, source=ROOT):
    """The median and the 99th percentile, in ms, from before XADD until a reader has the change."""
    start_afresh(server)
    lines, sent, delays = list(games(count + 1, players)), {}, {}
    worker = subprocess.Popen(
        command(server, name), stderr=subprocess.DEVNULL, **running_from(source)
    )

    def listen(after):
        while len(delays) < count:
            for _, entries in server.redis.xread({CHANGES: after}, block=1000):
                now, after = time.perf_counter(), entries[-1][0]
                for _, fields in entries:
                    game_id = json.loads(fields["data"])["game_id"]
                    delays.setdefault(game_id, now - sent[game_id])

    try:
        server.redis.xadd(LOG, {"data": lines.pop()})
        until(lambda: server.redis.xlen(CHANGES) == 2)
        listener = threading.Thread(target=listen, args=[server.redis.xrevrange(CHANGES)[0][0]])
        listener.start()
        started = time.perf_counter()
        for number, line in enumerate(lines):
            time.sleep(max(started + number / 500 - time.perf_counter(), 0))
            sent[json.loads(line)["game_id"]] = time.perf_counter()
            server.redis.xadd(LOG, {"data": line})
        listener.join()
    finally:
        worker.kill()
        worker.wait()
    percentiles = statistics.quantiles(delays.values(), n=100)
    return percentiles[49] * 1000, percentiles[98] * 1000
