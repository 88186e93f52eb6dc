"""Where a rating's line, its scales and its labels go, in percent of the plot."""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, groupby, pairwise

from rating_worker.queries.career import Point
from rating_worker.queries.distribution import round_step

# Each keeps its lowest and its highest point, so no peak is smoothed away.
_COLUMNS = 80
_GRID_LINES = 4


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    # The strip in which the pointer picks this dot.
    left: float
    width: float
    point: Point


@dataclass(frozen=True)
class Chart:
    dots: list[Dot]
    # Each line's height and rating.
    grid: list[tuple[float, int]]
    since: datetime
    until: datetime


def chart(points: list[Point]) -> Chart | None:
    """Game by game, in the log's order: end times can run backwards, and a line cannot."""
    if len(points) < 2:
        return None
    distances = [0, *accumulate(point.stride for point in points[1:])]
    across = [100 * distance / distances[-1] for distance in distances]
    ratings = [point.rating for point in points]
    kept = {0, len(points) - 1}
    for _, column in groupby(range(len(points)), lambda at: int(across[at] * _COLUMNS / 100)):
        members = sorted(column, key=ratings.__getitem__)
        kept |= {members[0], members[-1]}

    step = round_step(max(ratings) - min(ratings), _GRID_LINES)
    bottom, top = min(ratings) // step * step, -(-max(ratings) // step) * step
    if bottom == top:
        bottom, top = bottom - step, top + step

    def down(rating: int) -> float:
        return round(100 * (top - rating) / (top - bottom), 2)

    shown = sorted(kept)
    edges = [0, *((across[a] + across[b]) / 2 for a, b in pairwise(shown)), 100]
    dots = [
        Dot(
            round(across[at], 2),
            down(ratings[at]),
            round(left, 2),
            round(end - left, 2),
            points[at],
        )
        for at, (left, end) in zip(shown, pairwise(edges), strict=True)
    ]
    times = [point.at for point in points if point.kind == "game"] or [p.at for p in points]
    grid = [(down(rating), rating) for rating in range(bottom, top + 1, step)]
    return Chart(dots, grid, min(times), max(times))
