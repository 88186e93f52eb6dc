"""A database on a PostgreSQL server. Only a realm that has one imports this, and psycopg."""

import time
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from rating_worker.store.database.driver import LOCK_SECONDS, Values
from rating_worker.store.database.url import unusable

# Short, since a worker reads between two heartbeats. Every read is of a few rows, by their keys.
_READ_SECONDS = 2
_SETTINGS = (
    # Until it has analysed a table, as after a replay or a restored backup, PostgreSQL expects a
    # few hundred ids to match most rows, and would plan to read them all.
    "SET enable_seqscan = off",
    "SET jit = off",
    f"SET lock_timeout = '{LOCK_SECONDS}s'",
    "SET max_parallel_workers_per_gather = 0",
    # A worker that freezes in the middle of an append must not hold up the one that takes over.
    "SET idle_in_transaction_session_timeout = '2s'",
    # Commits must wait for the disk. Every value but 'off' does, so keep any other value.
    "SELECT set_config('synchronous_commit', 'on', false) "
    "WHERE current_setting('synchronous_commit') = 'off'",
)


class Postgresql:
    errors: tuple[type[Exception], ...] = (psycopg.Error,)
    cure = (
        "Check that it is up and has room, this role's rights, its password in the URL or in "
        "PGPASSWORD, and that no other program keeps a transaction open"
    )

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            raise unusable() from None
        self._settings: dict[str, Any] = {
            "connect_timeout": _READ_SECONDS,
            "client_encoding": "utf8",
            # Of several hosts, a standby may lag, and takes no writes.
            "target_session_attrs": "primary" if "," in str(given.get("host")) else "any",
            **given,
        }

    def exists(self) -> bool:
        return True

    def connect(self, to_write: bool) -> "_Connection":
        return _Connection(_Impatient.connect(autocommit=True, **self._settings))


class _Impatient(psycopg.Connection[Any]):
    """Times out on the client's side, since no setting ends the wait for a frozen server."""

    seconds: float = _READ_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        deadline = time.monotonic() + self.seconds
        try:
            return super().wait(gen, interval, self.seconds)
        except psycopg.OperationalError:
            if time.monotonic() < deadline:
                raise
            self.close()
            raise psycopg.OperationalError(f"no answer in {self.seconds:g} s") from None


class _Connection:
    def __init__(self, connection: _Impatient) -> None:
        self._server = connection
        connection.execute("; ".join(_SETTINGS))

    @property
    def is_reusable(self) -> bool:
        return not self._server.closed

    def close(self) -> None:
        self._server.close()

    def run(self, statement: str, values: Values = ()) -> list[Any]:
        cursor = self._execute(statement, values)
        if statement == "COMMIT":
            self._server.seconds = _READ_SECONDS
        return cursor.fetchall() if cursor.description else []

    def run_among(self, statement: str, keys: Values, values: Values = ()) -> list[Any]:
        # psycopg takes one array much faster than as many parameters.
        return self.run(f"{statement} = ANY(%b)", [*values, list(keys)])

    def change(self, statement: str, values: Values = ()) -> int:
        return self._execute(statement, values).rowcount

    def insert(self, table: str, rows: Sequence[Values]) -> None:
        if columns := [list(column) for column in zip(*rows, strict=True)]:
            arrays = ", ".join(["unnest(%b)"] * len(columns))
            self.run(f"INSERT INTO {table} SELECT {arrays}", columns)

    def create_table(self, table: str, columns: str, is_narrow: bool = False) -> None:
        spelled = columns.replace("BLOB", "BYTEA").replace("INTEGER", "BIGINT")
        self.run(f"CREATE TABLE {table} ({spelled})")
        # ANALYZE would copy some values to pg_statistic, where an erased id would outlive the
        # table.
        names = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0"
        changes = (f"ALTER {name} SET STATISTICS 0" for (name,) in self.run(names, [table]))
        self.run(f"ALTER TABLE {table} {', '.join(changes)}")

    def has_table(self, table: str) -> bool:
        return self.run("SELECT to_regclass(?)", [table])[0][0] is not None

    def tables_starting(self, start: str) -> list[str]:
        query = (
            "SELECT relname FROM pg_class "
            "WHERE relkind = 'r' AND starts_with(relname, ?) AND pg_table_is_visible(oid)"
        )
        return [name for (name,) in self.run(query, [start])]

    def begin(self, patience_seconds: float) -> None:
        self.run("BEGIN")
        self._server.seconds = patience_seconds

    def forget_dropped(self) -> bool:
        """There is nothing to do: PostgreSQL deletes a table's files when it is dropped."""
        return True

    def _execute(self, statement: str, values: Values) -> psycopg.Cursor[Any]:
        return self._server.execute(statement.replace("?", "%s").encode(), values, binary=True)
