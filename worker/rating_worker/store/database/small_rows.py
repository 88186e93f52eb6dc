"""Joins the rows of games that were saved one by one.

Such rows compress badly and replay slowly.
"""

from collections.abc import Iterable

from rating_worker.store.database.saved_log import SavedLog
from rating_worker.wire.entries import Entry, size_of

_ENTRIES_A_ROW = 500
_SMALL_ROW = _ENTRIES_A_ROW // 4
# Joining hundreds of rows at once would hold up several games, so this many are joined beforehand.
_ROWS_A_STEP = 25
# A row is read into memory whole, so large entries stay apart.
_MOST_BYTES = 2 * 1024 * 1024


class SmallRows:
    """Remembers what one worker has appended since the last full row."""

    def __init__(self, saved: SavedLog) -> None:
        self._saved = saved
        self._begin_after(saved.head.last_id)

    def _begin_after(self, log_id: str) -> None:
        self._after = log_id
        self._chunks: list[list[Entry]] = []
        self._entries = self._bytes = self._chunks_joined = 0

    def note(self, appended: Iterable[list[Entry]]) -> None:
        for chunk in appended:
            # A copy, since the worker empties a batch once it has been written.
            self._chunks.append(chunk.copy())
            self._entries += len(chunk)
            if len(chunk) < _SMALL_ROW:
                self._bytes += sum(size_of(fields) for _, fields in chunk)

    def join_if_due(self) -> None:
        chunks, joined = self._chunks, self._chunks_joined
        if self._bytes > _MOST_BYTES:
            self._begin_after(_last_id(chunks))
        elif self._entries >= _ENTRIES_A_ROW:
            if self._entries < len(chunks) * _SMALL_ROW:
                self._saved.join_rows(self._after, chunks)
            self._begin_after(_last_id(chunks))
        elif len(chunks) >= joined + _ROWS_A_STEP:
            after = _last_id(chunks[:joined]) if joined else self._after
            self._saved.join_rows(after, chunks[joined:])
            self._chunks_joined = len(chunks)


def _last_id(chunks: list[list[Entry]]) -> str:
    return chunks[-1][-1][0]
