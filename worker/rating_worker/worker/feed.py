"""Hands out the log's next entries, each only once the database has it.

Entries that the database has beyond Redis's position come first. So after Redis has been rolled
back, the worker simply applies them again.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rating_worker.errors import Overtaken
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.small_rows import SmallRows
from rating_worker.store.state.log import BATCH, LogView
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import id_order
from rating_worker.worker.batch import Batch
from rating_worker.worker.monitor import Monitor

# Under a backlog, this many batches share one wait for the disk.
_BATCHES_A_SAVE = 8


class Feed:
    """Raises `Overtaken` if the stream was recreated, or the database has changed under it."""

    def __init__(
        self, realm: Realm, saved: SavedLog, position: str, monitor: Monitor, reads_stream: bool
    ) -> None:
        self._log, self._saved, self._monitor = realm.log, saved, monitor
        known = saved.head
        self._rows = saved.table.rows(position, known.last_id)
        self._left_in_database = saved.table.count(position, known.last_id)
        self._read_through, self._consumed, self._lost = known.last_id, known.consumed, known.lost
        self._added = known.consumed
        self._ready: deque[Batch] = deque()
        self._unsaved: list[Batch] = []
        self.small_rows = SmallRows(saved)
        self._reads_stream = self._stream_has_more = reads_stream
        # Whether our consumer group was there at the last look.
        self.is_mirrored = True

    @property
    def has_more(self) -> bool:
        return bool(self._ready or self._unsaved or self._left_in_database) or self._stream_has_more

    def take(self, wait_seconds: float = 0, keep_bounds: bool = True) -> Batch:
        """The next batch, which is empty if no entry arrives within `wait_seconds`.

        With `keep_bounds`, entries from the database come in the batches in which they were saved.
        """
        if not self._ready and self._left_in_database:
            self._read_database(keep_bounds)
        elif not self._ready and self._reads_stream:
            if not self._unsaved:
                self._note(self._log.read(self._read_through, BATCH, wait_seconds))
            while self._stream_has_more and len(self._unsaved) < _BATCHES_A_SAVE:
                self._note(self._log.read(self._read_through, BATCH))
            self._save()
        batch = self._ready.popleft() if self._ready else self._batch([])
        self._report_lag(batch)
        return batch

    def put_back(self, batch: Batch) -> None:
        self._ready.appendleft(batch)

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """Under a backlog, fetches the next batch from Redis while the block runs."""
        is_wanted = self._stream_has_more and len(self._unsaved) < _BATCHES_A_SAVE
        if self._left_in_database or not is_wanted:
            yield
            return
        with self._log.reading(self._read_through, BATCH) as views:
            yield
        self._note(views[0])

    def _read_database(self, keep_bounds: bool) -> None:
        chunks, _ = next(self._rows, ([], 0))
        if not chunks:
            raise Overtaken
        joined = [entry for each in chunks for entry in each]
        # Rules that are adopted within the row may announce ranks.
        keep_bounds |= len(chunks) > 1 and any(
            b"adopted" in b"".join(it).lower() for _, it in joined
        )
        for entries in chunks if keep_bounds else [joined]:
            self._left_in_database -= len(entries)
            consumed = max(self._consumed - self._left_in_database, 0)
            self._ready.append(Batch(entries, consumed, self._lost, is_in_stream=False))

    def _note(self, view: LogView) -> None:
        if view.was_made_again(self._read_through, self._consumed):
            raise Overtaken
        lost = view.lost(self._read_through, self._consumed)
        self._consumed, self._lost = self._consumed + len(view.unread) + lost, self._lost + lost
        self._stream_has_more, self._added = view.has_more, view.added
        self.is_mirrored = bool(view.mirrored)
        if view.unread:
            self._read_through = view.unread[-1][0]
        if view.unread or lost:
            self._unsaved.append(self._batch(view.unread))

    def _save(self) -> None:
        if self._unsaved:
            chunks = [batch.entries for batch in self._unsaved if batch.entries]
            self._saved.append(chunks, consumed=self._consumed, lost=self._lost)
            self.small_rows.note(chunks)
            self._ready += self._unsaved
            self._unsaved = []

    def _batch(self, entries: list[Entry]) -> Batch:
        return Batch(entries, self._consumed, self._lost, is_in_stream=True)

    def _report_lag(self, batch: Batch) -> None:
        entries = batch.entries
        self._monitor.lag_entries.set(self._added - batch.consumed + len(entries) if entries else 0)
        waited = time.time() - id_order(entries[0][0])[0] / 1000 if entries else 0
        self._monitor.lag_seconds.set(max(waited, 0))
