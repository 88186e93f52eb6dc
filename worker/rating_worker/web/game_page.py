"""What a game's page shows."""

from collections.abc import Iterator
from itertools import groupby

from rating_worker.errors import GameRejected, NotFound
from rating_worker.queries.games import known_game
from rating_worker.queries.reader import Reader
from rating_worker.queries.versions import Line, Version, deltas, versions
from rating_worker.rules.seats import seat_name
from rating_worker.web.failures import Missing
from rating_worker.web.player_page import names


def game_facts(reader: Reader, game_id: str) -> dict[str, object]:
    try:
        game = known_game(reader, game_id)
    except GameRejected:
        raise Missing(
            "The site's report of this game could not be used, so it has moved no rating. "
            "It will count if the site sends it again."
        ) from None
    except NotFound:
        raise Missing(
            "There is no game with this id. One that has only just ended shows in a moment."
        ) from None
    found = versions(reader, game)
    totals, holder = deltas(reader, found), reader.state().holder
    played = {each for version in found for each in version.verdict.accounts if each}
    return {
        "game": game,
        "versions": found,
        "totals": totals,
        "merged": [each for each in sorted(played) if holder(each) != each],
        "names": names(reader, [*played, *(player_id for player_id, _ in totals)]),
        "in_order": _in_order,
        "seat_name": seat_name,
    }


def _in_order(version: Version) -> Iterator[tuple[str, list[Line]]]:
    """Pool by pool. With more than two players, the best placed come first."""
    contest = version.verdict.contest
    pools = list(dict.fromkeys(line.pool for line in version.lines))

    def order(line: Line) -> tuple[int, bool, int]:
        placed = line.seat is not None and contest.places and len(contest.kinds) > 2
        place = contest.places[contest.side_of[line.seat or 0]] if placed else 0
        return pools.index(line.pool), line.seat is None, place

    for pool, lines in groupby(sorted(version.lines, key=order), lambda line: line.pool):
        yield pool, list(lines)
