"""Ids as callers give them. As in an event, an integer is the same id as its digits."""

from collections.abc import Iterable
from typing import TypeVar

from rating_worker.errors import SettingError
from rating_worker.queries.preview import Lineup

AnyId = TypeVar("AnyId", bound=str | int)
# One player, or those who play together.
Side = str | int | Iterable[str | int]


def text(id_: object) -> str:
    if isinstance(id_, str):
        return id_
    if type(id_) is int:
        return str(id_)
    raise SettingError(f"Give an id as a string or an integer, not as {type(id_).__name__}.")


def listed(ids: Iterable[AnyId]) -> list[AnyId]:
    if isinstance(ids, str | int):
        raise SettingError(f"Give a list of ids, such as [{ids!r}].")
    return list(ids)


def lineup(*sides: Side) -> Lineup:
    return Lineup([_side(side) for side in sides])


def _side(side: Side) -> str | list[str]:
    if isinstance(side, str | bytes) or not isinstance(side, Iterable):
        return text(side)
    return [text(id_) for id_ in side]
