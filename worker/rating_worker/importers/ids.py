"""Ids for rows that have none, and all that goes into them.

That never changes, or else a file that is imported again after an upgrade would count twice. So
an id takes only what the first readers understood of a row, even where today's understand more.
Readers hand that to the spool as `Row.in_id` and `Row.marks`.
"""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from rating_schemas import InboundEvent
from rating_worker.errors import Rejected
from rating_worker.importers.dates import order_of, to_rfc3339
from rating_worker.importers.results import Told
from rating_worker.importers.rows import DateOrder, Options
from rating_worker.importers.zones import zoned_rfc3339
from rating_worker.rules.problems import quoted
from rating_worker.store.state.scratch import temporary_database

GAME_IDENTITY = ("white", "black", "result", "ended_at", "game")
_IDENTITIES = {
    "game.ended": " ".join(GAME_IDENTITY),
    "game.corrected": "game_id white black result rated termination mode half_moves clock_seconds "
    "increment_seconds game ended_at white_kind black_kind white_name black_name white_rating "
    "white_games black_rating black_games event_id reason",
    "rating.set": "event_id player_id pool rating games peak wins draws losses deviation "
    "volatility name kind if_absent reason",
    "player.hidden": "event_id player_id hidden",
}

_UTC_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?(UTC|GMT)?([+-]\d\d:?\d\d)?)")


class Ids:
    def __init__(self) -> None:
        self.undated_games = 0
        self._database = temporary_database(
            """
            CREATE TABLE derived (digest TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID;
            CREATE TABLE given (id TEXT PRIMARY KEY, content TEXT) WITHOUT ROWID;
            """
        )

    def __del__(self) -> None:
        self._database.close()

    def derive(self, event: InboundEvent, marks: tuple[str, ...]) -> str:
        content = _identity(event)
        self.undated_games += event.type == "game.ended" and content["ended_at"] is None
        text = json.dumps([event.type, content, list(filter(None, marks))], sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()[:24]
        # Two real games can be alike in everything, so the second is told by being the second.
        (times,) = self._database.execute(
            "INSERT INTO derived VALUES (?, 1) "
            "ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times",
            [digest],
        ).fetchone()
        return digest if times == 1 else f"{digest}-{times}"

    def refuse_reuse(self, game_id: str, game: InboundEvent) -> None:
        content = json.dumps(_identity(game))
        (first,) = self._database.execute(
            "INSERT INTO given VALUES (?, ?) ON CONFLICT DO UPDATE SET id = id RETURNING content",
            [game_id, content],
        ).fetchone()
        if first != content:
            raise Rejected(
                f"game_id: an earlier, different game has the id {quoted(game_id)} too; give "
                "each its own, or in CSV have ids made from the content with --column game_id="
            )


def _identity(event: InboundEvent) -> dict[str, Any]:
    given = event.model_dump(mode="json", exclude_defaults=True)
    if event.type not in _IDENTITIES:
        return given
    names = _IDENTITIES[event.type].split()
    content = {n: given.get(n) for n in names if n in given or event.type == "game.ended"}
    if sides := given.get("sides"):
        content["sides"] = _standings_of(sides)
    return content


def _standings_of(sides: list[dict[str, Any]]) -> list[tuple[int, list[str]]]:
    """The same whatever the order of sides and players, and the gaps between places."""
    places = sorted({side.get("place") or 0 for side in sides})
    return sorted(
        (
            places.index(side.get("place") or 0),
            sorted(p if isinstance(p, str) else p.get("id") or "" for p in side["players"]),
        )
        for side in sides
    )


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

    def __init__(self, assumed: Collection[str], players_are_named: bool, options: Options) -> None:
        """`assumed` are the fields whose column has another heading than the field's own name."""
        self._assumed, self._options = assumed, options
        # Where --column names the players, ids leave out all that was only assumed.
        self._left_out = assumed if players_are_named else ()

    def marks(self, cells: Mapping[str, str], names: Sequence[str], score: str) -> tuple[str, ...]:
        own = (cells.get(name, "").casefold() for name in names if name not in self._assumed)
        return *own, cells.get("match", ""), score

    def written_time(self, date: str, time: str) -> str:
        date = self._options.constants.get("ended_at", "") if "ended_at" in self._left_out else date
        time = "" if "time" in self._left_out or ":" not in time else time
        return f"{date} {time}" if date and ":" not in date else date

    def time(self, written: str, order: DateOrder) -> str | None:
        """Without --time-zone, wherever it can be read without that."""
        zoned = zoned_rfc3339(written, order, self._options.time_zone) if written else None
        with suppress(ValueError):
            return to_rfc3339(written, order)
        return zoned

    @staticmethod
    def result(told: Told, is_from_score_columns: bool) -> tuple[str | None, str]:
        """And the score as a mark. In one cell, 1-0 is a result and no score."""
        is_score = told.scores and (is_from_score_columns or sum(told.scores) != 1)
        return told.result, "{:g}-{:g}".format(*told.scores) if told.scores and is_score else ""

    def of_correction(self, cells: Mapping[str, str]) -> dict[str, Any]:
        names = ("termination", "clock_seconds", "increment_seconds", "white_name", "black_name")
        stated = self._options.constants | {
            n: v for n, v in cells.items() if n not in self._assumed
        }
        return {name: stated.get(name) for name in names}

    def of_other_event(self) -> dict[str, Any]:
        return {name: self._options.constants.get(name) for name in self._left_out}
