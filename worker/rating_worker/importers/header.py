"""Finds a CSV file's header: which line it is, its separator, and the field in each column."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from rating_worker.errors import RatingError, SettingError
from rating_worker.ledger.entries import MODELS
from rating_worker.rules.problems import quoted

LINES_SEARCHED = 50
SCORE_COLUMNS = ("white_score", "black_score")
# No part of an event, but they tell apart the games of one pair on one day.
MARKS = ("round", "board", "event", "tournament")

_ALIASES = {
    "ended_at": ("date", "datetime", "timestamp", "played_at"),
    "player_id": ("player", "id"),
    "half_moves": ("plies", "ply_count"),
}


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    cells: list[str]
    # Field -> the index of its column.
    columns: dict[str, int]


def plain(heading: str) -> str:
    """`Game ID`, `game_id` and `gameId` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def fields_of(event_type: str) -> list[str]:
    fields = list(MODELS[event_type].model_fields)
    return [*fields, *SCORE_COLUMNS, *MARKS, "time"] if "white" in fields else fields


def find_header(
    lines: Sequence[str], event_type: str, mapped: dict[str, str], constants: dict[str, str]
) -> Header:
    fields = fields_of(event_type)
    if unknown := sorted(set(mapped) - set(fields)):
        raise SettingError(f"--column: no field {unknown[0]!r}. Use one of {', '.join(fields)}.")
    required = [
        name for name, info in MODELS[event_type].model_fields.items() if info.is_required()
    ]
    needed = ["white", "black"] if "white" in fields else required
    needed = [name for name in needed if name != "event_id" and name not in constants]
    needed += [name for name, heading in mapped.items() if heading and name not in needed]

    candidates = []
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                header = Header(number, separator, cells, _columns(cells, fields, mapped))
                if header.columns and all(name in header.columns for name in needed):
                    _refuse_twins(header)
                    return header
                candidates.append(header)
    if not any(header.cells for header in candidates):
        raise RatingError("The file is empty. Give a CSV file with a header and one game a row.")
    best = max(candidates, key=lambda h: (len(h.columns), sum(map(bool, h.cells)), -h.line))
    missing = [name for name in needed if name not in best.columns] or needed or fields
    raise RatingError(
        f"No column holds {' or '.join(missing)}. Line {best.line} looks like the header, with "
        f"{', '.join(map(quoted, best.cells[:20]))}. Name the column, as in "
        f"--column {missing[0]}=HEADING."
    )


def _columns(cells: list[str], fields: list[str], mapped: dict[str, str]) -> dict[str, int]:
    headings = [plain(cell) for cell in cells]
    taken = {plain(heading) for heading in mapped.values()}
    columns = {}
    for name in fields:
        own = [
            spelling
            for spelling in map(plain, (name, *_ALIASES.get(name, ())))
            if spelling not in taken
        ]
        for spelling in [plain(mapped[name])] if name in mapped else own:
            if spelling and spelling in headings:
                columns[name] = headings.index(spelling)
                break
    return columns


def _refuse_twins(header: Header) -> None:
    headings = [plain(cell) for cell in header.cells]
    for index in header.columns.values():
        if headings.count(headings[index]) > 1:
            raise RatingError(
                f"Line {header.line} has two columns headed {quoted(header.cells[index])}. "
                "Rename or remove one."
            )
