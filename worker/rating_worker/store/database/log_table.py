"""The log's table in the database. Each row holds a run of entries, keyed by the last one's id."""

import time
from collections.abc import Iterator, Sequence

from rating_worker.errors import DatabaseFailure
from rating_worker.store.database.driver import Connection
from rating_worker.store.database.sql import Database
from rating_worker.store.formats.chunks import decode_chunks, encode_chunks
from rating_worker.wire.entries import Entry, Fields
from rating_worker.wire.ids import START, id_before, id_order

NAME_START = "rating_log_"
_COLUMNS = "last BLOB PRIMARY KEY, entries INTEGER, saved_at INTEGER, chunks BLOB"
_ROWS_A_READ = 8

Row = tuple[bytes, int, int, bytes]


def row_of(chunks: Sequence[list[Entry]], saved_at: int | None = None) -> Row:
    saved_at = saved_at or int(time.time() * 1000)
    return _key(chunks[-1][-1][0]), sum(map(len, chunks)), saved_at, encode_chunks(chunks)


class LogTable:
    """Rows may be joined or grow during a read, so every read finds its place by entry id."""

    def __init__(self, database: Database, name: str) -> None:
        self.name = name
        self.database = database

    def create(self, connection: Connection) -> None:
        connection.create_table(self.name, _COLUMNS)

    def add(self, rows: Sequence[Row]) -> None:
        """Inserts rows without updating the head, so use it only on a table not yet in service."""
        if rows:
            with self.database.writing() as connection:
                connection.insert(self.name, rows)

    def rows(self, after: str, through: str) -> Iterator[tuple[list[list[Entry]], int]]:
        """Yields each row's chunks, cut to the given range, and the time the row was saved."""
        query = f"SELECT saved_at, chunks FROM {self.name} WHERE last > ? ORDER BY last LIMIT ?"
        end, count = id_order(through), 1
        while id_order(after) < end and (rows := self.database.read(query, [_key(after), count])):
            count = _ROWS_A_READ
            for saved_at, packed in rows:
                chunks = self._decode(packed)
                start, after = id_order(after), chunks[-1][-1][0]
                if id_order(chunks[0][0][0]) <= start or id_order(after) > end:
                    cut = ([e for e in each if start < id_order(e[0]) <= end] for each in chunks)
                    chunks = list(filter(None, cut))
                if chunks:
                    yield chunks, saved_at
                if id_order(after) >= end:
                    return

    def batches(self, after: str, through: str) -> Iterator[list[Entry]]:
        for chunks, _ in self.rows(after, through):
            yield chunks[0] if len(chunks) == 1 else [entry for each in chunks for entry in each]

    def entry(self, log_id: str) -> Fields | None:
        return next((batch[0][1] for batch in self.batches(id_before(log_id), log_id)), None)

    def first_id(self) -> str | None:
        rows = self.database.read(f"SELECT chunks FROM {self.name} ORDER BY last LIMIT 1")
        return self._decode(rows[0][0])[0][0][0] if rows else None

    def count(self, after: str, through: str) -> int:
        """Counts in short queries that do not time out. Only the rows at both ends are decoded."""
        query = f"SELECT last, entries FROM {self.name} WHERE last > ? AND last <= ? ORDER BY last"
        count = 0
        for batch in self.batches(after, through):
            count, after = len(batch), batch[-1][0]
            break
        while rows := self.database.read(f"{query} LIMIT 5000", [_key(after), _key(through)]):
            count, after = count + sum(entries for _, entries in rows), _id(rows[-1][0])
        return count + sum(map(len, self.batches(after, through)))

    def end_of_row_before(self, log_id: str) -> str:
        query = f"SELECT last FROM {self.name} WHERE last < ? ORDER BY last DESC LIMIT 1"
        return next((_id(last) for (last,) in self.database.read(query, [_key(log_id)])), START)

    def first_of_chunk(self, log_id: str, last_id: str) -> str:
        """The first id of the chunk that has this entry, or else `log_id` itself."""
        chunks, _ = next(self.rows(self.end_of_row_before(log_id), last_id), ([], 0))
        for chunk in chunks:
            if id_order(chunk[0][0]) <= id_order(log_id) <= id_order(chunk[-1][0]):
                return chunk[0][0]
        return log_id

    def newest_saved_by(self, milliseconds: int, after: str) -> str:
        """The id of the newest entry saved by that time, or `after` if none after it was."""
        query = (
            f"SELECT last FROM {self.name} WHERE last > ? AND saved_at <= ? "
            "ORDER BY last DESC LIMIT 1"
        )
        rows = self.database.read(query, [_key(after), milliseconds])
        return _id(rows[0][0]) if rows else after

    def join_rows(self, connection: Connection, after: str, chunks: list[list[Entry]]) -> None:
        """Replaces the rows after `after` with one row of `chunks`, if the entry counts match.

        The caller supplies the chunks, since decoding each small row would hold up the next game.
        """
        row, rows = row_of(chunks), f"FROM {self.name} WHERE last > ?"
        if connection.run(f"SELECT sum(entries) {rows}", [_key(after)])[0][0] == row[1]:
            connection.run(f"DELETE {rows}", [_key(after)])
            connection.insert(self.name, [row])

    def weave_in(self, connection: Connection, entries: list[Entry]) -> int:
        """Inserts the entries that the table lacks, in id order, and returns their number."""
        query = f"SELECT last, chunks FROM {self.name} WHERE last >= ? ORDER BY last LIMIT 1"
        added = 0
        while entries:
            rows = connection.run(query, [_key(entries[0][0])])
            kept = [entry for _, it in rows for chunk in self._decode(it) for entry in chunk]
            if not kept or id_order(entries[-1][0]) < id_order(kept[0][0]):
                connection.insert(self.name, [row_of([entries])])
                return added + len(entries)
            within = [entry for entry in entries if _key(entry[0]) <= rows[0][0]]
            woven = sorted(dict(within + kept).items(), key=lambda entry: id_order(entry[0]))
            connection.run(f"DELETE FROM {self.name} WHERE last = ?", [rows[0][0]])
            connection.insert(self.name, [row_of([woven])])
            added, entries = added + len(woven) - len(kept), entries[len(within) :]
        return added

    def _decode(self, packed: bytes) -> list[list[Entry]]:
        try:
            return decode_chunks(packed)
        except ValueError:
            raise DatabaseFailure(
                f"Part of the log in the {self.database} is damaged. Put a backup in its place, "
                "or move it away so that a worker fills a new one from Redis."
            ) from None


def _key(log_id: str) -> bytes:
    """The id as bytes that sort in log order."""
    milliseconds, sequence = id_order(log_id)
    return milliseconds.to_bytes(8) + sequence.to_bytes(8)


def _id(key: bytes) -> str:
    return f"{int.from_bytes(key[:8])}-{int.from_bytes(key[8:])}"
