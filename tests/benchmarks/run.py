"""`make bench`. Every comparison is between figures of this one run."""

import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.boards import board_checks
from tests.benchmarks.contenders import measure
from tests.benchmarks.database import database_checks
from tests.benchmarks.delay import latency
from tests.benchmarks.doors import door_checks
from tests.benchmarks.durability import durability_checks
from tests.benchmarks.features import feature_checks
from tests.benchmarks.paths import compare_paths
from tests.benchmarks.rates import rate_checks
from tests.benchmarks.report import report
from tests.benchmarks.workload import CHANGES, LOG, fill, games, size_asked_for, start_afresh
from tests.support.servers import RedisServer

median = statistics.median


def bytes_a_game(server, count, players):
    start_afresh(server)
    empty = server.redis.info("memory")["used_memory"]
    fill(server, count, players)
    measure(server, "run", "--drain")
    streams = {key: server.redis.memory_usage(key, samples=0) / count for key in (LOG, CHANGES)}
    server.redis.delete(LOG, CHANGES)
    state = (server.redis.info("memory")["used_memory"] - empty) / count
    print(
        f"bytes a game: state {state:.0f}, log {streams[LOG]:.0f}, changes {streams[CHANGES]:.0f}"
    )
    return state


def life_cycle(server, count, players):
    """Each long job in turn: its peak memory, and its longest command."""
    start_afresh(server)
    results, holds = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "games.jsonl")
        with file.open("w") as lines:
            lines.writelines(f"{line}\n" for line in games(count, players))
        for what in (
            ["import", file],
            ["run", "--drain"],
            ["replay"],
            ["verify"],
            ["archive", Path(folder, "archive"), "--trim"],
            ["restore", Path(folder, "archive")],
        ):
            if what[0] == "restore":
                start_afresh(server)
            # Unlike the slow log, the latency monitor sees a MULTI block as one command.
            server.redis.execute_command("LATENCY", "RESET")
            results[what[0]] = measure(server, *what)
            events = server.redis.execute_command("LATENCY", "LATEST")
            holds[what[0]] = max((e[3] for e in events if "command" in e[0]), default=0)
        archived = sum(path.stat().st_size for path in Path(folder, "archive").iterdir())
    per_player = ("accounts", "names", "ratings:fast", "board:fast")
    sizes = (server.redis.memory_usage(f"rating:{{default}}:{k}", samples=0) for k in per_player)
    print(
        f"{count:,} games, {players:,} players: {sum(sizes) / players:.0f} bytes a player,", end=" "
    )
    print(f"{archived / count:.0f} archived bytes a game")
    for name, result in results.items():
        print(
            f"  {name}: {result['seconds']:.1f} s, peak {result['peak_mib']:.0f} MiB, "
            f"longest command {holds[name]} ms"
        )
    return results, max(holds.values())


def main():
    given = size_asked_for(__doc__)
    count, players, rounds = given.games, given.games // 10, given.rounds
    sys.stdout.reconfigure(line_buffering=True)
    with RedisServer("latency-monitor-threshold 1") as server:
        print(f"Redis {server.redis.info()['redis_version']}, Python {sys.version.split()[0]}")
        checks = rate_checks(server, count, rounds)
        checks += durability_checks(server, count, rounds)
        delays = [
            [latency(server, name, count // 20, players)[1] for name in ("textbook", "run")]
            # A percentile swings more than a rate does.
            for _ in range(2 * rounds + 1)
        ]
        theirs, ours = map(median, zip(*delays, strict=True))
        print(f"99th percentile: textbook {theirs:.2f} ms, run {ours:.2f} ms")
        memory = bytes_a_game(server, 2 * count, players // 5)
        fill(server, count, players)
        profile = measure(server, "stages")
        for stage, seconds in profile["stages"].items():
            print(f"  {seconds / profile['seconds']:4.0%} {stage}")
        path_checks = compare_paths(server, count, rounds) + board_checks(server, count)
        path_checks += database_checks(server, count, rounds)
        path_checks += feature_checks(server, count, rounds)
        door_checks(server, count // 100, rounds)
        path_checks += door_checks(server, count, rounds)
        sizes = [(count, players), (10 * count, players), (10 * count, 10 * players)]
        hold = max(life_cycle(server, *size)[1] for size in sizes)

    checks += [
        ("Bytes a game", memory, "<=", 250),
        ("Longest command, ms", hold, "<=", 50),
    ]
    report(checks + path_checks)


if __name__ == "__main__":
    main()
