"""An entry taken apart into objects that can be edited, and put together again in its own form."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from rating_schemas import Side, SidePlayer
from rating_worker.wire.entries import OPTION_FIELDS, Fields

_BESIDE_DATA = ("type", "data", *(name.decode() for name in OPTION_FIELDS))


class Part(NamedTuple):
    values: dict[str, Any]
    # The names that we read in such a part.
    known: Collection[str]


class Document:
    """Raises `ValueError` unless the entry is flat, or its `data` is a JSON object."""

    def __init__(self, fields: Fields, known: Collection[str]) -> None:
        texts = [field.decode(errors="surrogateescape") for field in fields]
        # Of two fields with one name, only the last is read, and only that one is here.
        self.has_repeats = False
        self.flat = self._as_object(list(zip(texts[::2], texts[1::2], strict=True)))
        if self.flat.get("data"):
            self.body = self._read(self.flat["data"])
            if not isinstance(self.body, dict):
                raise ValueError("no JSON object")
            self.parts = [Part(self.body, known), Part(self.flat, _BESIDE_DATA)]
        else:
            self.body = self.flat
            self.parts = [Part(self.body, {*known, *_BESIDE_DATA})]
        sides = self.body.get("sides") if "sides" in known else None
        self._sides_were_text = isinstance(sides, str) and isinstance(self._read(sides), list)
        if self._sides_were_text:
            sides = self.body["sides"] = self._read(self.body["sides"])
        # Each side's list of players, of whom some may be bare ids.
        self.teams: list[list[Any]] = []
        for side in _objects_in(sides):
            self.parts.append(Part(side, Side.model_fields))
            if isinstance(players := side.get("players"), list):
                self.teams.append(players)
                self.parts += (Part(each, SidePlayer.model_fields) for each in _objects_in(players))

    def to_fields(self) -> Fields:
        body = dict(self.body)
        if self._sides_were_text and "sides" in body:
            body["sides"] = as_json(body["sides"])
        flat = body if self.body is self.flat else self.flat | {"data": as_json(body)}
        return [text.encode(errors="surrogateescape") for pair in flat.items() for text in pair]

    def _read(self, text: str) -> Any:
        try:
            return json.loads(text, object_pairs_hook=self._as_object)
        except (ValueError, RecursionError):
            return None

    def _as_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        self.has_repeats |= len(found) < len(pairs)
        return found


def as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Half a character stays the escape that it came as.
    return text.encode(errors="backslashreplace").decode()


def _objects_in(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
