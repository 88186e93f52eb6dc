"""What a game's page shows."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, get_args

from rating_schemas.fields import Termination
from rating_worker.errors import GameRejected, NotFound, RatingError
from rating_worker.queries.games import known_game
from rating_worker.queries.reader import Reader
from rating_worker.queries.versions import Line, Version, deltas, fields_as_sent, versions
from rating_worker.rules.contest import Contest
from rating_worker.rules.seats import seat_name
from rating_worker.web.access import Viewer
from rating_worker.web.failures import NotYet
from rating_worker.web.names import names

_REJECTED = (
    "The site's report of this game could not be used, so it has moved no rating. "
    "It will count if the site sends it again."
)
_UNKNOWN = "There is no game with this id. If it has only just ended, look again in a moment."


def game_facts(reader: Reader, game_id: str, viewer: Viewer) -> dict[str, object]:
    try:
        game = known_game(reader, game_id)
    except NotFound as error:
        is_rejected = isinstance(error, GameRejected) and viewer.sees_everything
        raise NotYet(_REJECTED if is_rejected else _UNKNOWN) from None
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
        "winners": _winners,
        "seat_name": seat_name,
        "sent": _to_correct(reader, game_id) if viewer.form_key else None,
        "terminations": get_args(Termination),
    }


def _to_correct(reader: Reader, game_id: str) -> dict[str, Any] | str:
    """The game's fields as they were last sent, or why they cannot be had."""
    try:
        return fields_as_sent(reader, game_id)
    except RatingError as error:
        return str(error)


def _winners(contest: Contest) -> Sequence[int]:
    """The seats of the best-placed side, without those who left the game, unless all did."""
    first = contest.sides[contest.places.index(min(contest.places))]
    return [seat for seat in first if not contest.left[seat]] or first


def _in_order(version: Version) -> Iterator[tuple[str, list[Line]]]:
    """Groups the version's lines by pool. With over two players, the best placed come first."""
    contest = version.verdict.contest
    pools = list(dict.fromkeys(line.pool for line in version.lines))

    def order(line: Line) -> tuple[int, bool, int]:
        placed = line.seat is not None and contest.places and len(contest.kinds) > 2
        place = contest.places[contest.side_of[line.seat or 0]] if placed else 0
        return pools.index(line.pool), line.seat is None, place

    for pool, lines in groupby(sorted(version.lines, key=order), lambda line: line.pool):
        yield pool, list(lines)
