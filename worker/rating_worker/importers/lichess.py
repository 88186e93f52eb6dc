"""A game of Lichess's JSON export. It is read as its PGN is, so one repeats the other."""

import re
from typing import Any

import msgspec

from rating_worker.importers.endings import termination_of
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Row, without_none

# As Lichess words each status in PGN.
_TERMINATIONS = {
    **dict.fromkeys(["mate", "resign", "stalemate", "draw", "variantEnd"], "Normal"),
    **dict.fromkeys(["timeout", "outoftime"], "Time forfeit"),
    **dict.fromkeys(["aborted", "noStart"], "Abandoned"),
    "cheat": "Rules infraction",
}


class _User(msgspec.Struct):
    id: str | None = None
    name: str | None = None
    title: str | None = None


class _Player(msgspec.Struct, rename="camel"):
    user: _User = msgspec.field(default_factory=_User)
    user_id: str | None = None
    ai_level: int | None = None


class _Players(msgspec.Struct):
    white: _Player
    black: _Player


class _Clock(msgspec.Struct):
    initial: float = 0
    increment: float = 0


class _Game(msgspec.Struct, rename="camel"):
    id: str
    status: str
    players: _Players
    rated: bool | None = None
    variant: str = ""
    winner: str | None = None
    moves: str | None = None
    turns: int | None = None
    clock: _Clock | None = None
    created_at: float | str | None = None
    last_move_at: float | str | None = None


def is_lichess_game(line: dict[str, Any]) -> bool:
    return "game_id" not in line and "id" in line and isinstance(line.get("players"), dict)


def game_of_variant(variant: str) -> str | None:
    name = re.sub("[^a-z0-9]", "", variant.lower())[:32]
    return None if name in ("", "standard", "fromposition", "normal") else name


def lichess_row(
    number: int, line: dict[str, Any], constants: dict[str, str], notes: Notes
) -> Row | None:
    try:
        game = msgspec.convert(line, _Game, strict=False)
    except msgspec.ValidationError as error:
        return Row(number, error=f"not a game as Lichess exports it ({error}); export it again")
    if game.status in ("created", "started"):
        notes.leave_out("with no result yet", number)
        return None
    words = _TERMINATIONS.get(game.status, game.status)
    termination = termination_of(words, (), bool(game.winner), True, notes, number)
    clock = game.clock or _Clock()
    fields = {
        "game_id": game.id,
        **_seat("white", game.players.white),
        **_seat("black", game.players.black),
        "result": game.winner or (None if termination == "abandoned" else "draw"),
        "rated": game.rated,
        "termination": termination,
        "half_moves": game.turns if game.moves is None else len(game.moves.split()),
        "clock_seconds": clock.initial,
        "increment_seconds": clock.increment,
        "game": game_of_variant(game.variant),
        "ended_at": game.last_move_at or game.created_at,
    }
    return Row(number, {"rated": True, **constants, **without_none(fields)})


def _seat(seat: str, player: _Player) -> dict[str, str | None]:
    if player.ai_level is not None:
        return {seat: f"lichess AI level {player.ai_level}", f"{seat}_kind": "computer"}
    # The name is the id with its capitals, and is all that PGN has.
    if name := player.user.name or player.user.id or player.user_id:
        return {seat: name, f"{seat}_kind": "computer" if player.user.title == "BOT" else None}
    return {seat: "Anonymous", f"{seat}_kind": "guest"}
