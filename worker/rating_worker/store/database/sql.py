"""Connects to SQLite or PostgreSQL, and turns their failures into ours."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, DBAPIError

from rating_worker.errors import DatabaseFailure, SettingError
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.database.url import unusable

Filtered = TypeVar("Filtered", sql.Select[Any], sql.Delete)

# Short, since a worker asks between two heartbeats. Every read is of a few rows, by their keys.
_READ_SECONDS = 2
_WRITE_SECONDS = 600
# After a failure that took this long, reads fail at once for a while instead of waiting in turn.
_SLOW_SECONDS = 0.5
_REST_SECONDS = 2
_KEYS_A_QUERY = 500


class Database:
    """Connects on first use. Safe to share between threads."""

    def __init__(self, url: str) -> None:
        try:
            self._url = sql.make_url(url)
        except (ArgumentError, ValueError):
            raise unusable() from None
        is_file = self._url.drivername == "sqlite"
        self._file = Path(self._url.database or "").absolute() if is_file else None
        engine = self._sqlite if is_file else self._postgresql
        self._reader = engine(_READ_SECONDS, isolation_level="AUTOCOMMIT")
        self._writer = engine(_WRITE_SECONDS)
        self._resting: tuple[float, str] = (0, "")
        # What it last passed a check for.
        self.known_to_have: Offloaded | None = None

    def __str__(self) -> str:
        url = self._url
        place = f"{url.host or 'localhost'}:{url.port or 5432}/{url.database or ''}"
        return f"database {self._file or place}"

    def close(self) -> None:
        self.known_to_have = None
        self._reader.dispose()
        self._writer.dispose()

    def has_table(self, name: str) -> bool:
        # Only a write makes the file, so that a mistyped path leaves nothing behind.
        if self._file and not self._file.exists():
            return False
        query = "SELECT to_regclass(:name)"
        if self._file:
            query = "SELECT max(name) FROM sqlite_master WHERE name = :name"
        return self.read(sql.text(query), {"name": name})[0][0] is not None

    def read(self, query: sql.Executable, values: Mapping[str, Any] | None = None) -> Sequence[Any]:
        began, (rest_until, failure) = time.monotonic(), self._resting
        if began < rest_until:
            raise DatabaseFailure(failure)
        try:
            try:
                return self._read(query, values)
            except DBAPIError as error:
                # A connection from before a restart says nothing of the database as it is now.
                if not error.connection_invalidated or time.monotonic() > began + _SLOW_SECONDS:
                    raise
                return self._read(query, values)
        except DBAPIError as error:
            failure = self._explain(error)
            if time.monotonic() > began + _SLOW_SECONDS:
                self._resting = time.monotonic() + _REST_SECONDS, failure
            raise DatabaseFailure(failure) from None

    def _read(self, query: sql.Executable, values: Mapping[str, Any] | None) -> Sequence[Any]:
        with self._reader.connect() as connection:
            return connection.execute(query, values).all()

    def among(
        self, statement: Filtered, column: sql.Column[Any], keys: Sequence[Any]
    ) -> Iterator[tuple[Filtered, dict[str, Any]]]:
        """Statements, each with its values, that between them match these keys."""
        if self._file:
            statement = statement.where(column.in_(sql.bindparam("keys")))
        else:
            # psycopg takes one array much faster than as many parameters.
            statement = statement.where(column == sql.any_(_array("keys")))
        # Not inside the statement, which is a cycle and would keep them until a collection.
        for start in range(0, len(keys), _KEYS_A_QUERY):
            yield statement, {"keys": list(keys[start : start + _KEYS_A_QUERY])}

    def insert(self, connection: sql.Connection, table: sql.Table, rows: Sequence[Any]) -> None:
        """Not `table.insert()` with the rows: its work on each would take most of the time."""
        if not rows:
            return
        if self._file:
            connection.exec_driver_sql(str(table.insert().compile(connection)), list(rows))
        else:
            columns = zip(table.c, zip(*rows, strict=True), strict=True)
            arrays = {f"every_{column.name}": list(values) for column, values in columns}
            unnested = sql.select(*(sql.func.unnest(_array(name)) for name in arrays))
            connection.execute(table.insert().from_select(table.c.keys(), unnested), arrays)

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """One transaction, which is on disk when the block ends."""
        try:
            with self._writer.begin() as connection:
                if self._file:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    # Any other setting already waits for the disk, and some for standbys too.
                    connection.exec_driver_sql(
                        "SELECT set_config('synchronous_commit', 'on', true) "
                        "WHERE current_setting('synchronous_commit') = 'off'"
                    )
                yield connection
        except DBAPIError as error:
            raise DatabaseFailure(self._explain(error)) from None

    def forget_dropped(self) -> None:
        """SQLite has zeroed what was dropped, but so far only in its write-ahead log."""
        if not self._file:
            return
        try:
            with self._writer.connect() as connection:
                busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        except DBAPIError as error:
            raise DatabaseFailure(self._explain(error)) from None
        if busy:
            raise DatabaseFailure(
                f"Another program keeps a transaction open on the {self}, so dropped history is "
                "still in its file. End that, then run this again."
            )

    def _sqlite(self, seconds: int, **options: Any) -> sql.Engine:
        writes = seconds == _WRITE_SECONDS

        def connect() -> sqlite3.Connection:
            assert self._file
            uri = f"{self._file.as_uri()}?mode={'rwc' if writes else 'rw'}"
            connection = sqlite3.connect(uri, seconds, uri=True, check_same_thread=False)
            if writes:
                # With a write-ahead log, no reader waits for a writer.
                connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                    "PRAGMA secure_delete = ON; PRAGMA cache_size = -65536"
                )
            return connection

        return sql.create_engine(self._url, creator=connect, max_overflow=-1, **options)

    def _postgresql(self, seconds: int, **options: Any) -> sql.Engine:
        try:
            import psycopg
            from psycopg.types.array import ListBinaryDumper
        except ImportError:
            raise SettingError(
                'PostgreSQL needs the extra "postgresql". '
                'In the checkout, run: pip install ".[postgresql]"'
            ) from None

        class Impatient(psycopg.Connection[Any]):
            """No setting ends the wait for a server that has frozen."""

            def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
                deadline = time.monotonic() + (timeout or seconds)
                try:
                    return super().wait(gen, interval, timeout or seconds)
                except psycopg.OperationalError:
                    if time.monotonic() < deadline:
                        raise
                    self.close()
                    raise psycopg.OperationalError(f"no answer in {seconds} s") from None

        engine = sql.create_engine(self._url, max_overflow=-1, **options)

        @sql.event.listens_for(engine, "do_connect")
        def connect(_: Any, __: Any, arguments: list[Any], settings: dict[str, Any]) -> Any:
            defaults: dict[str, Any] = {"connect_timeout": _READ_SECONDS, "client_encoding": "utf8"}
            connection = Impatient.connect(*arguments, **defaults | settings)
            # As text, an array of bytes takes several times as long to write.
            connection.adapters.register_dumper(list, ListBinaryDumper)
            # Until it has analysed a table, as after a replay or a restored backup, PostgreSQL
            # expects a few hundred ids to match most rows, and would plan to read them all.
            connection.execute(
                "SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0"
            )
            connection.commit()
            return connection

        return engine

    def _explain(self, error: DBAPIError) -> str:
        # A file that was replaced, or a server that was, is only seen by a new connection.
        self.close()
        # Later lines quote the rows.
        said = " ".join(str(error.orig).partition("\n")[0].split()).rstrip(".")
        for password in filter(None, [self._url.password, self._url.query.get("password")]):
            said = said.replace(str(password), "***")
        cure = "Check its path, permissions and free space" if self._file else "Start it"
        return f"Cannot use the {self} ({said}). {cure}, or check --database."


def _array(name: str) -> sql.BindParameter[Any]:
    """Untyped, so that SQLAlchemy hands it to psycopg as it is."""
    return sql.bindparam(name, type_=sql.types.NullType())
