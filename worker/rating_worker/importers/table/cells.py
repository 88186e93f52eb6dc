"""Numbers, flags and ids as a spreadsheet writes them."""

import re
from functools import cache, lru_cache

from rating_schemas.inbound import FRACTIONS
from rating_worker.rules.problems import quoted
from rating_worker.wire.csv_guard import unguarded

# Field -> its cell, for those that are not empty.
Cells = dict[str, str]

_NUMBER_FIELD = re.compile(r".*(seconds|moves|rating|games|peak|wins|draws|losses)")
_ID_FIELD = re.compile(r"game_id|event_id|player_id|white|black|player|side \d+ player \d+")
_FLAGS = {"y": "yes", "n": "no", "t": "true", "f": "false", "rated": "true", "casual": "false"}


def typed_cells(cells: Cells, event_type: str) -> Cells:
    if "." in (stated := cells.get("type", "")):
        if stated.lower() != event_type:
            raise ValueError(f"type: got {quoted(stated)}; import each type with its own --type")
        del cells["type"]
    elif event_type not in ("game.ended", "game.corrected"):
        cells.pop("type", None)
    # An export always has ids. Elsewhere an apostrophe is the text's own, and part of a derived id.
    exported = ("game_id" if event_type == "game.ended" else "event_id") in cells
    for name, value in cells.items():
        kind = _kind_of(name)
        if kind == "number":
            cells[name] = number(name, value)
        elif kind == "flag":
            cells[name] = _FLAGS.get(value.lower(), value)
        elif kind == "id" and re.fullmatch(r"\d[.,]\d+E\+\d+", value):
            raise ValueError(
                f"{name}: a spreadsheet rounded it to {value}; format the column as text"
            )
        elif exported:
            cells[name] = unguarded(value)
    return cells


@cache
def _kind_of(name: str) -> str:
    if name in FRACTIONS or _NUMBER_FIELD.fullmatch(name):
        return "number"
    if name in ("rated", "neutral", "left", "if_absent", "hidden"):
        return "flag"
    return "id" if _ID_FIELD.fullmatch(name) else "text"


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
