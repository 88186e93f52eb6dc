"""The players of a game between teams, or between more than two."""

import reprlib
from collections.abc import Callable
from typing import Any, Self, TypeVar

from pydantic import (
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import from_json

from rating_schemas.base import Inbound
from rating_schemas.fields import Count, Flag, Id, KindWord, Place, Rating, Text, parse_id

MAX_SIDES = 100
MAX_PLAYERS = 200

_Read = TypeVar("_Read")


class SidePlayer(Inbound):
    """A player about whom there is more to say than the id."""

    id: Id | None = None
    """Required of an account."""
    name: Text = None
    kind: KindWord = "account"
    rating: Rating | None = None
    """A guest's rating so far in this visit. Ignored for other players, as is the next."""
    games: Count | None = None
    left: Flag = False
    """Walked out: a loss to every other side, and the ruleset's penalty."""

    @field_validator("rating", "games", mode="wrap")
    @classmethod
    def _only_for_guests(
        cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        return check(value) if info.data.get("kind") == "guest" else None

    @model_validator(mode="after")
    def _name_accounts(self) -> Self:
        if self.id is None and self.kind == "account":
            raise ValueError("id: required; send the player's id, or kind guest or computer")
        return self


class Side(Inbound):
    """One player, or a team."""

    players: list[Id | SidePlayer] = Field(min_length=1, max_length=MAX_PLAYERS)
    place: Place | None = None
    """Lower is better, and equal places tie. Required of a game that would be rated or casual."""

    @field_validator("players", mode="before")
    @classmethod
    def _name_the_player(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple) or not 0 < len(value) <= MAX_PLAYERS:
            raise ValueError(f"send a list of 1 to {MAX_PLAYERS} players")
        return [_read(f"player {n}", _player, each) for n, each in enumerate(value, 1)]


def parse_sides(value: object) -> list[Side]:
    """From a list, or its JSON text. An error names the side and the player."""
    if isinstance(value, str):
        try:
            value = from_json(value.encode(errors="surrogateescape"))
        except ValueError as error:
            raise ValueError(f"not JSON ({error}); send a list of sides") from None
    if not isinstance(value, list | tuple):
        raise ValueError('send a list of sides, each like {"players": ["ana"], "place": 1}')
    if not 2 <= len(value) <= MAX_SIDES:
        raise ValueError(f"got {len(value)} of them; send 2 to {MAX_SIDES} sides")
    sides = [_read(f"side {n}", _side, each) for n, each in enumerate(value, 1)]
    if (players := sum(len(side.players) for side in sides)) > MAX_PLAYERS:
        raise ValueError(f"got {players} players; send at most {MAX_PLAYERS}")
    first_seen: dict[str, str] = {}
    for number, side in enumerate(sides, 1):
        for seat, player in enumerate(side.players, 1):
            player_id = player if isinstance(player, str) else player.id
            where = f"side {number}, player {seat}"
            if player_id and (first := first_seen.setdefault(player_id, where)) != where:
                raise ValueError(
                    f"{where}: {reprlib.repr(player_id)} is also {first}; send each player once"
                )
    return sides


def _side(value: object) -> Side:
    if not isinstance(value, dict | Side):
        raise ValueError("send an object with players and place")
    return Side.model_validate(value)


def _player(value: object) -> str | SidePlayer:
    is_object = isinstance(value, dict | SidePlayer)
    return SidePlayer.model_validate(value) if is_object else parse_id(value)


def _read(name: str, parse: Callable[[object], _Read], value: object) -> _Read:
    try:
        return parse(value)
    except ValidationError as error:
        first = error.errors()[0]
        field, advice = "".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            problem = f"{name}: {field}: required, but missing"
        elif advice.startswith("player "):
            problem = f"{name}, {advice}"
        elif field:
            problem = f"{name}: {field}: got {reprlib.repr(first['input'])}; {advice}"
        else:
            problem = f"{name}: {advice}"
    except ValueError as error:
        problem = f"{name}: got {reprlib.repr(value)}; {error}"
    raise ValueError(problem)
