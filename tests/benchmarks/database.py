"""A part of `make bench`: what the history database saves in Redis, and what it costs."""

import os
import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from rating_worker.store.database.extent import FIELD
from rating_worker.store.state import fingerprints
from rating_worker.wire.ids import id_order
from tests.benchmarks.contenders import measure
from tests.benchmarks.report import report
from tests.benchmarks.workload import CHANGES, LOG, games, size_asked_for, start_afresh
from tests.support.databases import Postgres, PostgresServer, SiteWithDatabase, Sqlite
from tests.support.servers import RedisServer

median = statistics.median
OFFLOADED_GAMES = 10_000_000


def send(site, count, players, seed):
    lines = games(count, players, seed)
    while batch := list(islice(lines, 500)):
        site.realm.log.append([[b"data", line.encode()] for line in batch])


def run(site, *what):
    return measure(site.server, *what, "--database", site.database.url)


def state_bytes(site):
    for stream in (LOG, CHANGES):
        site.redis.xtrim(stream, 0, approximate=False)
    return site.redis.info("memory")["used_memory"]


def old_and_recent_page(site, players):
    """Median seconds for 20 rows from a cursor, taken in turn, each player's once."""
    through, history = id_order(site.realm.head().offloaded.through), site.client.history
    times = {"old": [], "recent": []}
    for player in (f"player{number:06}" for number in range(min(players, 300))):
        rows = history(player, limit=10_000).rows
        recent = sum(id_order(row.log_id) > through for row in rows)
        assert 25 < recent < len(rows) - 25
        for name, skipped in ("old", recent + 1), ("recent", 1):
            cursor = history(player, limit=skipped).next_cursor
            started = time.perf_counter()
            history(player, cursor=cursor)
            times[name].append(time.perf_counter() - started)
    return median(times["old"]), median(times["recent"])


def life_cycle(server, database, count):
    """Two equal rounds of games among the same players, so that the second shows games alone."""
    start_afresh(server)
    name, players = type(database).__name__, count // 50
    with SiteWithDatabase(server, database) as site, tempfile.TemporaryDirectory() as archive:
        send(site, count, players, seed=1)
        run(site, "run", "--drain")
        run(site, "offload", "--older-than", 0)
        run(site, "archive", archive)
        before = state_bytes(site)
        send(site, count, players, seed=2)
        run(site, "run", "--drain")
        old, recent = old_and_recent_page(site, players)
        server.redis.execute_command("LATENCY", "RESET")
        moving = run(site, "offload", "--older-than", 0)
        events = server.redis.execute_command("LATENCY", "LATEST")
        hold = max((event[3] for event in events if "command" in event[0]), default=0)
        run(site, "archive", archive, "--force")
        in_redis, on_disk = (state_bytes(site) - before) / count, database.size() / (2 * count)
        replaying = run(site, "replay", "--archive", archive)
    print(
        f"{name}: {in_redis:.1f} bytes a game in Redis, {on_disk:.0f} on disk; a page of history "
        f"{old * 1000:.2f} ms old, {recent * 1000:.2f} ms recent\n"
        f"  offload {count / moving['seconds']:,.0f} games/s, peak {moving['peak_mib']:.0f} MiB, "
        f"longest command {hold} ms; replay {2 * count / replaying['seconds']:,.0f} games/s"
    )
    return [
        (f"Redis bytes an offloaded game, {name}", in_redis, "<=", 20),
        (f"A page of old history against a recent one, {name}", old / recent, "<=", 3),
    ]


def pretend_to_have_offloaded(site, count):
    """Random fingerprints, in buckets as full as so many games would make them."""
    keys, buckets = site.realm.keys, fingerprints.bucket_count(count)
    site.redis.delete(keys.fingerprints)
    for start in range(buckets, 2 * buckets, 1000):
        contents = {
            bucket: os.urandom(fingerprints.width(bucket) * (count >> bucket.bit_length() - 1))
            for bucket in range(start, min(start + 1000, 2 * buckets))
        }
        site.redis.hset(keys.fingerprints, mapping=contents)
    offloaded = replace(site.realm.head().offloaded, fingerprints=count)
    site.redis.hset(keys.realm, FIELD, offloaded.encode())


def live_rate(server, count, rounds):
    seconds, cpu = {False: [], True: []}, {False: [], True: []}

    def redis_cpu():
        used = server.redis.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    for offloaded in [False, True] * rounds:
        start_afresh(server)
        with (
            tempfile.TemporaryDirectory() as folder,
            SiteWithDatabase(server, Sqlite(Path(folder))) as site,
        ):
            if offloaded:
                send(site, 64, 2, seed=1)
                site.rate()
                site.offload()
                pretend_to_have_offloaded(site, OFFLOADED_GAMES)
                size = site.redis.memory_usage(site.key("fingerprints"), samples=0)
            send(site, count, count // 10, seed=2)
            before = redis_cpu()
            result = run(site, "run", "--drain")
            assert site.realm.head().totals.counts["rated"] == count + 64 * offloaded
            seconds[offloaded].append(result["seconds"])
            cpu[offloaded].append(result["cpu"] + redis_cpu() - before)
    empty, full = median(seconds[False]), median(seconds[True])
    print(
        f"run: {count / empty:,.0f} games/s on an empty realm, {count / full:,.0f} with "
        f"{OFFLOADED_GAMES:,} offloaded, which take {size / OFFLOADED_GAMES:.1f} bytes each; "
        f"{median(cpu[False]) / median(cpu[True]):.2f}x by the CPU time of worker and Redis"
    )
    return [(f"Live with {OFFLOADED_GAMES:,} offloaded, against empty", empty / full, ">=", 0.8)]


def database_checks(server, count, rounds):
    with tempfile.TemporaryDirectory() as folder:
        checks = life_cycle(server, Sqlite(Path(folder)), count)
    with PostgresServer() as postgres:
        checks += life_cycle(server, Postgres(postgres), count)
    return checks + live_rate(server, count, rounds)


def main():
    given = size_asked_for(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    with RedisServer("latency-monitor-threshold 1") as server:
        report(database_checks(server, given.games, given.rounds))


if __name__ == "__main__":
    main()
