"""State for a fold that must leave Redis alone. It spills to a temporary file, not into memory."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account, Changes, Source
from rating_worker.ledger.working import WorkingState
from rating_worker.store import formats


def temporary_database(schema: str, in_memory: bool = False) -> sqlite3.Connection:
    """Its file has no name, so it is gone however the process ends."""
    database = sqlite3.connect(":memory:" if in_memory else "", check_same_thread=False)
    database.executescript(f"PRAGMA journal_mode = OFF; {schema}")
    return database


class Scratch:
    """A `Source`. Accounts need no saving, since the fold keeps them all."""

    def __init__(self, in_memory: bool = False) -> None:
        self._database = temporary_database(
            """
            CREATE TABLE games (id TEXT PRIMARY KEY, record INTEGER) WITHOUT ROWID;
            CREATE TABLE event_ids (id TEXT PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE pages (number INTEGER PRIMARY KEY, page BLOB);
            """,
            in_memory,
        )

    @property
    def source(self) -> Source:
        return self

    def __del__(self) -> None:
        self._database.close()

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]:
        return {}

    def finding_games(self, game_ids: Collection[str]) -> AbstractContextManager[dict[str, int]]:
        return nullcontext(dict(self._select("games", game_ids)))

    def event_ids(self, event_ids: Collection[str]) -> set[str]:
        return {event_id for (event_id,) in self._select("event_ids", event_ids)}

    def page(self, number: int) -> list[Record]:
        row = self._database.execute("SELECT page FROM pages WHERE number = ?", [number]).fetchone()
        return formats.decode_page(number, row[0] if row else None)

    def offloaded_through(self, record: int) -> str | None:
        return None

    def save_records(self, changes: Changes) -> None:
        write = self._database.executemany
        write("REPLACE INTO games VALUES (?, ?)", changes.games.items())
        write("REPLACE INTO event_ids VALUES (?)", zip(changes.event_ids, strict=True))
        write("REPLACE INTO pages VALUES (?, ?)", formats.encode_pages(changes.pages).items())

    def saving_records(self, state: WorkingState) -> AbstractContextManager[None]:
        self.save_records(state.changes)
        return nullcontext()

    def rows(
        self, table: Literal["games", "event_ids", "pages"], count: int
    ) -> Iterator[list[Any]]:
        """Yields all rows of the table, `count` at a time."""
        cursor = self._database.execute(f"SELECT * FROM {table}")
        while some := cursor.fetchmany(count):
            yield some

    def _select(self, table: str, ids: Collection[str]) -> sqlite3.Cursor:
        query = f"SELECT * FROM {table} WHERE id IN (SELECT value FROM json_each(?))"
        return self._database.execute(query, [json.dumps(list(ids), ensure_ascii=False)])
