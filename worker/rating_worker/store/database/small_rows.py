"""Joins the rows of games that were saved one by one.

Such rows compress badly and replay slowly.
"""

from collections.abc import Iterable

from rating_worker.store.database.saved_log import SavedLog
from rating_worker.wire.entries import Entry

_ENTRIES_A_ROW = 500
_SMALL_ROW = _ENTRIES_A_ROW // 4
# Joining hundreds of rows at once would hold up several games, so this many are joined beforehand.
_ROWS_A_STEP = 25


class SmallRows:
    """Remembers what one worker has appended since the last full row."""

    def __init__(self, saved: SavedLog) -> None:
        self._saved = saved
        self._after = saved.head.last_id
        self._chunks: list[list[Entry]] = []
        self._joined = 0

    def note(self, appended: Iterable[list[Entry]]) -> None:
        # Copies, since the worker empties a batch once it has been written.
        self._chunks += map(list, appended)

    def join_if_due(self) -> None:
        chunks, joined = self._chunks, self._joined
        if (entries := sum(map(len, chunks))) >= _ENTRIES_A_ROW:
            if entries < len(chunks) * _SMALL_ROW:
                self._saved.join_rows(self._after, chunks)
            self._after, self._chunks, self._joined = _last_id(chunks), [], 0
        elif len(chunks) >= joined + _ROWS_A_STEP:
            after = _last_id(chunks[:joined]) if joined else self._after
            self._saved.join_rows(after, chunks[joined:])
            self._joined = len(chunks)


def _last_id(chunks: list[list[Entry]]) -> str:
    return chunks[-1][-1][0]
