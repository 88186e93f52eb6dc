"""`make bench-answers`. Every comparison is between figures of this one run."""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

from rating_schemas import GameEnded
from rating_worker import AsyncClient, Client
from rating_worker.store.state.realm import Realm
from tests.benchmarks.contenders import command, measure
from tests.benchmarks.workload import CHANGES, LOG, games, start_afresh
from tests.support.servers import ROOT, RedisServer, until

ANSWERS = "rating:{default}:answers"
GAMES_A_SECOND = 500
FORMS = {
    "none asking": lambda line: [b"data", line.encode()],
    "asking as rate does": lambda line: [b"data", line.encode(), b"answer", b"true"],
    "asking inside the JSON": lambda line: [b"data", f'{line[:-1]},"answer":true}}'.encode()],
}

median = statistics.median


def live_rate(server, form, count):
    start_afresh(server)
    entries = map(FORMS[form], games(count, count // 10))
    with Realm(server.url) as realm:
        while batch := list(islice(entries, 500)):
            realm.log.append(batch)
    seconds = measure(server, "run", "--drain")["seconds"]
    assert server.redis.xlen(ANSWERS) == (0 if form == "none asking" else min(count, 100_000))
    return count / seconds


@contextmanager
def working(server):
    start_afresh(server)
    worker = subprocess.Popen(command(server, "run"), cwd=ROOT, stderr=subprocess.DEVNULL)
    try:
        server.redis.xadd(LOG, {"data": next(games(1, 2, seed=0))})
        until(lambda: server.redis.xlen(CHANGES))
        yield
    finally:
        worker.kill()
        worker.wait()


def paced(items):
    started = time.perf_counter()
    for number, item in enumerate(items):
        time.sleep(max(started + number / GAMES_A_SECOND - time.perf_counter(), 0))
        yield item


def to_changes(server, events):
    """From before `Client.emit` until a blocked reader has the game's change."""
    sent, delays = {}, {}

    def listen(after):
        while len(delays) < len(events):
            for _, entries in server.redis.xread({CHANGES: after}, block=1000):
                now, after = time.perf_counter(), entries[-1][0]
                for _, fields in entries:
                    game_id = json.loads(fields["data"])["game_id"]
                    delays.setdefault(game_id, now - sent[game_id])

    listener = threading.Thread(target=listen, args=[server.redis.xrevrange(CHANGES)[0][0]])
    listener.start()
    with Client(server.url) as client:
        for event in paced(events):
            sent[event.game_id] = time.perf_counter()
            client.emit(event)
    listener.join()
    return delays.values()


def by_threads(server, events):
    with Client(server.url) as client, ThreadPoolExecutor(32) as threads:

        def timed(event):
            started = time.perf_counter()
            client.rate(event)
            return time.perf_counter() - started

        calls = [threads.submit(timed, event) for event in paced(events)]
        return [call.result() for call in calls]


def by_tasks(server, events):
    async def timed(client, event):
        started = time.perf_counter()
        await client.rate(event)
        return time.perf_counter() - started

    async def run():
        async with AsyncClient(server.url) as client:
            calls, started = [], time.perf_counter()
            for number, event in enumerate(events):
                await asyncio.sleep(started + number / GAMES_A_SECOND - time.perf_counter())
                calls.append(asyncio.create_task(timed(client, event)))
            return await asyncio.gather(*calls)

    return asyncio.run(run())


def slow_end(server, way, events):
    """The 99th percentile, in ms."""
    with working(server):
        return statistics.quantiles(way(server, events), n=100)[98] * 1000


def all_at_once(server, events):
    """The seconds until the last answer, and the connections that were opened."""

    async def run():
        async with AsyncClient(server.url) as client:
            return await asyncio.gather(*map(client.rate, events))

    with working(server):
        server.redis.config_resetstat()
        started = time.perf_counter()
        answers = asyncio.run(run())
        seconds = time.perf_counter() - started
        assert [answer.game_id for answer in answers] == [event.game_id for event in events]
        return seconds, server.redis.info("stats")["total_connections_received"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    lines = games(max(given.games // 20, 1000), given.games // 10)
    events = list(map(GameEnded.model_validate_json, lines))
    ways = {"changes": to_changes, "Client.rate": by_threads, "AsyncClient.rate": by_tasks}
    with RedisServer() as server:
        rates = [{f: live_rate(server, f, given.games) for f in FORMS} for _ in range(given.rounds)]
        delays = [
            {name: slow_end(server, way, events) for name, way in ways.items()}
            # A percentile swings more than a rate does.
            for _ in range(2 * given.rounds + 1)
        ]
        seconds, connections = all_at_once(server, events[:1000])

    def against_first(rounds, unit):
        """Each against the first of its own round, so that the machine's drift cancels."""
        first = next(iter(rounds[0]))
        for name in rounds[0]:
            ratio = median(each[name] / each[first] for each in rounds)
            print(f"{name:26}{median(each[name] for each in rounds):10,.2f} {unit}  {ratio:.2f}x")
            yield ratio

    kept = min(against_first(rates, "games/s"))
    slower = max(against_first(delays, "ms at the 99th percentile"))
    print(f"1,000 calls at once: {seconds:.2f} s, on {connections} connections")
    if kept < 0.7 or slower > 2:
        sys.exit("SHORT: asking must keep 0.7x of the rate, and rate take at most 2x the delay.")


if __name__ == "__main__":
    main()
