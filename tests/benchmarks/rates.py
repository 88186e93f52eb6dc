"""A part of `make bench`: rates against the baselines, and at ten times the size."""

from statistics import median

from tests.benchmarks.contenders import measure
from tests.benchmarks.report import report
from tests.benchmarks.workload import CHANGES, fill, size_asked_for
from tests.support.servers import RedisServer


def speeds(server, count, players, rounds):
    """Games a second. Each round runs every contender once, so that drift hits them alike."""
    rates = {name: [] for name in ("textbook", "scripted", "run", "replay", "ceiling")}
    for _ in range(rounds):
        for name in ("textbook", "scripted", "run"):
            # The textbook worker would take most of the run.
            games = count // 10 if name == "textbook" else count
            fill(server, games, players)
            before = redis_cpu(server)
            rates[name].append(games / measure(server, name, "--drain")["seconds"])
            assert server.redis.xlen(CHANGES) == 2 * games
        rates["ceiling"].append(count / (redis_cpu(server) - before))
        rates["replay"].append(count / measure(server, "replay")["seconds"])
    for name, each in rates.items():
        print(f"{name}: {median(each):,.0f} games/s ({min(each):,.0f} to {max(each):,.0f})")
    return {name: median(each) for name, each in rates.items()}


def redis_cpu(server):
    cpu = server.redis.info("cpu")
    return cpu["used_cpu_sys"] + cpu["used_cpu_user"]


def growth(server, count, players, rounds):
    """Time a game at ten times the size, against that at the base size before and after."""

    def each(games_count, players_count):
        fill(server, games_count, players_count)
        return measure(server, "run", "--drain")["seconds"] / games_count

    small, large = [each(count, players)], []
    for _ in range(rounds):
        large.append(each(10 * count, 10 * players))
        small.append(each(count, players))
    print(
        f"µs a game: {median(small) * 1e6:.1f} at the base size, {median(large) * 1e6:.1f} at 10x"
    )
    return median(large) / median(small)


def rate_checks(server, count, rounds):
    rate = speeds(server, count, count // 20, rounds)
    return [
        ("Live, against textbook", rate["run"] / rate["textbook"], ">=", 10),
        ("Live, against scripted", rate["run"] / rate["scripted"], ">=", 2),
        ("Time a game at 10x the size", growth(server, count, count // 10, rounds), "<=", 1.3),
    ]


if __name__ == "__main__":
    given = size_asked_for(__doc__)
    with RedisServer() as running:
        report(rate_checks(running, given.games, given.rounds))
