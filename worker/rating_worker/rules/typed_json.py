"""A short cut for the entry that a busy site sends all day: a game between accounts, as typed JSON.

It accepts only what `GameEnded` accepts, with the same values, and property tests hold it to that.
It rejects nothing: whatever it does not take goes to the model.
"""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from rating_schemas.fields import (
    EPOCH,
    MAX_AMOUNT,
    MAX_COUNT,
    MAX_ID_LENGTH,
    Mode,
    Termination,
    parse_game,
    parse_id,
    parse_moment,
    parse_result,
    parse_text,
)
from rating_schemas.inbound import refuse_ambiguous_ending
from rating_worker.rules.match import Match
from rating_worker.rules.seats import duel

_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
_Amount = Annotated[float, msgspec.Meta(ge=0, lt=MAX_AMOUNT)]
if TYPE_CHECKING:
    _Result = Any
    _Moment = Any
else:  # as sent; `__post_init__` narrows them
    _Result = Literal["white", "black", "draw", "1-0", "0-1", "1/2-1/2"]
    _Moment = datetime | float | None


class _TypedJsonGame(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    game_id: _Id
    white: _Id
    black: _Id
    result: _Result
    rated: bool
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
    # Wishes, which are read elsewhere.
    answer: bool | None = None
    traceparent: str | None = None

    def __post_init__(self) -> None:
        ids = f"{self.game_id}{self.white}{self.black}"
        # Most ids have nothing to strip or refuse. The space is the only printable blank.
        if " " in ids or not ids.isprintable():
            self.game_id = parse_id(self.game_id)
            self.white = parse_id(self.white)
            self.black = parse_id(self.black)
        if self.result not in {"white", "black", "draw"}:
            self.result = parse_result(self.result)
        end = self.ended_at
        if end is not None and not (type(end) is datetime and end.tzinfo is UTC and end > EPOCH):
            self.ended_at = parse_moment(end)
        if self.game != "chess":
            self.game = parse_game(self.game)
        if self.white_name is not None:
            self.white_name = parse_text(self.white_name)
        if self.black_name is not None:
            self.black_name = parse_text(self.black_name)
        if self.termination in {"abandoned", "walkout"}:
            refuse_ambiguous_ending(self.termination, self.result)


_decode = msgspec.json.Decoder(_TypedJsonGame).decode


def match_from_typed_json(data: bytes) -> Match | None:
    try:
        game = _decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    if game.white == game.black:
        return None
    players = game.white, game.black
    return Match(
        game.game_id,
        duel(game.result, game.termination == "walkout"),
        players,
        players,
        game.rated,
        game.termination,
        game.mode,
        game.half_moves,
        game.clock_seconds,
        game.increment_seconds,
        game.game,
        game.ended_at,
        (game.white_name, game.black_name) if game.white_name or game.black_name else (),
    )
