"""The ids of a stream's entries, and the times in them."""

from datetime import datetime, timedelta

from rating_schemas.fields import EPOCH

START = "0-0"


# The years 2000 to 2099. A producer may choose its own ids, and those need not be times at all.
_MILLISECONDS_OF_REAL_IDS = range(946_684_800_000, 4_102_444_800_000)


def id_order(log_id: str) -> tuple[int, int]:
    milliseconds, _, sequence = log_id.partition("-")
    return int(milliseconds), int(sequence)


def id_after(log_id: str) -> str:
    return _stepped(log_id, 1)


def id_before(log_id: str) -> str:
    return _stepped(log_id, -1)


def _stepped(log_id: str, step: int) -> str:
    milliseconds, sequence = id_order(log_id)
    return "{}-{}".format(*divmod(max((milliseconds << 64) + sequence + step, 0), 1 << 64))


def latest(*log_ids: str) -> str:
    return max(log_ids, key=id_order)


def earliest(*log_ids: str) -> str:
    return min(log_ids, key=id_order)


def is_before(log_id: str, other: str) -> bool:
    return id_order(log_id) < id_order(other)


def id_is_a_time(log_id: str) -> bool:
    return id_order(log_id)[0] in _MILLISECONDS_OF_REAL_IDS


def id_is_too_high(log_id: str) -> bool:
    """Whether the id is past 2099. Redis numbers later entries on from it, so none is a time."""
    return id_order(log_id)[0] >= _MILLISECONDS_OF_REAL_IDS.stop


def id_time(log_id: str) -> datetime:
    """The time in an id. An id that is too high is read as microseconds or nanoseconds."""
    milliseconds = int(log_id.partition("-")[0])
    while milliseconds >= _MILLISECONDS_OF_REAL_IDS.stop:
        milliseconds //= 1000
    return EPOCH + timedelta(milliseconds=milliseconds)
