"""How the ratings on a board are spread. Takes a few dozen counts, however long the board is."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise

from rating_worker.queries.reader import Reader

_MOST_BANDS = 32
_FEWEST_PLAYERS = 10
# The top and bottom 1/500 of players join the outermost bands, so outliers do not widen the bands.
_STRAYS = 500


@dataclass(frozen=True)
class Band:
    lowest: int
    highest: int
    players: int


def distribution(reader: Reader, pool: str) -> list[Band]:
    """From the lowest ratings up. Empty for a board too short to have a shape."""
    (players,) = reader.boards.sizes([pool])
    strays = players // _STRAYS
    places = 0, strays, players - 1 - strays, players - 1
    ratings = [rating for at in places for _, rating in reader.boards.rows(pool, at, at + 1)]
    if players < _FEWEST_PLAYERS or len(ratings) < len(places):
        return []
    top, high, low, bottom = ratings
    width = round_step(high - low, min(_MOST_BANDS, players // 2))
    starts = list(range(low // width * width, high + 1, width))
    edges = [min(bottom, starts[0]), *starts[1:], max(top + 1, starts[-1] + width)]
    at_least = reader.boards.above([(pool, edge - 1) for edge in edges])
    return [
        Band(start, end - 1, from_start - from_end)
        for (start, from_start), (end, from_end) in pairwise(zip(edges, at_least, strict=True))
    ]


def round_step(span: int, most_steps: int) -> int:
    """The smallest of 5, 10, 20, 25, 50, 100 and so on that covers the span in so many steps."""
    steps: Iterator[int] = (first * 10**power for power in count() for first in (5, 10, 20, 25))
    return next(step for step in steps if step * most_steps >= span)
