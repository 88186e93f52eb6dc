"""Finding somebody to play: among friends, near a rating, and in which pools."""

from collections.abc import Sequence

from rating_schemas.fields import MAX_RATING
from rating_worker.errors import SettingError
from rating_worker.queries.players import board_rows
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board, PoolSize

MOST_PLAYERS = 1000
DEFAULT_WITHIN = 100


def friends(reader: Reader, pool: str, player_ids: Sequence[str]) -> Board:
    """A board of those given players who are listed in the pool, ranked among themselves."""
    pool, chosen = reader.pool(pool), sorted(set(player_ids), reverse=True)
    if len(chosen) > MOST_PLAYERS:
        raise SettingError(f"Give at most {MOST_PLAYERS:,} ids.")
    ratings = reader.boards.ratings([(pool, player_id) for player_id in chosen])
    listed = [(id_, r) for id_, r in zip(chosen, ratings, strict=True) if r is not None]
    listed.sort(key=lambda row: -row[1])
    rows = board_rows(reader, pool, listed, offset=0, all_ids=True)
    return Board(pool=pool, players=len(rows), offset=0, rows=rows)


def nearby(reader: Reader, pool: str, rating: int, within: int, limit: int) -> Board:
    """The listed players who are closest to the rating, as a stretch of the board."""
    if not (abs(rating) <= MAX_RATING and within >= 0 and 1 <= limit <= MOST_PLAYERS):
        raise SettingError(
            f"Give a rating within {MAX_RATING:,} of 0, a distance of 0 or more, "
            f"and a limit of 1 to {MOST_PLAYERS:,}."
        )
    pool = reader.pool(pool)
    bounds = rating + within, rating, rating - within - 1
    top, middle, bottom = reader.boards.above([(pool, bound) for bound in bounds])
    start, stop = max(middle - limit, top), min(middle + limit, bottom)
    listed = reader.boards.rows(pool, start, stop) if start < stop else []
    # Checked against `within` again, since the board may have moved between the two reads.
    while listed:
        first, last = (abs(row[1] - rating) for row in (listed[0], listed[-1]))
        if len(listed) <= limit and max(first, last) <= within:
            break
        listed.pop(0 if first > last else -1)
        start += first > last
    rows = board_rows(reader, pool, listed, start, all_ids=True)
    return Board(pool=pool, players=bottom - top, offset=start, rows=rows)


def pools(reader: Reader) -> list[PoolSize]:
    """Each all-time pool, followed by its seasons, the newest first."""
    names = [name for pool in reader.pools for name in (pool, *reader.seasons(pool))]
    sizes = zip(names, reader.boards.sizes(names), strict=True)
    return [PoolSize(pool=name, players=players) for name, players in sizes]
