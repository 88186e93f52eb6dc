"""Reads a `game.ended` in its usual spelling, several times quicker than the public model does.

It accepts only what `GameEnded` accepts, with the same values, and property tests hold it to that.
It never rejects an entry: it returns None, and the caller falls back on the model.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from operator import itemgetter
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta
from pydantic_core import from_json

from rating_schemas import GameEnded, Side, fields
from rating_schemas.fields import EPOCH, MAX_AMOUNT, MAX_COUNT, MAX_ID_LENGTH, MAX_RATING
from rating_schemas.inbound import GameFields, refuse_ambiguous_ending, refuse_ambiguous_places
from rating_schemas.sides import MAX_PLAYERS, MAX_SIDES
from rating_worker.wire.structs import reading_struct

_Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
# Pairs of a public field type and the msgspec type of its usual values. `_checked` does the rest.
_USUAL: list[tuple[Any, Any]] = [
    (fields.Id, _Id),
    (fields.Text, str | None),
    (fields.GameName, str),
    (fields.Moment, datetime | float),
    (fields.Flag, bool),
    (fields.FlagOrText, bool),
    (fields.Count, Annotated[int, Meta(ge=0, le=MAX_COUNT)]),
    (fields.Place, Annotated[int, Meta(ge=1, le=MAX_COUNT)]),
    (fields.Rating, Annotated[int, Meta(ge=-MAX_RATING, le=MAX_RATING)]),
    (fields.Amount, Annotated[float, Meta(ge=0, lt=MAX_AMOUNT)]),
    (fields.ScoreOrText, Annotated[float, Meta(gt=-MAX_AMOUNT, lt=MAX_AMOUNT)]),
    (fields.ResultWord, Literal["white", "black", "draw", "1-0", "0-1", "1/2-1/2"] | None),
    (fields.TerminationWord, fields.Termination),
    (fields.ModeWord, fields.Mode),
    (fields.KindWord, fields.Kind),
    # Any value is valid for the next two types. options.py reads those fields.
    (fields.TrueOrIgnored, Any),
    (fields.Traceparent, Any),
    (fields.Label, Any),
    (Literal["game.ended"], Literal["game.ended"]),
    (Side.__annotations__["players"], Annotated[list[_Id], Meta(min_length=1)]),
]
# The flat fields that differ from game to game, and those that are read only for a guest.
_OWN = b"game_id white black sides half_moves ended_at white_name black_name".split()
_OF_GUESTS = {b"white_rating", b"white_games", b"black_rating", b"black_games"}
_SHARED = {name.encode() for name in GameEnded.model_fields} - {*_OWN, *_OF_GUESTS, b"traceparent"}
# As ints, which `in` finds much faster than bytes. JSON escapes the other control characters.
_BACKSLASH, _SPACE, _DELETE = b"\\ \x7f"


def _usual(annotation: Any) -> Any:
    """The msgspec type for a field. An unlisted type accepts only null, forcing the slow path."""
    for public, usual in _USUAL:
        if annotation == public:
            return usual
        if get_args(annotation) == (public, type(None)):
            return usual | None
    return None


_Side = reading_struct(Side, _usual, forbid_unknown_fields=True)
_Sides: Any = Annotated[list[_Side], Meta(min_length=2, max_length=MAX_SIDES)]  # type: ignore[valid-type]
_USUAL.append((GameFields.__annotations__["sides"], _Sides | None))
_Game = reading_struct(GameEnded, _usual)
_decode = msgspec.json.Decoder(_Game).decode
_decode_sides = msgspec.json.Decoder(_Sides).decode
_decode_time = msgspec.json.Decoder(datetime).decode


def game_from_json(data: bytes) -> GameEnded | None:
    try:
        game = _decode(data)
        # msgspec skips an unknown field without a close look, and the model's parser may refuse
        # what is in it: bytes that are no text, very deep nesting, or a huge number.
        is_plain = data.isascii() and _BACKSLASH not in data
        if not (is_plain and (len(data) < 400 or _is_shallow(data))):
            from_json(data, cache_strings=False)
        return _checked(game, is_plain and _SPACE not in data and _DELETE not in data)
    except (ValueError, RecursionError):
        return None


def game_from_flat_fields(parts: list[bytes]) -> GameEnded | None:
    """Reads a game from flat fields. Most have few values, so their validation is cached."""
    if (layout := _layout(*parts[::2])) is None:
        return None
    # Absent fields have index -1, and so read this empty value.
    values = [*parts, b""]
    game_id, white, black, sides, moves, end, white_name, black_name = layout.own(values)
    if (game := layout.template(layout.shared(values))) is None:
        return None
    game = game.__copy__()
    try:
        game.game_id = game_id.decode()
        game.white, game.black = white.decode() or None, black.decode() or None
        if not game_id or len(game_id) + len(white) + len(black) > MAX_ID_LENGTH:
            game.game_id = fields.parse_id(game.game_id)
            game.white, game.black = (it and fields.parse_id(it) for it in (game.white, game.black))
        if moves:
            if not (moves.isdigit() and len(moves) < 10):
                return None
            game.half_moves = int(moves)
        if end:
            game.ended_at = _usual_moment(end) or end.decode()
        if sides:
            game.sides = _decode_sides(sides)
        if white_name or black_name:
            game.white_name, game.black_name = white_name.decode(), black_name.decode()
        return _checked(game, False)
    except ValueError:
        return None


class _Layout(NamedTuple):
    """For entries with the same names in the same order: how to get at their values."""

    own: Callable[[list[bytes]], Any]
    shared: Callable[[list[bytes]], Any]
    # Maps the shared values to a cached, partly filled game, or to None if the model must parse.
    template: Callable[[tuple[bytes, ...]], Any]


@lru_cache(32)
def _layout(*names: bytes) -> _Layout | None:
    place = {name: 2 * number + 1 for number, name in enumerate(names)}
    if b"data" in place:
        return None
    shared = sorted(_SHARED.intersection(place))

    @lru_cache(1024)
    def template(values: tuple[bytes, ...]) -> Any:
        try:
            given = {name.decode(): it.decode() for name, it in zip(shared, values, strict=False)}
            game = GameEnded.model_validate(given | {"game_id": "g"})
        except ValueError:
            return None
        return (
            None
            if "guest" in (game.white_kind, game.black_kind) and has_ratings
            else _Game(**dict(game))
        )

    has_ratings = not _OF_GUESTS.isdisjoint(place)
    # Two dummy indexes, since `itemgetter` returns a tuple only for two or more.
    get_shared = itemgetter(*map(place.get, shared), -1, -1)
    return _Layout(itemgetter(*(place.get(name, -1) for name in _OWN)), get_shared, template)


def _checked(game: Any, ids_are_clean: bool) -> GameEnded | None:
    """Does what the model's validators do beyond the types. Raises `ValueError` as they do."""
    if not ids_are_clean and not _is_clean(f"{game.game_id}{game.white}{game.black}"):
        game.game_id = fields.parse_id(game.game_id)
        game.white = game.white and fields.parse_id(game.white)
        game.black = game.black and fields.parse_id(game.black)
    end = game.ended_at
    if end is not None and not (type(end) is datetime and end.tzinfo is UTC and end > EPOCH):
        game.ended_at = fields.parse_moment(end)
    if game.result not in {"white", "black", "draw", None}:
        game.result = fields.parse_result(game.result)
    if game.termination in {"abandoned", "walkout"}:
        refuse_ambiguous_ending(game.termination, game.result)
    if game.white_name is not None or game.black_name is not None:
        game.white_name = fields.parse_text(game.white_name or "")
        game.black_name = fields.parse_text(game.black_name or "")
    if game.game != "chess":
        game.game = fields.parse_game(game.game)
    if game.tournament is not None:
        game.tournament = fields.parse_label(game.tournament)
    if game.sides is not None:
        refuse_ambiguous_places(game.sides, game.termination, game.result)
        ids: list[str] = []
        for side in game.sides:
            ids += side.players
        is_usual = not (game.white or game.black) and game.white_kind == "account"
        if not (is_usual and len(set(ids)) == len(ids) <= MAX_PLAYERS and _is_clean("".join(ids))):
            return None
    checked: GameEnded = game
    return checked


def _is_clean(ids: str) -> bool:
    """Whether the ids have nothing to strip or refuse. The space is the only printable blank."""
    return " " not in ids and ids.isprintable()


def _is_shallow(data: bytes) -> bool:
    return len(data) < 4000 and data.count(b"[") + data.count(b"{") < 100


def _usual_moment(text: bytes) -> datetime | None:
    """Parses RFC 3339 in UTC with at most microseconds, which most servers send. Else None."""
    if text.endswith(b"Z") and len(text) <= 27 and _BACKSLASH not in text:
        return _decode_time(b'"%b"' % text)
    return None
