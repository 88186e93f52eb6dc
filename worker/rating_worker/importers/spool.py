"""A file's rows, checked, given ids and put in order on disk before any goes into the log."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from pydantic import BaseModel

from rating_schemas import GameEnded, InboundEvent, RatingSet
from rating_worker.errors import Rejected
from rating_worker.importers.ids import digest_of, identity_of
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Row, without_none
from rating_worker.importers.screening import Screen
from rating_worker.importers.timeline import Derived, Timeline
from rating_worker.importers.words import in_words
from rating_worker.rules.match import Match
from rating_worker.rules.problems import quoted
from rating_worker.wire.entries import (
    MAX_ENTRY_BYTES,
    MODELS,
    Entry,
    Parsed,
    Unreadable,
    as_parsed,
    parse,
    read_event,
)
from rating_worker.wire.matches import match_of
from rating_worker.wire.quick import game_from_flat_fields

# Beside the event's fields, the score that went into a derived id if they do not show it. An
# edited row is known by it.
SCORE_IN_ID = "imported_score"
_GAMES_SHOWN = 3
_MOST_LISTED = 1000
_BYE = re.compile(r"\W*(bye|spielfrei|freilos)\W*", re.IGNORECASE)
_LACKING = re.compile(r"(rated|half_moves|clock_seconds|ended_at|pool|games|result): required")
# By type of event: the id that a row must have, or else be given.
_NEEDED_ID = {
    name: field if model.model_fields[field].is_required() else None
    for name, model in MODELS.items()
    for field in ("game_id", "event_id")
    if field in model.model_fields
}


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
        # The line of each of the file's first games, and that game in words.
        self.first_games: list[tuple[int, str]] = []
        self.derived_games = 0
        self.has_only_games = True
        self.notes = Notes()
        self.screen = screen
        self.timeline = Timeline(self.notes)
        self._has_rows_with_ids = False
        self._undated_games = 0

    def add(self, row: Row) -> None:
        content, derived = row.content, None
        try:
            if row.error:
                raise Rejected(row.error)
            if isinstance(content, str):
                data = content.encode(errors="surrogateescape")
                event = parse([b"data", data])
            else:
                data, event, derived = self._written(row, content)
            if len(self.first_games) < _GAMES_SHOWN and type(event) is Match:
                self.first_games.append((row.line, in_words(event, row.scores)))
            is_first_of_its_kind = self.screen.check(event)
        except Rejected as rejection:
            self.refuse(row.line, str(rejection))
            if derived:
                self.timeline.add_invalid(derived)
            return
        self.valid += 1
        game = event if type(event) is Match else None
        self.has_only_games &= game is not None and game.event_id is None
        self.timeline.add(row, data, game, derived, is_first_of_its_kind)
        if type(event) is RatingSet and event.exported:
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
        if self._has_rows_with_ids:
            self._refuse_reused_ids()
        if undated := self._undated_games:
            self.notes.say(
                f"Games with neither id nor date: {undated:,}. One in another file with the same "
                "players would be taken for the same game. If a column has their dates, name it "
                "with --column ended_at=HEADING."
            )

    def batches(self) -> Iterator[list[Entry]]:
        return self.timeline.batches()

    def _written(self, row: Row, fields: dict[str, Any]) -> tuple[bytes, Parsed, Derived | None]:
        """The row as JSON and as its event, and its id if it had none."""
        event_type = fields.get("type", "game.ended")
        id_field = _NEEDED_ID.get(event_type)
        missing_id = id_field if id_field not in fields else None
        fields = without_none({missing_id: "-", **fields} if missing_id else fields)
        event = _read(fields)
        if isinstance(event, Unreadable):
            raise Rejected(event.error)
        if event.type == "game.ended":
            self._check_game(event, row.line, has_own_id=not missing_id)
        values = {name: it for name in fields if (it := getattr(event, name, None)) is not None}
        values["type"], derived = event_type, None
        if missing_id:
            identity = identity_of(_identified(event, fields, row), (*row.marks, row.score_in_id))
            derived = digest_of(identity), identity
            values[missing_id] = derived[0]
        if event.type != "game.ended":
            own_id = {missing_id: values[missing_id]} if missing_id else {}
            return _encode(values), as_parsed(event.model_copy(update=own_id)), derived
        if missing_id and row.score_in_id and event.white_score is None:
            values[SCORE_IN_ID] = row.score_in_id
        return _encode(values), match_of(event), derived

    def _check_game(self, game: GameEnded, line: int, has_own_id: bool) -> None:
        has_bye = _BYE.fullmatch(game.white or "") or _BYE.fullmatch(game.black or "")
        if has_own_id:
            self._has_rows_with_ids = True
            if has_bye:
                self.notes.count("Taken as a game, though a player is called Bye", line)
        elif has_bye:
            raise Rejected("a bye is no game; remove it, or give --skip-invalid")
        else:
            self.derived_games += 1
            self._undated_games += game.ended_at is None

    def _refuse_reused_ids(self) -> None:
        reused = []
        for rows in self.timeline.sharing_an_id():
            first = None
            for entry_id, data in rows:
                if isinstance(game := read_event([b"data", data]), GameEnded):
                    first = first or identity_of(game, ())
                    if identity_of(game, ()) != first:
                        reused.append((entry_id, quoted(game.game_id)))
        for entry_id, game_id in reused:
            self.refuse(
                self.timeline.line_of(entry_id),
                f"game_id: an earlier, different game has the id {game_id} too; give each its "
                "own, or in a table have ids made from the content with --column game_id=",
            )
        self.withdraw([entry_id for entry_id, _ in reused])

    def _add_player_flags(self, row: Row, standing: RatingSet) -> None:
        """An exported standing says these of its player, and `rating.set` cannot."""
        fields = json.loads(row.content) if isinstance(row.content, str) else row.content
        for flag in ("hidden", "banned"):
            if str(fields.get(flag)).lower() in ("true", "yes", "1"):
                event_id = f"{flag}-{standing.event_id[-100:]}"
                event = {"event_id": event_id, "player_id": standing.player_id}
                self.add(Row(row.line, {"type": f"player.{flag}", **event}))


def _read(fields: dict[str, Any]) -> InboundEvent | Unreadable:
    """As the worker would read these fields in a flat entry."""
    flat = []
    for name, value in fields.items():
        flat.append(name.encode())
        flat.append(f"{value}".encode("utf-8", "surrogateescape"))
    is_small = len(b"".join(flat)) <= MAX_ENTRY_BYTES
    return (game_from_flat_fields(flat) if is_small else None) or read_event(flat)


def _identified(event: InboundEvent, fields: dict[str, Any], row: Row) -> InboundEvent:
    """The event as its id takes it."""
    if row.in_id and any(fields.get(name) != value for name, value in row.in_id.items()):
        # Without its result a walkout is no event. Its id then has the result and time as read.
        own = {name: it for name, it in row.in_id.items() if name not in ("result", "ended_at")}
        for in_id in (row.in_id, own):
            if not isinstance(other := _read(without_none(fields | in_id)), Unreadable):
                return other
    return event


def _as_plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", exclude_none=True)


_encode = msgspec.json.Encoder(enc_hook=_as_plain).encode


def _with_cure(error: str) -> str:
    if re.search(r"\\udc[89a-f]|invalid unicode code point", error):
        return f"{error}. The file is not UTF-8: save it so, or give --encoding, such as cp1252"
    if match := _LACKING.match(error):
        if match[1] == "result":
            return (
                f"{error}. In a table, name the column with the whole result with --column "
                "result=HEADING. For a column of names use winner= or loser=, and for a score in "
                "two columns white_score= and black_score="
            )
        error = f"{error}. For all rows that lack it: --set {match[1]}=VALUE"
        if match[1] in ("half_moves", "clock_seconds", "ended_at"):
            return (
                f"{error}. Or start a realm with --ruleset bayesian or --ruleset elo, which need "
                "only results"
            )
    return error.replace("data: not JSON", "not JSON", 1)
