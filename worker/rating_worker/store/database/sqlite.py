"""A database in a SQLite file."""

import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rating_worker.store.database.driver import LOCK_SECONDS, Values

# SQLite's own wait for a lock ignores signals, so it is kept short and repeated.
_WAIT_SECONDS = 0.25
_PATIENCE_SECONDS = 3


class Sqlite:
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    cure = (
        "Check that its folder exists, its permissions and free space, and that no other program "
        "holds it. If the file is damaged, put a backup in its place, or move it away"
    )

    def __init__(self, file: Path) -> None:
        self._file = file

    def exists(self) -> bool:
        return self._file.exists()

    def connect(self, to_write: bool) -> "_Connection":
        return _Connection(self._file, to_write)


class _Connection:
    def __init__(self, file: Path, to_write: bool) -> None:
        # Only a write makes the file, so that a mistyped path leaves nothing behind.
        mode = "rwc" if to_write else "rw"
        self._is_guest = not to_write and os.geteuid() not in (0, file.stat().st_uid)
        if self._is_guest:
            # Another user's read would create the -wal and -shm files, which the owner could then
            # not write. They are absent only while nobody has the database open.
            mode = "ro" if Path(f"{file}-wal").exists() else "ro&immutable=1"
        self._sqlite = sqlite3.connect(
            f"{file.as_uri()}?mode={mode}",
            _WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        self._file, self._inode = file, file.stat().st_ino
        self._is_set_up = False

    @property
    def is_reusable(self) -> bool:
        return not self._is_guest and self._is_still_the_file()

    def _is_still_the_file(self) -> bool:
        """SQLite would not notice that its file was deleted or replaced, and would write on."""
        try:
            return self._file.stat().st_ino == self._inode
        except OSError:
            return False

    def close(self) -> None:
        self._sqlite.close()

    def run(self, statement: str, values: Values = ()) -> list[Any]:
        rows = self._patiently(_PATIENCE_SECONDS, statement, values).fetchall()
        if statement == "COMMIT" and not self._is_still_the_file():
            raise sqlite3.OperationalError("its file was deleted or replaced")
        return rows

    def run_among(self, statement: str, keys: Values, values: Values = ()) -> list[Any]:
        return self.run(f"{statement} IN ({','.join('?' * len(keys))})", [*values, *keys])

    def change(self, statement: str, values: Values = ()) -> int:
        return self._sqlite.execute(statement, values).rowcount

    def insert(self, table: str, rows: Sequence[Values]) -> None:
        if rows:
            marks = ",".join("?" * len(rows[0]))
            self._sqlite.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    def create_table(self, table: str, columns: str, is_narrow: bool = False) -> None:
        self.run(f"CREATE TABLE {table} ({columns}){' WITHOUT ROWID' * is_narrow}")

    def has_table(self, table: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", [table]))

    def tables_starting(self, start: str) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND instr(name, ?) = 1"
        return [name for (name,) in self.run(query, [start])]

    def begin(self, patience_seconds: float) -> None:
        if not self._is_set_up:
            # With a write-ahead log, no reader waits for a writer.
            for setting in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                self._patiently(patience_seconds, f"PRAGMA {setting}")
            self.run("PRAGMA cache_size = -32768")
            # A checkpoint holds up a game. By default, one would come every 300 single games.
            self.run("PRAGMA wal_autocheckpoint = 4000")
            self._is_set_up = True
        self._patiently(min(patience_seconds, LOCK_SECONDS), "BEGIN IMMEDIATE")

    def forget_dropped(self) -> bool:
        """Checkpoints, since dropped rows have so far been zeroed only in the write-ahead log."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def _patiently(self, seconds: float, statement: str, values: Values = ()) -> sqlite3.Cursor:
        deadline = time.monotonic() + seconds
        while True:
            try:
                return self._sqlite.execute(statement, values)
            except sqlite3.OperationalError as error:
                is_locked = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_locked or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
