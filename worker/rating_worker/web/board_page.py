"""What the leaderboard's page shows."""

from datetime import UTC, datetime

from rating_worker.errors import NotFound
from rating_worker.queries.distribution import distribution
from rating_worker.queries.players import leaderboard
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board
from rating_worker.rules.boards import Division
from rating_worker.rules.seasons import all_time_pool, season_of
from rating_worker.web.api import NAMELESS
from rating_worker.web.failures import Missing, missing

_ROWS = 50
_NO_BOARD = "There is no such leaderboard: no rated game has been played under that name."


def board_facts(
    reader: Reader,
    public: bool,
    asked_for: str | None,
    offset: int,
    around: str | None,
    rank: int | None,
) -> dict[str, object]:
    pool = _pool(reader, asked_for)
    all_time = all_time_pool(pool)
    (listed,) = reader.boards.sizes([pool])
    last_offset = max(listed - 1, 0) // _ROWS * _ROWS
    place = notice = None
    if around is not None and not public:
        place = reader.boards.place(pool, around)
        notice = "That player is not on this board just now." if place is None else None
    elif rank is not None:
        place = max(min(rank, listed) - 1, 0)
    if place is not None:
        offset = place // _ROWS * _ROWS
    if offset > max(listed - 1, 0) or (rank or 0) > listed:
        offset, notice = last_offset, "The board does not go that far down. This is its end."
    board = leaderboard(reader, pool, _ROWS, offset, None, True, NAMELESS if public else None)
    return {
        "board": board,
        "cut": _with_cut_names(reader, board, public),
        "is_over": is_over(reader, pool),
        "is_new": not reader.totals.records,
        "marked": None if place is None else place - offset,
        "notice": notice,
        "step": _ROWS,
        "last_offset": last_offset,
        "pools": reader.pools,
        "all_time": all_time,
        "current": current_season(reader, all_time),
        "seasons": reader.seasons(all_time),
        "divisions": _divisions(reader, pool),
        "bands": distribution(reader, pool),
        "ruleset": reader.ruleset.for_pool(pool),
    }


def _pool(reader: Reader, asked_for: str | None) -> str:
    if asked_for is None:
        sizes = reader.boards.sizes(reader.pools)
        if not sizes:
            raise NotFound("No game has made a pool yet.")
        return reader.pools[sizes.index(max(sizes))]
    with missing(_NO_BOARD):
        pool = reader.pool(asked_for)
    # With a pool per game, any name is a valid pool. But an unused one is more likely a typo.
    if all_time_pool(pool) not in reader.pools:
        raise Missing(_NO_BOARD)
    return pool


def current_season(reader: Reader, all_time: str) -> str | None:
    """Returns the current season's pool for this all-time pool, or None if no season is running."""
    seasons = reader.ruleset.for_pool(all_time).seasons
    name = seasons.at(datetime.now(UTC)) if seasons else None
    return name and f"{all_time}@{name}"


def is_over(reader: Reader, pool: str) -> bool:
    """Whether it is the pool of a season that has ended."""
    current = current_season(reader, all_time_pool(pool))
    return bool(season_of(pool)) and (current is None or pool < current)


def _with_cut_names(reader: Reader, board: Board, public: bool) -> set[str]:
    """The ids of the rows that show only the start of a name."""
    if not (most := reader.ruleset.name_characters_on_board):
        return set()
    accounts = reader.accounts([row.player_id or "" for row in board.rows])
    whole = {id_: it.name or ("" if public else id_) for id_, it in accounts.items()}
    return {player_id for player_id, name in whole.items() if len(name) > most}


def _divisions(reader: Reader, pool: str) -> list[tuple[Division, int | None]]:
    """The divisions from the highest down, each with its first rank, or None if it is empty."""
    divisions = sorted(
        reader.ruleset.for_pool(pool).divisions or (), key=lambda each: -each.from_rating
    )
    if not divisions:
        return []
    reached = reader.boards.above([(pool, each.from_rating - 1) for each in divisions])
    spans = zip(divisions, [0, *reached], reached, strict=False)
    return [(division, higher + 1 if end > higher else None) for division, higher, end in spans]
