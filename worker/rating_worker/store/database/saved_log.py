"""The log in the database, with all else that it takes to bring an emptied Redis back."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import msgspec
from msgspec.structs import astuple, replace

from rating_worker.errors import DatabaseFailure, Overtaken, RatingError
from rating_worker.ledger.state import Origin
from rating_worker.store import formats
from rating_worker.store.database.driver import Connection
from rating_worker.store.database.log_table import NAME_START, LogTable, row_of
from rating_worker.store.database.sql import Database
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START

_TABLE = "rating_realm"
# The version of the tables' layout. A later release migrates them forward in `SavedLog.open`.
_VERSION = 1
# Short, since a worker appends between two heartbeats.
_WRITE_SECONDS = 3
_BASIS = ("id", "revision")


class SavedHead(msgspec.Struct, frozen=True, kw_only=True):
    """The one row of `rating_realm`. Each field is a column."""

    version: int = _VERSION
    # Random. A backup keeps the id, and a database that was filled anew gets another.
    id: str
    realm: str
    in_stream: str
    out_stream: str
    origin_json: str
    # Rises whenever the same log would give other results than before: see `Head.revision`.
    revision: int = 0
    # Entries up to this one were announced in an earlier revision, so never announce them again.
    revised_through: str = START
    log_table: str
    # The last entry read from the stream. It was the `consumed`th, counting the `lost` ones.
    last_id: str = START
    consumed: int = 0
    lost: int = 0
    entries: int = 0
    # How many entries the realm has applied that the database lacks.
    missing: int = 0
    # The latest healing of Redis is over once the entries up to this one have been applied again.
    healed_through: str = START
    bookmarks_json: str = "{}"
    # The address, without login, of the Redis that a worker last used with this database, and the
    # time of that worker's last heartbeat.
    redis: str = ""
    beat: int = 0
    # The URL of the database to which the realm has moved on, with no password.
    moved_to: str = ""
    # 1 while Redis holds ratings from an earlier release, which a replay might change.
    awaits_replay: int = 0

    @property
    def origin(self) -> Origin:
        return formats.decode_origin(self.origin_json)


class SavedLog:
    """Writes raise `Overtaken` if the id, the revision or (for appends) `last_id` has changed."""

    def __init__(self, database: Database, head: SavedHead) -> None:
        self.database, self.head = database, head

    @classmethod
    def open(cls, database: Database) -> Self | None:
        """None if the database has no log."""
        if not database.has_table(_TABLE):
            return None
        (row,) = database.read(f"SELECT * FROM {_TABLE}")
        if row[0] > _VERSION:
            raise RatingError(
                f"The {database} is from a later version of rating-worker. Upgrade this one."
            )
        return cls(database, SavedHead(**dict(zip(SavedHead.__struct_fields__, row, strict=True))))

    @classmethod
    def create(cls, database: Database, **fields: Any) -> Self:
        id_ = secrets.token_hex(12)
        saved = cls(database, SavedHead(id=id_, log_table=NAME_START + id_, **fields))
        values = astuple(saved.head)
        columns = (
            f"{name} {'INTEGER' if isinstance(value, int) else 'TEXT'} NOT NULL"
            for name, value in zip(SavedHead.__struct_fields__, values, strict=True)
        )
        try:
            with database.writing(_WRITE_SECONDS) as connection:
                connection.create_table(_TABLE, ", ".join(columns))
                saved.table.create(connection)
                connection.run(
                    f"INSERT INTO {_TABLE} VALUES ({','.join('?' * len(values))})", values
                )
        except DatabaseFailure:
            if database.has_table(_TABLE):
                raise Overtaken from None
            raise
        return saved

    @property
    def table(self) -> LogTable:
        return LogTable(self.database, self.head.log_table)

    def is_current(self) -> bool:
        now = self.open(self.database)
        return now is not None and all(
            getattr(now.head, name) == getattr(self.head, name) for name in (*_BASIS, "last_id")
        )

    def refresh(self) -> None:
        """Reloads the head. Raises `Overtaken` if the database's id or revision has changed."""
        now = self.open(self.database)
        if now is None or any(getattr(now.head, it) != getattr(self.head, it) for it in _BASIS):
            raise Overtaken
        self.head = now.head

    def set(self, **fields: Any) -> None:
        """Updates the head. Setting `last_id` raises `Overtaken` if another process appended."""
        if any(getattr(self.head, name) != value for name, value in fields.items()):
            with self._setting(fields):
                pass

    def append(self, chunks: Sequence[list[Entry]], **fields: Any) -> None:
        """One transaction, however many chunks. It sets these fields of the head too."""
        rows = [row_of([chunk]) for chunk in chunks]
        fields.setdefault("last_id", chunks[-1][-1][0] if chunks else self.head.last_id)
        with self._setting(fields, sum(map(len, chunks))) as connection:
            connection.insert(self.head.log_table, rows)

    def join_rows(self, after: str, chunks: list[list[Entry]]) -> None:
        """Makes one row of the newest ones, which follow the entry `after` and hold `chunks`."""
        with self._setting({}) as connection:
            self.table.join_rows(connection, after, chunks)

    def weave_in(self, entries: list[Entry]) -> None:
        """Inserts missing entries, none later than `last_id`. Existing ones are left as is."""
        with self._setting({}) as connection:
            added = self.table.weave_in(connection, entries)
            connection.run(
                f"UPDATE {_TABLE} SET entries = entries + ?, "
                "missing = CASE WHEN missing > ? THEN missing - ? ELSE 0 END",
                [added] * 3,
            )

    @contextmanager
    def _setting(self, fields: dict[str, Any], more_entries: int = 0) -> Iterator[Connection]:
        basis = [*_BASIS, *fields.keys() & {"last_id"}]
        update = (
            f"UPDATE {_TABLE} SET {''.join(f'{name} = ?, ' for name in fields)}"
            f"entries = entries + ? WHERE {' AND '.join(f'{name} = ?' for name in basis)}"
        )
        values = [*fields.values(), more_entries, *(getattr(self.head, name) for name in basis)]
        with self.database.writing(_WRITE_SECONDS) as connection:
            # Update the head first: that locks its row, so these transactions never overlap.
            if not connection.change(update, values):
                raise Overtaken
            yield connection
        self.head = replace(self.head, entries=self.head.entries + more_entries, **fields)


def drop_logs(database: Database, but: str | None = None) -> None:
    """Drops every log table except `but`. Without `but`, it drops the head's table too."""
    with database.writing() as connection:
        for name in [*connection.tables_starting(NAME_START), *[_TABLE] * (but is None)]:
            if name != but:
                connection.run(f"DROP TABLE IF EXISTS {name}")
