"""Lends connections to a database, and turns their failures into ours."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from rating_worker.errors import DatabaseFailure, SettingError
from rating_worker.store.database.driver import Connection, Driver, Values
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.database.sqlite import Sqlite
from rating_worker.store.database.url import Location

Answer = TypeVar("Answer")

_WRITE_SECONDS = 120
# After a failure that took this long, reads fail at once for a while instead of waiting in turn.
_SLOW_SECONDS = 0.5
_REST_SECONDS = 2
KEYS_A_QUERY = 500


class Database:
    """Connects on first use. Safe to share between threads, and across a fork."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._driver = _driver(location)
        # By process id. A forked child must not close its parent's: that ends them for both.
        self._idle: dict[int, list[Connection]] = {}
        self._resting: tuple[float, str] = (0, "")
        # The offloaded history that `Tables.check` last confirmed this database to have.
        self.known_to_have: Offloaded | None = None

    def __str__(self) -> str:
        return str(self.location)

    def close(self) -> None:
        self.known_to_have = None
        for connection in self._idle.pop(os.getpid(), ()):
            connection.close()

    def remove_file(self) -> None:
        self.close()
        for ending in ("", "-wal", "-shm"):
            Path(f"{self.location.file}{ending}").unlink(missing_ok=True)

    def has_table(self, name: str) -> bool:
        with self._explaining():
            exists = self._driver.exists()
        return exists and self.ask(lambda connection: connection.has_table(name))

    def read(self, query: str, values: Values = ()) -> list[Any]:
        return self.ask(lambda connection: connection.run(query, values))

    def read_among(self, query: str, keys: Values, values: Values = ()) -> list[Any]:
        return self.ask(
            lambda connection: [
                row
                for start in range(0, len(keys), KEYS_A_QUERY)
                for row in connection.run_among(query, keys[start : start + KEYS_A_QUERY], values)
            ]
        )

    def ask(self, question: Callable[[Connection], Answer]) -> Answer:
        began, (rest_until, failure) = time.monotonic(), self._resting
        if began < rest_until:
            raise DatabaseFailure(failure)
        try:
            with self._borrowed(question, to_write=False) as (_, answer):
                return answer
        except DatabaseFailure as error:
            if time.monotonic() > began + _SLOW_SECONDS:
                self._resting = time.monotonic() + _REST_SECONDS, str(error)
            raise

    @contextmanager
    def writing(self, patience_seconds: float = _WRITE_SECONDS) -> Iterator[Connection]:
        """One transaction, on disk when the block ends. Workers may wait for it, so be quick."""
        with self._borrowed(lambda it: it.begin(patience_seconds), to_write=True) as (begun, _):
            yield begun
            begun.run("COMMIT")

    def forget_dropped(self) -> None:
        with self._borrowed(lambda it: it.forget_dropped(), to_write=True) as (_, is_forgotten):
            pass
        if not is_forgotten:
            raise DatabaseFailure(
                f"Another program keeps a transaction open on the {self}, so dropped history is "
                "still in its files. End that program, then run this again."
            )

    @contextmanager
    def _borrowed(
        self, first_step: Callable[[Connection], Answer], to_write: bool
    ) -> Iterator[tuple[Connection, Answer]]:
        with self._explaining():
            connection, answer = self._connect_and_run(first_step, to_write)
            try:
                yield connection, answer
            except BaseException:
                # Closing also rolls the transaction back.
                connection.close()
                raise
            if connection.is_reusable:
                self._idle.setdefault(os.getpid(), []).append(connection)
            else:
                connection.close()

    def _connect_and_run(
        self, first_step: Callable[[Connection], Answer], to_write: bool
    ) -> tuple[Connection, Answer]:
        began = time.monotonic()
        while True:
            kept = None
            with suppress(KeyError, IndexError):
                kept = self._idle[os.getpid()].pop()
            if kept and not kept.is_reusable:
                kept.close()
                continue
            connection = kept or self._driver.connect(to_write)
            try:
                return connection, first_step(connection)
            except BaseException as error:
                # A restart or a timeout may have ended an idle connection, so retry on another.
                had_ended = kept and not kept.is_reusable and isinstance(error, self._driver.errors)
                connection.close()
                if not had_ended or time.monotonic() > began + _SLOW_SECONDS:
                    raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except self._driver.errors as error:
            self.close()
            # Keep only the first line, since later ones quote the rows' contents.
            said = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
            for secret in self.location.secrets:
                said = said.replace(secret, "***")
            raise DatabaseFailure(
                f"Cannot use the {self} ({said}). {self._driver.cure}. Or check --database."
            ) from None


def _driver(location: Location) -> Driver:
    if location.file:
        return Sqlite(location.file)
    try:
        from rating_worker.store.database.postgresql import Postgresql
    except ImportError:
        raise SettingError(
            'PostgreSQL needs the extra "postgresql". '
            'In the checkout, run: pip install ".[postgresql]"'
        ) from None
    return Postgresql(location.url)
