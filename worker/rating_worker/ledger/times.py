"""A game's time, which idle time, seasons and inactivity go by."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from rating_worker.ledger.entries import id_time
from rating_worker.ledger.records import Record

# How far ahead of Redis's clock a game server's may be.
LEEWAY = timedelta(days=1)
# A producer may number its entries itself, and such ids are no times.
_FIRST_REAL_ID = datetime(2000, 1, 1, tzinfo=UTC)


def latest_time(log_id: str) -> datetime:
    """No game in this entry has a later time."""
    received = id_time(log_id)
    never = datetime.max.replace(tzinfo=UTC)
    return received + LEEWAY if _FIRST_REAL_ID <= received < never - LEEWAY else never


def game_time(ended_at: datetime, log_id: str) -> datetime:
    """One wrong clock must not put a game into the future."""
    return ended_at if ended_at <= latest_time(log_id) else id_time(log_id)


def time_of(versions: Iterable[Record]) -> datetime:
    """From a game's records, newest first. A correction without a new, credible end keeps it."""
    first, *later = reversed(list(versions))
    sent, time = first.at, game_time(first.at, first.log_id)
    for version in later:
        # A record that was sent no end has its entry's time.
        is_new = version.at not in (sent, id_time(version.log_id))
        if is_new and version.at <= latest_time(version.log_id):
            sent = time = version.at
    return time
