"""How offloaded history is laid out in the database. Each generation has tables of its own."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from typing import TypeVar

from rating_worker.errors import DatabaseFailure
from rating_worker.store.database.driver import Connection
from rating_worker.store.database.extent import Offloaded, digest_of
from rating_worker.store.database.rows import Generation, Rows
from rating_worker.store.database.sql import KEYS_A_QUERY, Database

Answer = TypeVar("Answer")

_GENERATIONS = "rating_generations"
_GENERATION_COLUMNS = (
    "id TEXT PRIMARY KEY, lineage TEXT NOT NULL, realm TEXT NOT NULL, first_log_id TEXT NOT NULL, "
    "through TEXT NOT NULL, pages INTEGER NOT NULL, event_ids INTEGER NOT NULL, "
    # The claim token of the command that may write. It locks out an earlier one that stalled.
    "writer TEXT NOT NULL"
)
# Ids are stored as bytes, so that no collation or encoding can make two of them equal.
_COLUMNS = {
    "pages": "number INTEGER PRIMARY KEY, page BLOB NOT NULL",
    "games": "id BLOB, record INTEGER, PRIMARY KEY (id, record)",
    "event_ids": "id BLOB PRIMARY KEY, number INTEGER NOT NULL",
    "marks": "mark BLOB PRIMARY KEY",
}


class HistoryLacking(DatabaseFailure):
    """The database answers, but lacks history that has been offloaded from Redis."""

    def __init__(self, database: Database) -> None:
        super().__init__(
            f"The {database} lacks history that has left Redis. One of the two may have gone back "
            "to an earlier state, which a worker mends from the log. Else check --database."
        )


def generations(database: Database) -> dict[str, Generation]:
    if not database.has_table(_GENERATIONS):
        return {}
    return {row[0]: Generation(*row[:-1]) for row in database.read(f"SELECT * FROM {_GENERATIONS}")}


def create(database: Database, generation: Generation) -> None:
    with database.writing() as connection:
        if not connection.has_table(_GENERATIONS):
            connection.create_table(_GENERATIONS, _GENERATION_COLUMNS)
        values = [*astuple(generation), ""]
        connection.run(f"INSERT INTO {_GENERATIONS} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
        for name, columns in _COLUMNS.items():
            connection.create_table(f"rating_{name}_{generation.id}", columns, name != "pages")


def drop(database: Database, generation: str) -> None:
    with database.writing() as connection:
        connection.run(f"DELETE FROM {_GENERATIONS} WHERE id = ?", [generation])
        for name in _COLUMNS:
            connection.run(f"DROP TABLE IF EXISTS rating_{name}_{generation}")


class Tables:
    """One generation's tables, up to what Redis records as offloaded. Look up through `ask`."""

    def __init__(self, database: Database, offloaded: Offloaded) -> None:
        self._database = database
        self._offloaded = offloaded
        self._pages, self._games, self._event_ids, self._marks = (
            f"rating_{name}_{offloaded.generation}" for name in _COLUMNS
        )

    def ask(self, question: Callable[["Tables"], Answer], found_is_enough: bool) -> Answer:
        """Runs `question`, then `check`. `found_is_enough` lets a hit rely on an earlier check."""
        try:
            answer = question(self)
        except DatabaseFailure:
            # `check` may raise a more helpful error than "no such table".
            self.check()
            raise
        if not (found_is_enough and answer and self._database.known_to_have == self._offloaded):
            self.check()
        return answer

    def check(self) -> None:
        """Raises `HistoryLacking` unless the database has all that was offloaded from Redis."""
        database, offloaded = self._database, self._offloaded
        own = generations(database).get(offloaded.generation)
        if not offloaded.is_empty and (
            own is None
            or own.pages < offloaded.pages
            or own.event_ids < offloaded.event_ids
            or (offloaded.pages and digest_of(self.page(offloaded.pages - 1)) != offloaded.digest)
        ):
            raise HistoryLacking(database)
        database.known_to_have = offloaded

    def page(self, number: int) -> bytes:
        """The encoded page, or empty bytes if it is missing."""
        rows = self._database.read(f"SELECT page FROM {self._pages} WHERE number = ?", [number])
        return rows[0][0] if rows else b""

    def pages(self, numbers: Collection[int]) -> dict[int, bytes]:
        query = f"SELECT number, page FROM {self._pages} WHERE number"
        return dict(self._database.read_among(query, list(numbers)))

    def games(self, game_ids: Collection[str]) -> dict[str, int]:
        """The number of each game's latest offloaded record."""
        query = f"SELECT id, record FROM {self._games} WHERE record <= ? AND id"
        keys = [game_id.encode() for game_id in game_ids]
        rows = self._database.read_among(query, keys, [self._offloaded.records])
        return {game_id.decode(): record for game_id, record in sorted(rows)}

    def event_ids(self, event_ids: Collection[str]) -> set[str]:
        query = f"SELECT id FROM {self._event_ids} WHERE number <= ? AND id"
        keys = [event_id.encode() for event_id in event_ids]
        rows = self._database.read_among(query, keys, [self._offloaded.event_ids])
        return {event_id.decode() for (event_id,) in rows}

    def marks(self, after: bytes, through: bytes, limit: int | None, down: bool) -> list[bytes]:
        query = f"SELECT mark FROM {self._marks} WHERE mark > ? AND mark <= ? ORDER BY mark"
        query += " DESC" * down + (f" LIMIT {limit:d}" if limit else "")
        return [mark for (mark,) in self._database.read(query, [after, through])]

    def has(self, rows: Rows) -> bool:
        marks = self._database.read_among(f"SELECT 1 FROM {self._marks} WHERE mark", rows.marks)
        return (
            self.pages(rows.pages) == rows.pages
            and self.games({game_id for game_id, _ in rows.games}) == dict(rows.games)
            and self.event_ids(rows.event_ids) == set(rows.event_ids)
            and len(marks) == len(rows.marks)
        )

    def take_over(self, writer: str) -> None:
        """Makes `writer` the only command that may write to these tables."""
        with self._database.writing() as connection:
            values = writer, self._offloaded.generation
            connection.run(f"UPDATE {_GENERATIONS} SET writer = ? WHERE id = ?", values)

    def add(self, rows: Rows, after: Offloaded, writer: str) -> None:
        first = self._offloaded.event_ids + 1
        new_rows: dict[str, Sequence[Sequence[object]]] = {
            self._pages: list(rows.pages.items()),
            self._games: sorted((game_id.encode(), number) for game_id, number in rows.games),
            self._event_ids: [(id_.encode(), n) for n, id_ in enumerate(rows.event_ids, first)],
            self._marks: [(mark,) for mark in sorted(rows.marks)],
        }
        with self._moving_to(after, after.pages, writer) as connection:
            for table, some in new_rows.items():
                connection.insert(table, some)

    def remove(self, rows: Rows, writer: str) -> None:
        """Deletes rows that Redis never recorded as offloaded. The pages must be the last ones."""
        offloaded = self._offloaded
        ids = [game_id.encode() for game_id, _ in rows.games]
        left = min(rows.pages, default=offloaded.pages)
        first_gone = min((number for _, number in rows.games), default=0)
        with self._moving_to(offloaded, left, writer) as connection:
            connection.run(f"DELETE FROM {self._pages} WHERE number >= ?", [left])
            connection.run(f"DELETE FROM {self._event_ids} WHERE number > ?", [offloaded.event_ids])
            for statement, keys, values in (
                (f"DELETE FROM {self._games} WHERE record >= ? AND id", ids, [first_gone]),
                (f"DELETE FROM {self._marks} WHERE mark", rows.marks, []),
            ):
                for start in range(0, len(keys), KEYS_A_QUERY):
                    connection.run_among(statement, keys[start : start + KEYS_A_QUERY], values)

    @contextmanager
    def _moving_to(self, extent: Offloaded, pages: int, writer: str) -> Iterator[Connection]:
        update = (
            f"UPDATE {_GENERATIONS} SET pages = ?, event_ids = ?, through = ? "
            "WHERE id = ? AND writer = ?"
        )
        values = pages, extent.event_ids, extent.through, extent.generation, writer
        with self._database.writing() as connection:
            if not connection.change(update, values):
                raise DatabaseFailure(
                    f"Another command took the {self._database} over, or it was replaced. This "
                    "one stopped, and did no harm. Run it again."
                )
            yield connection
