"""An asyncio notification service: a new peak, an established rating, and being overtaken.

Changes of rank are published only if the ruleset has `announce_top` under `[board]`.
"""

import asyncio
import os
import sqlite3
from collections.abc import Iterator

from rating_schemas import RankChanged, RatingChanged
from rating_worker import AsyncClient

# Not in the ratings' own Redis, where a failover would roll it back along with the changes.
database = sqlite3.connect("notified.db", isolation_level=None)
database.execute("CREATE TABLE IF NOT EXISTS notified (event_id TEXT PRIMARY KEY)")


def news(change: RatingChanged | RankChanged) -> Iterator[str]:
    if isinstance(change, RankChanged):
        if change.old_rank and change.new_rank is None:
            yield f"you are no longer at the top of {change.pool}."
        elif change.old_rank and change.new_rank and change.new_rank > change.old_rank:
            yield f"you were overtaken in {change.pool}, and are now number {change.new_rank}."
    elif change.cause == "game" and not change.guest:
        if change.new_rating > change.old_peak:
            yield f"{change.new_rating} is your best {change.pool} rating yet."
        if change.was_provisional and not change.provisional:
            yield f"your {change.pool} rating is now established."


async def push(player_id: str | None, text: str) -> None:
    """Call your push service here."""
    print(f"To {player_id}: {text}", flush=True)


async def notify(change: RatingChanged | RankChanged) -> None:
    if not (texts := list(news(change))):
        return
    # Noted before it is sent, so a crash in between drops one message and never doubles it.
    if database.execute("INSERT OR IGNORE INTO notified VALUES (?)", [change.event_id]).rowcount:
        for text in texts:
            await push(change.player_id, text)


async def main() -> None:
    url = os.environ.get("RATING_REDIS_URL", "redis://127.0.0.1:6379")
    async with AsyncClient(url) as ratings:
        # Under a name of its own, it goes on after a restart with what it had not finished.
        await ratings.subscribe("news", notify, consumer="one", types=[RatingChanged, RankChanged])


asyncio.run(main())
