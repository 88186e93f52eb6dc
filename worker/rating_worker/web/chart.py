"""Where a rating's line, its scales and its labels go, in percent of the plot."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, pairwise

from rating_worker.queries.career import Point
from rating_worker.queries.distribution import round_step

# The plot is thinned to this many columns. Each keeps its lowest and highest point, so peaks stay.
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
    # The line of the player's rating, and a line for each rating that a merge has discarded.
    line: list[Dot]
    dropped: list[list[Dot]]
    # Each grid line's vertical position and rating.
    grid: list[tuple[float, int]]
    since: datetime
    until: datetime


def chart(points: list[Point]) -> Chart | None:
    """Lays out the chart. The x axis counts games in log order, as end times can run backwards."""
    if len(points) < 2:
        return None
    distances = [0, *accumulate(point.stride for point in points[1:])]
    across = [100 * distance / distances[-1] for distance in distances]
    ratings = [point.rating for point in points]
    # Each line keeps both its ends.
    ends = {point.dropped: at for at, point in enumerate(points)}
    starts = {point.dropped: at for at, point in reversed(list(enumerate(points)))}
    kept = {*starts.values(), *ends.values()}
    columns = defaultdict[object, list[int]](list)
    for at, point in enumerate(points):
        columns[point.dropped, int(across[at] * _COLUMNS / 100)].append(at)
    for members in columns.values():
        kept |= {min(members, key=ratings.__getitem__), max(members, key=ratings.__getitem__)}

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
    lines = {account: [it for it in dots if it.point.dropped == account] for account in ends}
    return Chart(dots, lines.pop(None), list(lines.values()), grid, min(times), max(times))


def corners(line: list[Dot]) -> str:
    """Formats a line as SVG `points`. A single point is doubled, so that it shows."""
    return " ".join(f"{dot.x},{dot.y}" for dot in (line * 2 if len(line) == 1 else line))
