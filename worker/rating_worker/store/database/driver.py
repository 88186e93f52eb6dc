"""All that differs between SQLite and PostgreSQL."""

from collections.abc import Sequence
from typing import Any, Protocol

Values = Sequence[Any]
# Our own transactions are far shorter, so a longer wait means another program, and is reported.
LOCK_SECONDS = 8


class Connection(Protocol):
    """Statements have SQLite's spelling, with a ? for each value."""

    @property
    def is_reusable(self) -> bool: ...

    def close(self) -> None: ...

    def run(self, statement: str, values: Values = ()) -> list[Any]: ...

    def run_among(self, statement: str, keys: Values, values: Values = ()) -> list[Any]:
        """Appends `IN (keys)` to the statement, which must end with a column name, and runs it."""

    def change(self, statement: str, values: Values = ()) -> int:
        """Returns the number of rows that it changed."""

    def insert(self, table: str, rows: Sequence[Values]) -> None: ...

    def create_table(self, table: str, columns: str, is_narrow: bool = False) -> None:
        """`is_narrow` if a row is hardly more than its key."""

    def has_table(self, table: str) -> bool: ...

    def tables_starting(self, start: str) -> list[str]: ...

    def begin(self, patience_seconds: float) -> None:
        """Begins a transaction that will be on disk once it has been committed."""

    def forget_dropped(self) -> bool:
        """Purges dropped rows from the files. False if another program's transaction blocks it."""


class Driver(Protocol):
    errors: tuple[type[Exception], ...]
    cure: str

    def exists(self) -> bool:
        """False only if the database certainly does not exist yet."""

    def connect(self, to_write: bool) -> Connection: ...
