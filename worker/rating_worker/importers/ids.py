"""Ids for rows that have none.

What goes into an id never changes, or else a file that is imported again after an upgrade would
count twice. So the fields are listed here, and not taken from the events. A reader that learns to
read one of them better says in `Row.in_id` what the id goes on taking.
"""

import hashlib
import json
from typing import Any

from rating_schemas import InboundEvent
from rating_worker.errors import Rejected
from rating_worker.rules.problems import quoted
from rating_worker.store.scratch import temporary_database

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
