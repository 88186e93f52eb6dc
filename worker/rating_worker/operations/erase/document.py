"""An entry taken apart into objects that can be edited, and put together again in its own form."""

import json
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from pydantic_core import from_json

from rating_schemas import Side, SidePlayer
from rating_schemas.fields import parse_id
from rating_worker.wire.entries import (
    BACKFILL,
    MAX_ENTRY_BYTES,
    MODELS,
    OPTION_FIELDS,
    Fields,
    is_too_large,
)

_BESIDE_DATA = ("type", "data", *(name.decode() for name in (*OPTION_FIELDS, BACKFILL[0])))
# Each field that holds a player's id -> the field with that player's name, or "" if there is none.
_NAMED_BY = {
    "white": "white_name",
    "black": "black_name",
    "player_id": "name",
    "into": "",
    "refund_of": "",
    "id": "name",
}


class Part(NamedTuple):
    values: dict[str, Any]
    # The field names that the worker reads in this kind of object.
    known: Collection[str]


class Mention(NamedTuple):
    """A place that holds a player's id."""

    player_id: str
    holder: Any
    key: str | int
    name_field: str = ""


class Document:
    """An editable entry. `parts` lists its objects, and is empty if `data` is no JSON object."""

    def __init__(self, fields: Fields) -> None:
        texts = [field.decode(errors="surrogateescape") for field in fields]
        self.flat: dict[str, Any] = dict(zip(texts[::2], texts[1::2], strict=True))
        self.body = self.flat
        # Whether the worker's stricter parser can also read the entry's structure.
        self.is_parsable = not is_too_large(fields)
        if self.flat.get("data"):
            self.body = self._read(self.flat["data"])
        self.parts: list[Part] = []
        self._teams: list[list[Any]] = []
        if not isinstance(self.body, dict):
            self.is_parsable = False
            return
        given = self.flat.get("type") or self.body.get("type") or "game.ended"
        model = MODELS.get(str(given).strip().lower())
        self.is_parsable &= model is not None
        known = model.model_fields if model else ()
        if self.body is self.flat:
            self.parts = [Part(self.body, {*known, *_BESIDE_DATA})]
        else:
            self.parts = [Part(self.body, known), Part(self.flat, _BESIDE_DATA)]
        self._sides_were_text = False
        if "sides" in known:
            self._open_sides()

    def _open_sides(self) -> None:
        sides, was_parsable = self.body.get("sides"), self.is_parsable
        if isinstance(sides, str):
            sides = self._read(sides)
            if isinstance(sides, list) and self.is_parsable:
                self.body["sides"], self._sides_were_text = sides, True
            self.is_parsable = was_parsable and (
                self._sides_were_text or not isinstance(sides, list)
            )
        for side in _objects_in(sides):
            self.parts.append(Part(side, Side.model_fields))
            if isinstance(players := side.get("players"), list):
                self._teams.append(players)
                self.parts += (Part(each, SidePlayer.model_fields) for each in _objects_in(players))

    def players(self) -> Iterator[Mention]:
        places: list[tuple[Any, str | int, str]] = [
            (values, field, _NAMED_BY[field])
            for values, known in self.parts
            for field in values.keys() & _NAMED_BY.keys() & set(known)
        ]
        places += ((team, seat, "") for team in self._teams for seat in range(len(team)))
        for holder, key, name_field in places:
            with suppress(ValueError):
                yield Mention(parse_id(holder[key]), holder, key, name_field)

    def to_fields(self) -> Fields:
        """Encodes the entry again. Of fields with the same name, only the last is kept."""
        body = dict(self.body)
        if self._sides_were_text and "sides" in body:
            body["sides"] = as_json(body["sides"])
        flat = body if self.body is self.flat else self.flat | {"data": as_json(body)}
        return [text.encode(errors="surrogateescape") for pair in flat.items() for text in pair]

    def _read(self, text: str) -> Any:
        try:
            from_json(text.encode(errors="surrogateescape"))
        except ValueError:
            self.is_parsable = False
        # An entry within the size limit can be nested far deeper than Python allows by default.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + MAX_ENTRY_BYTES // 2)
        try:
            # A number stays as it was written.
            return json.loads(text, parse_float=msgspec.Raw, parse_constant=msgspec.Raw)
        except (ValueError, RecursionError):
            return None
        finally:
            sys.setrecursionlimit(limit)


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _objects_in(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
