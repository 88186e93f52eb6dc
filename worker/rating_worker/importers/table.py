"""CSV, as spreadsheets and people write it."""

import csv
import json
import re
import tempfile
from collections.abc import Iterator
from itertools import chain, islice

from rating_worker.importers.dates import DayAndMonth, to_rfc3339
from rating_worker.importers.header import LINES_SEARCHED, MARKS, SCORE_COLUMNS, Header, find_header
from rating_worker.importers.rows import DateOrder, Options, Row, note_once
from rating_worker.rules.problems import quoted

_NUMBER_FIELD = re.compile(r".*(seconds|moves|rating|games|peak|wins|draws|losses|deviation|score)")
_ID_FIELDS = ("game_id", "event_id", "player_id", "white", "black")
_RESULT = re.compile(r"(1|0|½|1/2|0?[.,]5) ?[-:\u2010-\u2015\u2212] ?(1|0|½|1/2|0?[.,]5)")
_SHORT_TIME = re.compile(r"(\d\d?)(?:[.h](\d\d)|(?= ?[ap]m))( ?[ap]m)?", re.IGNORECASE)
_SHORT_FLAGS = {
    "y": "yes",
    "n": "no",
    "t": "true",
    "f": "false",
    "rated": "true",
    "casual": "false",
}


def read_csv(lines: Iterator[str], options: Options, notes: list[str]) -> Iterator[Row]:
    event_type = options.event_type or "game.ended"
    top = list(islice(lines, LINES_SEARCHED))
    header = find_header(top, event_type, options.columns, options.constants)
    defaults = {"type": event_type, **options.constants}
    if "white" in header.columns and "rated" not in {*header.columns, *defaults}:
        defaults["rated"] = "true"
        notes.append(
            "There is no rated column, so the games are rated. Else give --set rated=false."
        )
    used = set(header.columns.values())
    if unused := [cell for index, cell in enumerate(header.cells) if cell and index not in used]:
        notes.append(f"Columns not used: {', '.join(map(quoted, unused[:20]))}.")

    # The last row may be the one that settles the order of day and month, so read all rows first.
    dates = DayAndMonth()
    dates.see(options.constants.get("ended_at", ""), header.line)
    with tempfile.TemporaryFile("w+") as spool:
        for line, cells, error in _records(chain(top[header.line :], lines), header):
            _drop_namesakes(cells, options, notes)
            dates.see(cells.get("ended_at", ""), line)
            spool.write(json.dumps([line, cells, error]) + "\n")
        order = options.date_order or dates.settle()
        spool.seek(0)
        for line, cells, error in map(json.loads, spool):
            try:
                yield Row(line, error=error) if error else _row(line, cells, defaults, order)
            except ValueError as problem:
                yield Row(line, error=str(problem))


def _records(lines: Iterator[str], header: Header) -> Iterator[tuple[int, dict[str, str], str]]:
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    headings = [cell.strip() for cell in header.cells]
    while True:
        line, error = header.line + reader.line_num + 1, ""
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as problem:
            yield line, {}, f"not CSV ({problem}); look for a quote that is never closed"
            continue
        if not any(cells) or cells == headings:
            continue
        if any(cells[len(headings) :]):
            error = f"more cells than headings; quote any value with {header.separator!r} in it"
        elif any(
            cell.count(header.separator) >= len(headings) - 1 for cell in cells if "\n" in cell
        ):
            error = "a quoted cell swallows the rows after it; close its quote"
        columns = header.columns.items()
        yield line, {name: cells[i] for name, i in columns if i < len(cells) and cells[i]}, error


def _drop_namesakes(cells: dict[str, str], options: Options, notes: list[str]) -> None:
    """Columns headed like a field that, in a club's file, more often mean something else."""
    if match := _SHORT_TIME.fullmatch(cells.get("time", "")):
        cells["time"] = f"{match[1]}:{match[2] or '00'}{match[3] or ''}"
    for name, is_namesake, holds in (
        ("game", cells.get("game", "").isdecimal() and "game" not in options.columns, "numbers"),
        ("type", "." not in cells.get("type", "."), "no type of event"),
        ("time", ":" not in cells.get("time", ":"), "no time of day"),
    ):
        if is_namesake:
            del cells[name]
            note_once(notes, f"The column {name!r} is not used where it holds {holds}.")


def _row(line: int, cells: dict[str, str], defaults: dict[str, str], order: DateOrder) -> Row:
    if cells.get("type", defaults["type"]).lower() != defaults["type"]:
        raise ValueError(f"type: got {quoted(cells['type'])}; import each type with its own --type")
    cells.pop("type", None)
    for name, value in cells.items():
        if _NUMBER_FIELD.fullmatch(name) or name == "volatility":
            cells[name] = _number(name, value)
        elif name in _ID_FIELDS and re.fullmatch(r"\d[.,]\d+E\+\d+", value):
            raise ValueError(
                f"{name}: a spreadsheet rounded it to {value}; format the column as text"
            )
    if "rated" in cells:
        cells["rated"] = _SHORT_FLAGS.get(cells["rated"].lower(), cells["rated"])
    if match := _RESULT.fullmatch(cells.get("result", "")):
        cells["result"] = "-".join(part if part in ("0", "1") else "1/2" for part in match.groups())
    marks = [cells.pop(name, "").casefold() for name in MARKS]
    scores = [cells.pop(name, "") for name in SCORE_COLUMNS]
    if any(scores) and "result" not in cells:
        white, black = (
            _score(name, value) for name, value in zip(SCORE_COLUMNS, scores, strict=True)
        )
        cells["result"] = "white" if white > black else "black" if black > white else "draw"
        marks.append(f"{white:g}-{black:g}")
    fields, time = defaults | cells, cells.get("time", "")
    fields.pop("time", None)
    if date := fields.get("ended_at"):
        joined = f"{date} {time}" if time and ":" not in date else date
        fields["ended_at"] = to_rfc3339(joined, order)
    return Row(line, fields, tuple(marks))


def _number(name: str, value: str) -> str:
    if name not in ("volatility", "deviation") and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", value):
        raise ValueError(
            f"{name}: {value} could be thousands or a fraction; write it without a separator"
        )
    return re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", value).replace(",", ".").replace("\u2212", "-")


def _score(name: str, value: str) -> float:
    number = value.replace("1/2", "½").replace("½", ".5")
    if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", number):
        raise ValueError(f"{name}: got {quoted(value)}; write a number, or give a result column")
    return float(number)
