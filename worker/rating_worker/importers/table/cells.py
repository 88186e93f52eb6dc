"""Numbers, flags and ids as a spreadsheet writes them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rating_schemas.inbound import FRACTIONS
from rating_worker.rules.problems import quoted
from rating_worker.wire.csv_guard import unguarded

# Field -> its cell, for those that are not empty.
Cells = dict[str, str]
# A row's line, its cells, and what is wrong with it.
Record = tuple[int, Cells, str]

_NUMBER_FIELD = re.compile(r".*(seconds|moves|rating|games|peak|wins|draws|losses)")
_ID_FIELD = re.compile(r"game_id|event_id|player_id|white|black|player|side \d+ player \d+")
_FLAGS = {"y": "yes", "n": "no", "t": "true", "f": "false", "rated": "true", "casual": "false"}


class Typing:
    def __init__(self, fields: Iterable[str], event_type: str) -> None:
        self._event_type = event_type
        self._kinds = [(name, kind) for name in fields if (kind := _kind_of(name)) != "text"]
        self._own_id = "game_id" if event_type == "game.ended" else "event_id"

    def typed(self, cells: Cells) -> Cells:
        if "type" in cells:
            self._check_type(cells)
        # An export always has ids. Elsewhere an apostrophe is the text's own, and part of a derived
        # id.
        if self._own_id in cells:
            for name, value in cells.items():
                if value[0] == "'":
                    cells[name] = unguarded(value)
        for name, kind in self._kinds:
            if (text := cells.get(name)) is None:
                continue
            if kind == "number":
                cells[name] = number(name, text)
            elif kind == "flag":
                cells[name] = _FLAGS.get(text.lower(), text)
            elif "E+" in text and re.fullmatch(r"\d[.,]\d+E\+\d+", text):
                raise ValueError(
                    f"{name}: a spreadsheet rounded it to {text}; format the column as text"
                )
        return cells

    def _check_type(self, cells: Cells) -> None:
        if "." in (stated := cells["type"]):
            if stated.lower() != self._event_type:
                raise ValueError(
                    f"type: got {quoted(stated)}; import each type with its own --type"
                )
            del cells["type"]
        elif self._event_type not in ("game.ended", "game.corrected"):
            del cells["type"]


def _kind_of(name: str) -> str:
    if name in FRACTIONS or _NUMBER_FIELD.fullmatch(name):
        return "number"
    if name in ("rated", "neutral", "left", "if_absent", "hidden"):
        return "flag"
    return "id" if _ID_FIELD.fullmatch(name) else "text"


@lru_cache(4096)
def number(name: str, value: str) -> str:
    if name not in FRACTIONS and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", value):
        raise ValueError(
            f"{name}: {value} could be thousands or a fraction; write it without a separator"
        )
    return re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", value).replace(",", ".").replace("\u2212", "-")


@lru_cache(1024)
def score(name: str, value: str) -> float:
    text = number(name, value).replace("1/2", "½").replace("½", ".5")
    if not re.fullmatch(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d\d?)?", text):
        raise ValueError(f"{name}: got {quoted(value)}; write a number, or give a result column")
    return float(text)


def is_true(value: str) -> bool:
    return value.lower() in ("true", "1", "1.0", "yes", "y", "x")
