"""Reads `changes` as one member of a consumer group."""

import time

from rating_worker.errors import RedisFailure
from rating_worker.store.connection.server import Steps
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Fields

# An entry that was trimmed while it was pending has no fields.
Delivery = tuple[bytes, Fields | None]

_WAIT_MILLISECONDS = 250


class Membership:
    def __init__(
        self,
        realm: Realm,
        group: str,
        consumer: str,
        from_now: bool,
        reclaim_seconds: float,
        count: int,
    ) -> None:
        self._realm, self._count = realm, count
        self._group = group
        self._consumer = consumer
        self._start = "$" if from_now else "0"
        self._reclaim_seconds = reclaim_seconds
        # Whether the last fetch found nothing new.
        self.has_caught_up = False
        self._joined = False
        self._own_pending_read = False
        self._reclaim_at = 0.0
        self._reclaim_cursor = b"0-0"

    def rejoin(self) -> None:
        """Call after a failure: the group may be gone, or a lost reply may have held entries."""
        self._joined = self._own_pending_read = False

    def acknowledge(self, *entry_ids: bytes) -> Steps[None]:
        stream = yield from self._find_stream()
        yield [("XACK", stream, self._group, *entry_ids)]

    def fetch(self) -> Steps[list[Delivery]]:
        """This consumer's own unacknowledged entries first, then abandoned ones, then new ones."""
        stream = yield from self._find_stream()
        entries: list[Delivery]
        self.has_caught_up = False
        if not self._joined:
            try:
                yield [("XGROUP", "CREATE", stream, self._group, self._start, "MKSTREAM")]
            except RedisFailure as failure:
                # A full Redis refuses CREATE even if the group exists, but still allows reads.
                if not any(words in str(failure) for words in ("BUSYGROUP", "out of memory")):
                    raise
            self._joined = True
        read = ("XREADGROUP", "GROUP", self._group, self._consumer, "COUNT", self._count)
        if not self._own_pending_read:
            (reply,) = yield [(*read, "STREAMS", stream, "0")]
            entries = reply[0][1]
            self._own_pending_read = not entries
            # If Redis loses the group later, rejoin from the start, so as to miss no change.
            self._start = "0"
        elif time.monotonic() >= self._reclaim_at:
            idle = int(self._reclaim_seconds * 1000)
            claim = ("XAUTOCLAIM", stream, self._group, self._consumer, idle, self._reclaim_cursor)
            (reply,) = yield [(*claim, "COUNT", self._count)]
            self._reclaim_cursor, entries = reply[:2]
            if self._reclaim_cursor == b"0-0":
                self._reclaim_at = time.monotonic() + max(self._reclaim_seconds / 2, 0.1)
        else:
            (reply,) = yield [(*read, "BLOCK", _WAIT_MILLISECONDS, "STREAMS", stream, ">")]
            entries = reply[0][1] if reply else []
            self.has_caught_up = not entries
        return list(entries)

    def _find_stream(self) -> Steps[str]:
        streams = yield from self._realm.find_streams()
        return streams["out_stream"]
