"""A notification service that never announces a change twice."""

import os
import sqlite3

from rating_schemas import RatingChanged, RatingsRebuilt
from rating_worker import Client

ratings = Client(os.environ.get("RATING_REDIS_URL", "redis://127.0.0.1:6379"))

# Not in the ratings' own Redis, where a failover would roll it back along with the changes.
database = sqlite3.connect("notified.db", isolation_level=None)
database.execute("CREATE TABLE IF NOT EXISTS notified (event_id TEXT PRIMARY KEY)")


def notify(change: RatingChanged | RatingsRebuilt) -> None:
    # Noted before it is sent, so a crash in between drops one message and never doubles it.
    noted = database.execute("INSERT OR IGNORE INTO notified VALUES (?)", [change.event_id])
    if not noted.rowcount:
        return
    if isinstance(change, RatingsRebuilt):
        print("Ratings were rebuilt: reload any that are cached.", flush=True)
    elif not change.guest:
        text = f"your {change.pool} rating is now {change.new_rating} ({change.delta:+})."
        if change.new_rating > change.old_peak:
            text += " A personal best!"
        if change.was_provisional and not change.provisional:
            text += " It is no longer provisional."
        print(f"To {change.player_id}: {text}", flush=True)


ratings.subscribe("notifier", notify, types=[RatingChanged, RatingsRebuilt])
