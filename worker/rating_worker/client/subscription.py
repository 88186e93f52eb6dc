"""Reads `changes` as one member of a consumer group, at least once."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from rating_schemas import RatingChanged, RatingsRebuilt
from rating_schemas.fields import Cause
from rating_worker.errors import RedisFailure, Unavailable
from rating_worker.store.realm import Realm
from rating_worker.store.server import backoff

Change = RatingChanged | RatingsRebuilt

# The standard library's, so that the importing service decides where it goes.
log = logging.getLogger("rating_worker")

_MODELS: dict[bytes, TypeAdapter[Any]] = {
    b"rating.changed": TypeAdapter(RatingChanged),
    b"ratings.rebuilt": TypeAdapter(RatingsRebuilt),
}
_COUNT = 20
_WAIT_MILLISECONDS = 250


class Subscription:
    def __init__(
        self, realm: Realm, group: str, consumer: str, from_now: bool, reclaim_seconds: float
    ) -> None:
        self._realm = realm
        self._group = group
        self._consumer = consumer
        self._start = "$" if from_now else "0"
        self._reclaim_seconds = reclaim_seconds
        self._joined = False
        self._own_pending_read = False
        self._reclaim_at = 0.0
        self._reclaim_cursor = b"0-0"

    def run(self, handler: Callable[[Change], object], stop: threading.Event) -> None:
        while not stop.is_set():
            for entry_id, fields in self._patiently(self._fetch, stop) or ():
                if stop.is_set():
                    return
                if change := _decode(fields):
                    handler(change)
                self._patiently(partial(self._acknowledge, entry_id), stop)

    def _patiently(self, action: Callable[[], Any], stop: threading.Event) -> Any:
        for delay in backoff():
            try:
                return action()
            except RedisFailure as failure:
                if not isinstance(failure, Unavailable) and "NOGROUP" not in str(failure):
                    raise
                log.warning("%s", failure)
                # A reply that was lost may have delivered entries to us.
                self._joined = self._own_pending_read = False
            if stop.wait(delay):
                break
        return None

    def _acknowledge(self, entry_id: bytes) -> None:
        self._realm.server.call("XACK", self._realm.changes, self._group, entry_id)

    def _fetch(self) -> Any:
        call, stream = self._realm.server.call, self._realm.changes
        if not self._joined:
            try:
                call("XGROUP", "CREATE", stream, self._group, self._start, "MKSTREAM")
            except RedisFailure as failure:
                if "BUSYGROUP" not in str(failure):
                    raise
            self._joined = True
        read = ("XREADGROUP", "GROUP", self._group, self._consumer, "COUNT", _COUNT)
        if not self._own_pending_read:
            entries = call(*read, "STREAMS", stream, "0")[0][1]
            self._own_pending_read = not entries
            return entries
        if time.monotonic() >= self._reclaim_at:
            idle = int(self._reclaim_seconds * 1000)
            claim = ("XAUTOCLAIM", stream, self._group, self._consumer, idle, self._reclaim_cursor)
            self._reclaim_cursor, entries, *_ = call(*claim, "COUNT", _COUNT)
            if self._reclaim_cursor == b"0-0":
                self._reclaim_at = time.monotonic() + max(self._reclaim_seconds / 2, 0.1)
            return entries
        reply = call(*read, "BLOCK", _WAIT_MILLISECONDS, "STREAMS", stream, ">")
        return reply[0][1] if reply else []


def _decode(fields: list[bytes] | None) -> Change | None:
    """None for what a consumer skips: an unknown type or cause, or an entry trimmed meanwhile."""
    entry = dict(zip(fields[::2], fields[1::2], strict=True)) if fields else {}
    if (model := _MODELS.get(entry.get(b"type", b""))) is None:
        return None
    try:
        change: Change = model.validate_json(entry.get(b"data", b""))
    except ValidationError:
        log.warning("Skipped an unreadable %s entry.", entry[b"type"].decode())
        return None
    if isinstance(change, RatingChanged) and change.cause not in get_args(Cause):
        return None
    return change
