"""A rating over time, as a line in a box of 100 by 100."""

from dataclasses import dataclass
from datetime import datetime

from rating_worker.queries.reports import HistoryRow


@dataclass(frozen=True)
class Chart:
    points: str
    ratings: list[int]
    since: datetime
    until: datetime


def chart(newest_first: list[HistoryRow], pool: str) -> Chart | None:
    """A step for each change, in log order: end times can run backwards, and ratings cannot."""
    rows = [row for row in reversed(newest_first) if row.pool == pool]
    if not rows:
        return None
    ratings = [row.rating or 0 for row in rows]
    ratings.insert(0, ratings[0] - rows[0].delta)
    high, spread = max(ratings), max(ratings) - min(ratings)
    points = (
        f"{100 * step / len(rows):.1f},{100 * (high - rating) / spread if spread else 50:.1f}"
        for step, rating in enumerate(ratings)
    )
    return Chart(" ".join(points), ratings, rows[0].occurred_at, rows[-1].occurred_at)
