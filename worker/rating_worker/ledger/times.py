"""When entries arrived and games ended, as far as the log itself can tell."""

from datetime import UTC, datetime, timedelta

from rating_worker.ledger.records import Record
from rating_worker.rules.match import Match
from rating_worker.wire.entries import Parsed
from rating_worker.wire.ids import id_is_a_time, id_time

# How far ahead of Redis's clock a game server's may be.
LEEWAY = timedelta(days=1)
_NEVER = datetime.max.replace(tzinfo=UTC)


def latest_time(log_id: str) -> datetime:
    """The latest credible end time for a game that was sent in this entry."""
    return id_time(log_id) + LEEWAY if id_is_a_time(log_id) else _NEVER


def game_time(ended_at: datetime, log_id: str) -> datetime:
    """`ended_at`, or the entry's time if a wrong clock has put `ended_at` too far ahead."""
    # Nearly every game ends before its entry arrives, and that is far quicker to tell.
    is_past = ended_at.timestamp() * 1000 <= int(log_id.partition("-")[0])
    return ended_at if is_past or ended_at <= latest_time(log_id) else id_time(log_id)


def occurred_at(record: Record) -> datetime:
    """The game's time if the record is a version of a game, or else the entry's time."""
    return game_time(record.at, record.own_log_id) if record.is_version else record.at


def arrival(record: Record) -> datetime:
    if record.is_version or record.sent_in:
        return record.received or id_time(record.own_log_id)
    return record.at


def time_of_entry(event: Parsed, log_id: str) -> datetime:
    """The time that orders an entry for back-fills and past boards: its game's, or its id's."""
    if type(event) is Match and event.event_id is None and event.ended_at:
        return game_time(event.ended_at, event.sent_in or log_id)
    return id_time(log_id)
