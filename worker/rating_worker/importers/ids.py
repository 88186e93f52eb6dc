"""Ids for rows that have none, and all that goes into them.

That never changes, or else a file that is imported again after an upgrade would count twice. So
an id takes only what the first readers understood of a row, even where today's understand more.
Readers hand that to the spool as `Row.in_id` and `Row.marks`.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from json.encoder import encode_basestring_ascii
from typing import Any

from rating_schemas import InboundEvent
from rating_worker.importers.dates import as_text, order_of, spelled_out, to_rfc3339
from rating_worker.importers.results import Told
from rating_worker.importers.rows import DateOrder, Options
from rating_worker.importers.zones import zoned_rfc3339

_IDENTITIES = {
    "game.corrected": "game_id white black result rated termination mode half_moves clock_seconds "
    "increment_seconds game ended_at white_kind black_kind white_name black_name white_rating "
    "white_games black_rating black_games event_id reason",
    "rating.set": "event_id player_id pool rating games peak wins draws losses deviation "
    "volatility name kind if_absent reason",
    "player.hidden": "event_id player_id hidden",
    "player.renamed": "event_id player_id name",
}

_UTC_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?(UTC|GMT)?([+-]\d\d:?\d\d)?)")
_DIGITS = 24
_MOST_MARKS = 5
_DERIVED = re.compile(rf"[0-9a-f]{{{_DIGITS}}}(?:-\d+)?")


def is_derived(game_id: str) -> bool:
    return bool(_DERIVED.fullmatch(game_id))


def digest_of(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:_DIGITS]


def nth_twin(digest: str, number: int) -> str:
    """Two real games can be alike in everything, so the second is told by being the second."""
    return digest if number == 1 else f"{digest}-{number}"


def digest_in(game_id: str) -> str:
    return game_id.partition("-")[0]


def identity_of(event: InboundEvent, marks: Iterable[str]) -> str:
    """The text that a row's id is the digest of."""
    sides = _sides_of(event) if getattr(event, "sides", None) else None
    if event.type == "game.ended":
        end, game = as_text(event.ended_at) if event.ended_at else None, event.game
        return _of_game(
            marks,
            event.white,
            event.black,
            event.result,
            end,
            None if game == "chess" else game,
            sides,
        )
    content = event.model_dump(mode="json", exclude_defaults=True, exclude={"actor"})
    if names := _IDENTITIES.get(event.type):
        content = {name: content[name] for name in names.split() if name in content}
    content |= {"sides": sides} if sides else {}
    return json.dumps([event.type, content, list(filter(None, marks))], sort_keys=True)


def identity_if(identity: str, score: str, outcome: dict[str, Any], other_score: str) -> str:
    """The identity of the same game, with this outcome and score in place of its own."""
    _, content, marks = json.loads(identity)
    return _of_game([*(marks[:-1] if score else marks), other_score], **(content | outcome))


def identity_with(identity: str, names: Mapping[str, str]) -> str:
    """The identity of the same game, if these of its players were written otherwise."""
    _, content, marks = json.loads(identity)
    content |= {seat: names.get(content[seat], content[seat]) for seat in ("white", "black")}
    if sides := content.get("sides"):
        renamed = [(place, [names.get(it, it) for it in team]) for place, team in sides]
        content["sides"] = standings_of(renamed)
    return _of_game(marks, **content)


def identities_with_fewer_marks(identity: str, score: str) -> Iterator[str]:
    """The identities that the row had before it was given a round, a board or an event."""
    _, content, marks = json.loads(identity)
    marks = marks[:-1] if score else marks
    # A row with more marks than a table can have is a PGN game, and those are its moves.
    for size in range(len(marks) if len(marks) <= _MOST_MARKS else 0):
        for fewer in combinations(marks, size):
            yield _of_game([*fewer, score], **content)


def _of_game(
    marks: Iterable[str],
    white: str | None,
    black: str | None,
    result: str | None,
    ended_at: str | None,
    game: str | None,
    sides: object = None,
) -> str:
    """As `json.dumps` writes it with sorted keys, in a third of the time."""
    teams = f'"sides": {json.dumps(sides)}, ' if sides else ""
    return (
        f'["game.ended", {{"black": {_text(black)}, "ended_at": {_text(ended_at)}, '
        f'"game": {_text(game)}, "result": {_text(result)}, {teams}"white": {_text(white)}}}, '
        f"[{', '.join(map(_text, filter(None, marks)))}]]"
    )


