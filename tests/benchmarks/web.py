"""`make bench-web`: the server's routes against an empty one, loaded by wrk."""

import argparse
import re
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from rating_worker.store.state.realm import Realm
from rating_worker.web.app import create_app
from rating_worker.web.serving import serve_forever
from tests.benchmarks.workload import fill
from tests.support.servers import ROOT, RedisServer
from tests.support.site import cli

ROUTES = [
    "v1/empty",
    "v1/standings?pool=fast&id=player000001&id=player000002",
    "v1/leaderboard?pool=fast",
    "v1/search?q=player0001",
    "",
    "player?id=player000001",
]


def serve_with_an_empty_route(url, processes):
    app = create_app(Realm(url), public=False)

    # A coroutine, and found first: the quickest that a route can be.
    @app.get("/v1/empty")
    async def empty():
        return {}

    app.router.routes.insert(0, app.router.routes.pop())
    serve_forever(app, "127.0.0.1", 0, lambda url: print(url, flush=True), processes)


@contextmanager
def serving(server, processes):
    call = f"serve_with_an_empty_route({server.url!r}, {processes})"
    command = [sys.executable, "-c", f"from tests.benchmarks.web import *; {call}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.terminate()


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / 100


def load(url, readers, seconds):
    command = ["wrk", "-t1", f"-c{readers}", f"-d{seconds}s", "--timeout", "30s", url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return int(re.search(r"(\d+) requests in", report)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--readers", type=int, nargs="+", default=[1, 50])
    parser.add_argument("--routes", type=int, default=len(ROUTES), help="Only the first few.")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    with RedisServer() as server:
        fill(server, 20_000, 1000)
        cli("run", "--drain", "--redis", server.url)
        with serving(server, options.processes) as (url, pid):
            for readers in options.readers:
                runs = {route: [] for route in ROUTES[: options.routes]}
                for _ in range(options.rounds):
                    for route, each in runs.items():
                        # Waits for what the last load left in the server.
                        urlopen(url + "rules").close()
                        before = cpu_seconds(pid)
                        requests = load(url + route, readers, options.seconds)
                        cost = (cpu_seconds(pid) - before) / max(requests, 1)
                        each.append((requests / options.seconds, cost))
                empty = None
                for route, each in runs.items():
                    rate, cost = map(statistics.median, zip(*each, strict=True))
                    empty = empty or rate
                    cpu = f", {cost * 1e6:,.0f} µs of CPU each" * (options.processes == 1)
                    print(f"{readers} readers, /{route}: {rate:,.0f}/s ({rate / empty:.2f}){cpu}")


if __name__ == "__main__":
    main()
