"""How offloaded history is laid out in the database. Each generation has tables of its own."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, LargeBinary, Text, bindparam

from rating_worker.errors import DatabaseFailure
from rating_worker.store.database.extent import Offloaded, digest_of
from rating_worker.store.database.rows import Generation, Rows
from rating_worker.store.database.sql import Database

Answer = TypeVar("Answer")

_REBUILD = "rebuild it from the log with `rating-worker replay`"

_GENERATIONS = sql.Table(
    "rating_generations",
    sql.MetaData(),
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("lineage", "realm", "first_log_id")),
    Column("through", Text, nullable=False),
    Column("pages", BigInteger, nullable=False),
    Column("event_ids", BigInteger, nullable=False),
    # The claim of the command that may write. One that has stalled finds another's here.
    Column("writer", Text, nullable=False),
)


@dataclass(frozen=True)
class _Schema:
    pages: sql.Table
    games: sql.Table
    event_ids: sql.Table
    marks: sql.Table
    one_page: sql.Executable


@lru_cache(16)
def _schema(generation: str) -> _Schema:
    metadata = sql.MetaData()

    def table(name: str, *columns: Column[Any], **options: Any) -> sql.Table:
        return sql.Table(f"rating_{name}_{generation}", metadata, *columns, **options)

    def key(name: str, kind: Any) -> Column[Any]:
        return Column(name, kind, primary_key=True, autoincrement=False)

    # SQLite stores rows in the order of a key only if that is declared INTEGER. Ids are bytes, so
    # that no collation or encoding has a say in which two are the same.
    number = key("number", BigInteger().with_variant(sql.Integer, "sqlite"))
    pages = table("pages", number, Column("page", LargeBinary, nullable=False))
    counted = Column("number", BigInteger, nullable=False)
    return _Schema(
        pages,
        table("games", key("id", LargeBinary), key("record", BigInteger), sqlite_with_rowid=False),
        table("event_ids", key("id", LargeBinary), counted, sqlite_with_rowid=False),
        table("marks", key("mark", LargeBinary), sqlite_with_rowid=False),
        sql.select(pages.c.page).where(pages.c.number == bindparam("number")),
    )


def generations(database: Database) -> dict[str, Generation]:
    if not database.has_table(_GENERATIONS.name):
        return {}
    columns = (column for column in _GENERATIONS.c if column.name != "writer")
    return {row.id: Generation(*row) for row in database.read(sql.select(*columns))}


def create(database: Database, generation: Generation) -> None:
    with database.writing() as connection:
        _GENERATIONS.create(connection, checkfirst=True)
        connection.execute(_GENERATIONS.insert(), {**asdict(generation), "writer": ""})
        _schema(generation.id).pages.metadata.create_all(connection)


def drop(database: Database, generation: str) -> None:
    with database.writing() as connection:
        connection.execute(_GENERATIONS.delete().where(_GENERATIONS.c.id == generation))
        _schema(generation).pages.metadata.drop_all(connection)


class Tables:
    """One generation, as far as Redis counts on it. Look-ups go through `ask`."""

    def __init__(self, database: Database, offloaded: Offloaded) -> None:
        self._database = database
        self._offloaded = offloaded
        self._schema = _schema(offloaded.generation)

    def ask(self, question: Callable[["Tables"], Answer], found_is_enough: bool) -> Answer:
        """`found_is_enough` where a row is right whatever other rows may be missing."""
        try:
            answer = question(self)
        except DatabaseFailure:
            # It may know a better reason than that a table is missing.
            self.check()
            raise
        if not (found_is_enough and answer and self._database.known_to_have == self._offloaded):
            self.check()
        return answer

    def check(self) -> None:
        """Raises unless the database has all that Redis has let go of."""
        try:
            self._check(generations(self._database))
            self._database.known_to_have = self._offloaded
        except DatabaseFailure:
            # So that the next try sees the right file, once that has been put in its place.
            self._database.close()
            raise

    def _check(self, found: Mapping[str, Generation]) -> None:
        database, offloaded = self._database, self._offloaded
        own = found.get(offloaded.generation)
        if found and all(each.lineage != offloaded.lineage for each in found.values()):
            raise next(iter(found.values())).is_anothers(str(database))
        if offloaded.is_empty:
            return
        if not found:
            raise DatabaseFailure(
                f"The {database} has none of this realm's offloaded history. Check --database, "
                f"put the database back from a backup, or {_REBUILD}."
            )
        if own is None:
            raise DatabaseFailure(
                f"The {database} and Redis are from different sides of a replay, restore or erase: "
                "the database is an old backup, or Redis was rolled back. Put the newer one back, "
                f"or {_REBUILD}."
            )
        is_behind = own.pages < offloaded.pages or own.event_ids < offloaded.event_ids
        if is_behind or (
            offloaded.pages and digest_of(self.page(offloaded.pages - 1) or b"") != offloaded.digest
        ):
            raise DatabaseFailure(
                f"The {database} is behind Redis: it lacks history that was offloaded to it, so it "
                f"may be an old backup. Put a newer one back, or {_REBUILD}."
            )

    def page(self, number: int) -> bytes | None:
        rows = self._database.read(self._schema.one_page, {"number": number})
        return rows[0][0] if rows else None

    def pages(self, numbers: Collection[int]) -> dict[int, bytes]:
        pages = self._schema.pages
        return dict(self._among(sql.select(pages), pages.c.number, list(numbers)))

    def games(self, game_ids: Collection[str]) -> dict[str, int]:
        """Each one's latest record here."""
        games = self._schema.games
        query = sql.select(games).where(games.c.record <= self._offloaded.records)
        rows = self._among(query, games.c.id, [game_id.encode() for game_id in game_ids])
        return {game_id.decode(): record for game_id, record in sorted(map(tuple, rows))}

    def event_ids(self, event_ids: Collection[str]) -> set[str]:
        table = self._schema.event_ids
        query = sql.select(table.c.id).where(table.c.number <= self._offloaded.event_ids)
        rows = self._among(query, table.c.id, [event_id.encode() for event_id in event_ids])
        return {event_id.decode() for (event_id,) in rows}

    def marks(self, after: bytes, through: bytes, limit: int | None, down: bool) -> list[bytes]:
        mark = self._schema.marks.c.mark
        query = sql.select(mark).where(mark > after, mark <= through).limit(limit)
        return [
            row[0] for row in self._database.read(query.order_by(mark.desc() if down else mark))
        ]

    def has(self, rows: Rows) -> bool:
        mark = self._schema.marks.c.mark
        return (
            self.pages(rows.pages) == rows.pages
            and self.games({game_id for game_id, _ in rows.games}) == dict(rows.games)
            and self.event_ids(rows.event_ids) == set(rows.event_ids)
            and len(self._among(sql.select(mark), mark, rows.marks)) == len(rows.marks)
        )

    def take_over(self, writer: str) -> None:
        """From now on, no earlier command can write."""
        with self._database.writing() as connection:
            connection.execute(self._own_row().values(writer=writer))

    def add(self, rows: Rows, after: Offloaded, writer: str) -> None:
        schema, first = self._schema, self._offloaded.event_ids + 1
        values: dict[sql.Table, Sequence[tuple[Any, ...]]] = {
            schema.pages: list(rows.pages.items()),
            schema.games: sorted((game_id.encode(), number) for game_id, number in rows.games),
            schema.event_ids: [(id_.encode(), n) for n, id_ in enumerate(rows.event_ids, first)],
            schema.marks: [(mark,) for mark in sorted(rows.marks)],
        }
        with self._moving_to(after, writer) as connection:
            for table, some in values.items():
                self._database.insert(connection, table, some)

    def remove(self, rows: Rows, writer: str) -> None:
        """What these pages brought, which Redis does not count on. They must be the last."""
        schema, offloaded = self._schema, self._offloaded
        games, marks = schema.games.c, schema.marks.c
        ids = [game_id.encode() for game_id, _ in rows.games]
        left = min(rows.pages, default=offloaded.pages)
        first_gone = min((number for _, number in rows.games), default=0)
        with self._moving_to(offloaded, writer, pages=left) as connection:
            connection.execute(schema.pages.delete().where(schema.pages.c.number >= left))
            later_games = schema.games.delete().where(games.record >= first_gone)
            for step in self._database.among(later_games, games.id, ids):
                connection.execute(*step)
            for step in self._database.among(schema.marks.delete(), marks.mark, rows.marks):
                connection.execute(*step)
            uncounted = schema.event_ids.c.number > offloaded.event_ids
            connection.execute(schema.event_ids.delete().where(uncounted))

    @contextmanager
    def _moving_to(self, extent: Offloaded, writer: str, **more: int) -> Iterator[sql.Connection]:
        values = {"pages": extent.pages, "event_ids": extent.event_ids, "through": extent.through}
        update = self._own_row().where(_GENERATIONS.c.writer == writer).values(values | more)
        with self._database.writing() as connection:
            if not connection.execute(update).rowcount:
                raise DatabaseFailure(
                    f"Another command took the {self._database} over, or it was replaced. This "
                    "one stopped, and did no harm. Run it again."
                )
            yield connection

    def _own_row(self) -> sql.Update:
        return _GENERATIONS.update().where(_GENERATIONS.c.id == self._offloaded.generation)

    def _among(self, query: Any, column: Any, keys: Sequence[Any]) -> list[Any]:
        database = self._database
        return [row for step in database.among(query, column, keys) for row in database.read(*step)]
