"""A short cut for the entry that a busy site sends all day: a game between accounts, as typed JSON.

It accepts only what `GameEnded` accepts, with the same values, and property tests hold it to that.
It rejects nothing: whatever it does not take goes to the model.
"""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from pydantic_core import from_json

from rating_schemas.fields import (
    EPOCH,
    MAX_AMOUNT,
    MAX_COUNT,
    MAX_ID_LENGTH,
    Kind,
    Mode,
    Termination,
    parse_game,
    parse_id,
    parse_moment,
    parse_result,
    parse_text,
)
from rating_schemas.inbound import refuse_ambiguous_ending
from rating_schemas.sides import MAX_PLAYERS, MAX_SIDES
from rating_worker.rules.contest import Contest, contest_of
from rating_worker.rules.match import Match
from rating_worker.rules.seats import duel

# As numbers, which `in` finds many times quicker. JSON escapes the other control characters.
_BACKSLASH, _SPACE, _DELETE = b"\\ \x7f"
_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
_Amount = Annotated[float, msgspec.Meta(ge=0, lt=MAX_AMOUNT)]
if TYPE_CHECKING:
    _Result = Any
    _Moment = Any
else:  # as sent; `match_from_typed_json` narrows them
    _Result = Literal["white", "black", "draw", "1-0", "0-1", "1/2-1/2"]
    _Moment = datetime | float | None


class _TypedJsonSide(msgspec.Struct, forbid_unknown_fields=True, order=True, gc=False):
    place: Annotated[int, msgspec.Meta(ge=1, le=MAX_COUNT)]
    players: Annotated[list[_Id], msgspec.Meta(min_length=1)]


class _TypedJsonGame(msgspec.Struct, gc=False):
    game_id: _Id
    rated: bool
    white: _Id = ""
    black: _Id = ""
    result: _Result = None
    sides: list[_TypedJsonSide] | None = None
    termination: Termination = "normal"
    half_moves: Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)] | None = None
    clock_seconds: _Amount | None = None
    increment_seconds: _Amount = 0
    ended_at: _Moment = None
    type: Literal["game.ended"] = "game.ended"
    mode: Mode = "online"
    game: str = "chess"
    white_kind: Literal["account"] = "account"
    black_kind: Literal["account"] = "account"
    white_name: str | None = None
    black_name: str | None = None
    white_score: _Amount | None = None
    black_score: _Amount | None = None
    neutral: bool = False


_decode = msgspec.json.Decoder(_TypedJsonGame).decode
_decode_sides = msgspec.json.Decoder(list[_TypedJsonSide]).decode
_decode_time = msgspec.json.Decoder(datetime).decode


def match_from_typed_json(data: bytes) -> Match | None:
    try:
        game = _decode(data)
        # msgspec skips an unknown field without a close look, and the model's parser may refuse
        # what is in it: bytes that are no text, very deep nesting, or a huge number.
        is_plain = data.isascii() and _BACKSLASH not in data
        if not (is_plain and (len(data) < 400 or _is_shallow(data))):
            from_json(data, cache_strings=False)
        game_id, white, black = game.game_id, game.white, game.black
        if not is_plain or _SPACE in data or _DELETE in data:
            ids = f"{game_id}{white}{black}"
            # Most ids have nothing to strip or refuse. The space is the only printable blank.
            if " " in ids or not ids.isprintable():
                game_id, white, black = parse_id(game_id), parse_id(white), parse_id(black)
        end, result = game.ended_at, game.result
        if end is not None and not (type(end) is datetime and end.tzinfo is UTC and end > EPOCH):
            end = parse_moment(end)
        if result not in {"white", "black", "draw", None}:
            result = parse_result(result)
        if game.termination in {"abandoned", "walkout"}:
            refuse_ambiguous_ending(game.termination, result)
        names: tuple[str | None, ...] = ()
        if game.white_name or game.black_name:
            names = parse_text(game.white_name or ""), parse_text(game.black_name or "")
        played = game.game if game.game == "chess" else parse_game(game.game)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    players: tuple[str, ...] = white, black
    if game.sides is None:
        if not (white and black and result) or white == black:
            return None
        contest = duel(result, game.termination == "walkout")
    elif white or black or result or game.termination == "abandoned":
        return None
    elif seated := _seated(game.sides):
        contest, players = seated
    else:
        return None
    match = Match(
        game_id,
        contest,
        players,
        players,
        game.rated,
        game.termination,
        game.mode,
        game.half_moves,
        game.clock_seconds,
        game.increment_seconds,
        played,
        end,
    )
    if game.sides is None:
        if names and any(names):
            match.names = names
        if game.white_score is not None or game.black_score is not None:
            match.tally = game.white_score, game.black_score
        if game.neutral:
            match.neutral = True
    return match


def _is_shallow(data: bytes) -> bool:
    return len(data) < 4000 and data.count(b"[") + data.count(b"{") < 100


def usual_moment(text: bytes) -> datetime | None:
    """For RFC 3339 in UTC with at most microseconds, which most servers send."""
    if text.endswith(b"Z") and len(text) <= 27 and text >= b"1971" and _BACKSLASH not in text:
        try:
            return _decode_time(b'"%b"' % text)
        except msgspec.DecodeError:
            return None
    return None


def seated_from_json(sides: bytes) -> tuple[Contest, tuple[str, ...]] | None:
    try:
        return _seated(_decode_sides(sides))
    except msgspec.DecodeError:
        return None


def _seated(sides: list[_TypedJsonSide]) -> tuple[Contest, tuple[str, ...]] | None:
    players: list[str] = []
    shape = []
    for side in sides:
        side.players.sort()
    for side in sorted(sides):
        players += side.players
        shape.append((len(side.players), side.place))
    ids = "".join(players)
    in_limits = 2 <= len(sides) <= MAX_SIDES and len(players) <= MAX_PLAYERS
    if not in_limits or " " in ids or not ids.isprintable() or len(set(players)) < len(players):
        return None
    return _between_accounts(*shape), tuple(players)


@lru_cache(256)
def _between_accounts(*shape: tuple[int, int]) -> Contest:
    sizes, places = zip(*shape, strict=True)
    account: tuple[Kind] = ("account",)
    return contest_of(account * sum(sizes), (False,) * sum(sizes), sizes, places)
