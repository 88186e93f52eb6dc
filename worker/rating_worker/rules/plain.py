"""A short cut for the entry that a busy site sends all day: a game between accounts, as typed JSON.

It accepts only what `GameEnded` accepts, with the same values and by the same field parsers, and a
property test holds it to that. It rejects nothing: whatever it does not take goes to the model.
"""

from typing import Annotated, Any, ClassVar, Literal

import msgspec

from rating_schemas.fields import (
    MAX_AMOUNT,
    MAX_COUNT,
    Mode,
    Termination,
    parse_game,
    parse_id,
    parse_moment,
    parse_result,
    parse_text,
)
from rating_schemas.inbound import Game, refuse_ambiguous_ending

_Amount = Annotated[float, msgspec.Meta(ge=0, lt=MAX_AMOUNT)]


class PlainGame(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    game_id: str
    white: str
    black: str
    result: Any
    rated: bool
    termination: Termination = "normal"
    half_moves: Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)] | None = None
    clock_seconds: _Amount | None = None
    increment_seconds: _Amount = 0
    ended_at: Any = None
    type: Literal["game.ended"] = "game.ended"
    mode: Mode = "online"
    game: str = "chess"
    white_kind: Literal["account"] = "account"
    black_kind: Literal["account"] = "account"
    white_name: str | None = None
    black_name: str | None = None

    # Only guests have these.
    white_rating: ClassVar[None] = None
    white_games: ClassVar[None] = None
    black_rating: ClassVar[None] = None
    black_games: ClassVar[None] = None

    def __post_init__(self) -> None:
        self.game_id = parse_id(self.game_id)
        self.white = parse_id(self.white)
        self.black = parse_id(self.black)
        self.result = parse_result(self.result)
        if self.ended_at is not None:
            self.ended_at = parse_moment(self.ended_at)
        if self.game != "chess":
            self.game = parse_game(self.game)
        if self.white_name is not None:
            self.white_name = parse_text(self.white_name)
        if self.black_name is not None:
            self.black_name = parse_text(self.black_name)
        if self.termination in ("abandoned", "walkout"):
            refuse_ambiguous_ending(self.termination, self.result)


AnyGame = Game | PlainGame
decode_plain_game = msgspec.json.Decoder(PlainGame).decode
