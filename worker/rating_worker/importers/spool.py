"""A file's rows, checked, given ids and put in order on disk before any goes into the log."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rating_schemas import InboundEvent
from rating_schemas.inbound import GameFields
from rating_worker.errors import Rejected
from rating_worker.importers.rows import Row
from rating_worker.importers.screening import Screen
from rating_worker.ledger.entries import (
    MODELS,
    Entry,
    Unreadable,
    as_parsed,
    parse,
    read_event,
    to_fields,
)
from rating_worker.rules.problems import quoted
from rating_worker.store.log import BATCH
from rating_worker.store.scratch import temporary_database

_MOST_LISTED = 1000
# What makes a game the same game. Changing this would make every earlier import count again.
_GAME_IDENTITY = ("white", "black", "result", "ended_at", "game")


@dataclass(frozen=True)
class Invalid:
    line: int
    error: str


class Spool:
    def __init__(self, screen: Screen) -> None:
        self.valid = 0
        self.invalid = 0
        self.listed: list[Invalid] = []
        self.notes: list[str] = []
        self.undated_without_id = 0
        self._screen = screen
        self._last_time: float | None = None
        # Steps forward in time from row to row, less the steps back.
        self._trend = 0
        self._database = temporary_database(
            """
            CREATE TABLE events (time REAL, data BLOB);
            CREATE TABLE seen (content TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID;
            CREATE TABLE ids (id TEXT PRIMARY KEY, content TEXT) WITHOUT ROWID;
            """
        )

    def __del__(self) -> None:
        self._database.close()

    def add(self, row: Row) -> None:
        try:
            data = self._checked(row)
        except Rejected as rejection:
            self.invalid += 1
            if len(self.listed) < _MOST_LISTED:
                self.listed.append(Invalid(row.line, _with_cure(str(rejection))))
        else:
            self.valid += 1
            # A row without a time keeps its place beside the row before it.
            self._database.execute("INSERT INTO events VALUES (?, ?)", [self._last_time, data])

    def batches(self) -> Iterator[list[Entry]]:
        """Oldest first. In a file that runs newest first, so do the games of one day."""
        order = "time, rowid DESC" if self._trend < 0 else "time, rowid"
        order = "rowid" if self._last_time is None else order
        cursor = self._database.execute(f"SELECT rowid, data FROM events ORDER BY {order}")
        while rows := cursor.fetchmany(BATCH):
            yield [(f"0-{number}", [b"data", data]) for number, data in rows]

    def _checked(self, row: Row) -> bytes:
        if row.error:
            raise Rejected(row.error)
        if isinstance(row.content, str):
            data = row.content.encode(errors="surrogateescape")
            self._screen.check(parse([b"data", data]))
            return data
        event = self._event(row.content, row.marks)
        self._screen.check(as_parsed(event))
        if isinstance(event, GameFields) and event.ended_at:
            time, last = event.ended_at.timestamp(), self._last_time
            self._trend += 0 if last is None else (time > last) - (time < last)
            self._last_time = time
        return to_fields(event)[1]

    def _event(self, fields: dict[str, Any], marks: tuple[str, ...]) -> InboundEvent:
        model = MODELS[fields.get("type", "game.ended")]
        id_field = "event_id" if "event_id" in model.model_fields else "game_id"
        needs_id = id_field not in fields and model.model_fields[id_field].is_required()
        texts = (
            str(part) for pair in {id_field: "-" * needs_id, **fields}.items() for part in pair
        )
        event = read_event([text.encode(errors="surrogateescape") for text in texts])
        if isinstance(event, Unreadable):
            raise Rejected(event.error)
        if event.type == "game.ended" and not needs_id:
            self._refuse_reused_id(event)
        elif event.type == "game.ended" and {event.white, event.black} & {"bye", "Bye", "BYE"}:
            raise Rejected("a bye is no game; remove it, or give --skip-invalid")
        if needs_id:
            return event.model_copy(update={id_field: self._content_id(event, marks)})
        return event

    def _refuse_reused_id(self, game: GameFields) -> None:
        content = game.model_dump_json(include=set(_GAME_IDENTITY))
        (first,) = self._database.execute(
            "INSERT INTO ids VALUES (?, ?) ON CONFLICT DO UPDATE SET id = id RETURNING content",
            [game.game_id, content],
        ).fetchone()
        if first != content:
            raise Rejected(
                f"game_id: an earlier, different game has the id {quoted(game.game_id)} too; give "
                "each its own, or in CSV have ids made from the content with --column game_id="
            )

    def _content_id(self, event: InboundEvent, marks: tuple[str, ...]) -> str:
        content = event.model_dump(mode="json", exclude_defaults=True)
        if event.type == "game.ended":
            content = {name: content.get(name) for name in _GAME_IDENTITY}
            self.undated_without_id += content["ended_at"] is None
        text = json.dumps([event.type, content, list(filter(None, marks))], sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()[:24]
        # Two real games can be alike in everything, so the second is told by being the second.
        (times,) = self._database.execute(
            "INSERT INTO seen VALUES (?, 1) "
            "ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times",
            [digest],
        ).fetchone()
        return digest if times == 1 else f"{digest}-{times}"


def _with_cure(error: str) -> str:
    if re.search(r"\\udc[89a-f]|invalid unicode code point", error):
        return f"{error}. The file is not UTF-8: save it so, or give --encoding, such as cp1252"
    if match := re.match(r"(rated|half_moves|clock_seconds|pool|games): required", error):
        return f"{error}. For all rows that lack it: --set {match[1]}=VALUE"
    return error.replace("data: not JSON", "not JSON", 1)