def _text(value: str | None) -> str:
    return "null" if value is None else encode_basestring_ascii(value)


def _sides_of(game: Any) -> list[tuple[int, list[str]]]:
    return standings_of(
        [
            (side.place or 0, [it if isinstance(it, str) else it.id or "" for it in side.players])
            for side in game.sides
        ]
    )


def standings_of(sides: Sequence[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """The same whatever the order of sides and players, and the gaps between places."""
    places = sorted({place for place, _ in sides})
    return sorted([(places.index(place), sorted(players)) for place, players in sides])


def score_text(scores: Sequence[float]) -> str:
    return "{:g}-{:g}".format(*scores)


def of_pgn(
    tags: Mapping[str, str], moves: Sequence[str], has_id: bool, options: Options
) -> tuple[tuple[str, ...], dict[str, Any]]:
    """A PGN game's `marks` and `in_id`."""
    marks = [tags.get(tag, "") for tag in ("event", "round", "board")]
    # A round tells games apart by itself, also when their moves are only entered later.
    marks += [] if "round" in tags else moves
    end = None if has_id else _time_of_pgn(tags, options.date_order)
    return tuple(marks), {"ended_at": end or options.constants.get("ended_at")}


def _time_of_pgn(tags: Mapping[str, str], order: DateOrder | None) -> str | None:
    pairs = ("enddate", "endtime"), ("utcdate", "utctime"), ("date", "endtime"), ("date", "time")
    timed = [(date, tags[time]) for date, time in pairs if _UTC_CLOCK.fullmatch(tags.get(time, ""))]
    for date_tag, clock in [*timed, *((date, "") for date in ("enddate", "utcdate", "date"))]:
        date = tags.get(date_tag, "")
        settled = order_of(date, order)
        with suppress(ValueError):
            return to_rfc3339(f"{date} {clock}", settled)
    return None


class TableIds:
    """What the ids of one table's rows take from them."""

    def __init__(
        self,
        assumed: Collection[str],
        players_are_named: bool,
        options: Options,
        marks: Iterable[str] = (),
    ) -> None:
        """`assumed` are the fields whose column has another heading than the field's own name."""
        self._marks = [name for name in marks if name not in assumed]
        self._assumed, self._options = assumed, options
        # Where --column names the players, ids leave out all that was only assumed.
        self._left_out = assumed if players_are_named else ()

    def marks(self, cells: Mapping[str, str]) -> tuple[str, ...]:
        return *map(str.casefold, filter(None, map(cells.get, self._marks))), cells.get("match", "")

    def written_time(self, date: str, time: str) -> str:
        date = self._options.constants.get("ended_at", "") if "ended_at" in self._left_out else date
        time = "" if "time" in self._left_out or ":" not in time else time
        return f"{date} {time}" if date and ":" not in date else date

    def time(self, written: str, order: DateOrder) -> str | None:
        """The time that an id takes. It ignores --time-zone, if it can be read without that."""
        zoned = zoned_rfc3339(written, order, self._options.time_zone) if written else None
        with suppress(ValueError):
            return to_rfc3339(spelled_out(written, order), order)
        return zoned

    @staticmethod
    def result(told: Told, is_from_score_columns: bool) -> tuple[str | None, str]:
        """The result and the score that an id takes. In one cell, 1-0 is no score."""
        is_score = told.scores and (is_from_score_columns or sum(told.scores) != 1)
        return told.result, score_text(told.scores) if told.scores and is_score else ""

    def without_tags(self, fields: Mapping[str, Any], cells: Mapping[str, str]) -> dict[str, Any]:
        """What an id takes in place of the fields that PGN's tags have given a table's row."""
        names = [it for it in ("game", "white_kind", "black_kind") if it in fields]
        return {it: self._options.constants.get(it) for it in names if it not in cells}

    def of_correction(self, cells: Mapping[str, str]) -> dict[str, Any]:
        names = ("termination", "clock_seconds", "increment_seconds", "white_name", "black_name")
        stated = self._options.constants | {
            n: v for n, v in cells.items() if n not in self._assumed
        }
        return {name: stated.get(name) for name in names}

    def of_other_event(self) -> dict[str, Any]:
        return {name: self._options.constants.get(name) for name in self._left_out}
