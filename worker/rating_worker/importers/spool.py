"""A file's rows, checked, given ids and put in order on disk before any goes into the log."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rating_schemas import GameEnded, InboundEvent, RatingSet
from rating_worker.errors import Rejected
from rating_worker.importers.ids import Ids
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Row
from rating_worker.importers.screening import Screen
from rating_worker.importers.timeline import Timeline
from rating_worker.rules.match import Match
from rating_worker.wire.entries import (
    MODELS,
    Entry,
    Parsed,
    Unreadable,
    as_parsed,
    parse,
    read_event,
    to_fields,
)

_MOST_LISTED = 1000
_BYE = re.compile(r"\W*(bye|spielfrei|freilos)\W*", re.IGNORECASE)
_LACKING = re.compile(r"(rated|half_moves|clock_seconds|ended_at|pool|games|result): required")
# What an exported standing says of its player, and `rating.set` cannot.
_PLAYER_FLAGS = [flag for flag in ("hidden", "banned") if f"player.{flag}" in MODELS]


@dataclass(frozen=True)
class Invalid:
    line: int
    error: str


class Spool:
    def __init__(self, screen: Screen) -> None:
        self.valid = 0
        self.invalid = 0
        self.listed: list[Invalid] = []
        # The errors that are about the file more than about a row, with their counts.
        self.lacking: Counter[str] = Counter()
        self.notes = Notes()
        self.screen = screen
        self.timeline = Timeline(self.notes)
        self._ids = Ids()

    def add(self, row: Row) -> None:
        try:
            data, event = self._checked(row)
        except Rejected as rejection:
            self.refuse(row.line, str(rejection))
            return
        self.valid += 1
        # Events go in as they were written, in that order too.
        if isinstance(event, Match) and not isinstance(row.content, str):
            self.timeline.add(row, data, event.ended_at, event.player_ids)
        else:
            self.timeline.add(row, data, None, ())
        if isinstance(event, RatingSet) and event.exported:
            self._add_player_flags(row, event)

    def refuse(self, line: int, problem: str) -> None:
        error = _with_cure(problem)
        self.invalid += 1
        if _LACKING.match(error):
            self.lacking[error] += 1
        if len(self.listed) < _MOST_LISTED or self.lacking[error] == 1:
            self.listed.append(Invalid(line, error))

    def withdraw(self, entry_ids: list[str]) -> None:
        self.timeline.remove(entry_ids)
        self.valid -= len(entry_ids)

    def close(self) -> None:
        self.timeline.close()
        if undated := self._ids.undated_games:
            self.notes.say(
                f"Games with neither id nor date: {undated:,}. One in another file with the same "
                "players and result would be taken for a repeat. If a column has their dates, "
                "name it with --column ended_at=HEADING."
            )

    def batches(self) -> Iterator[list[Entry]]:
        return self.timeline.batches()

    def _checked(self, row: Row) -> tuple[bytes, Parsed]:
        if row.error:
            raise Rejected(row.error)
        if isinstance(row.content, str):
            data = row.content.encode(errors="surrogateescape")
            parsed = parse([b"data", data])
        else:
            event = self._event(row, row.content)
            data, parsed = to_fields(event)[1], as_parsed(event)
        self.screen.check(parsed)
        return data, parsed

    def _event(self, row: Row, fields: dict[str, Any]) -> InboundEvent:
        model = MODELS[fields.get("type", "game.ended")]
        id_field = "event_id" if "event_id" in model.model_fields else "game_id"
        needs_id = id_field not in fields and model.model_fields[id_field].is_required()
        fields = {id_field: "-" * needs_id, **fields}
        event = _read(fields)
        if isinstance(event, Unreadable):
            raise Rejected(event.error)
        if event.type == "game.ended":
            self._check_game(event, row.line, needs_id)
        if not needs_id:
            return event
        identified = event
        if any(fields.get(name) != value for name, value in row.in_id.items()):
            other = _read(fields | row.in_id)
            identified = event if isinstance(other, Unreadable) else other
        return event.model_copy(update={id_field: self._ids.derive(identified, row.marks)})

    def _check_game(self, game: GameEnded, line: int, needs_id: bool) -> None:
        has_bye = any(_BYE.fullmatch(player or "") for player in (game.white, game.black))
        if not needs_id:
            self._ids.refuse_reuse(game.game_id, game)
            if has_bye:
                self.notes.count("Taken as a game, though a player is called Bye", line)
        elif has_bye:
            raise Rejected("a bye is no game; remove it, or give --skip-invalid")

    def _add_player_flags(self, row: Row, standing: RatingSet) -> None:
        fields = json.loads(row.content) if isinstance(row.content, str) else row.content
        for flag in _PLAYER_FLAGS:
            if str(fields.get(flag)).lower() in ("true", "yes", "1"):
                event_id = f"{flag}-{standing.event_id[-100:]}"
                event = {"event_id": event_id, "player_id": standing.player_id}
                self.add(Row(row.line, {"type": f"player.{flag}", **event}))


def _read(fields: dict[str, Any]) -> InboundEvent | Unreadable:
    given = (pair for pair in fields.items() if pair[1] is not None)
    return read_event([str(part).encode(errors="surrogateescape") for p in given for part in p])


def _with_cure(error: str) -> str:
    if re.search(r"\\udc[89a-f]|invalid unicode code point", error):
        return f"{error}. The file is not UTF-8: save it so, or give --encoding, such as cp1252"
    if match := _LACKING.match(error):
        if match[1] == "result":
            return f"{error}. In CSV, name its column with --column result=HEADING"
        error = f"{error}. For all rows that lack it: --set {match[1]}=VALUE"
        if match[1] in ("half_moves", "clock_seconds", "ended_at"):
            return (
                f"{error}. Or start a realm with --ruleset bayesian or --ruleset elo, which need "
                "only results"
            )
    return error.replace("data: not JSON", "not JSON", 1)
