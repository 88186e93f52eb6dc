"""Finds a CSV file's header: which line it is, and its separator."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rating_worker.errors import RatingError, SettingError
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Options
from rating_worker.importers.table.headings import (
    Columns,
    assume_the_rest,
    nameable,
    named_columns,
    plain,
)
from rating_worker.rules.problems import quoted

LINES_SEARCHED = 50
_SEPARATORS = ",;\t|"
# For guessing at headings, which is tried on many lines.
_MOST_COLUMNS = 400
# A number, a date or a score.
_VALUE = re.compile(r"[\d½][\d½\s.,:/TZ+\u2013-]*")


@dataclass(frozen=True)
class Header:
    # 0 if the headings came from --header.
    line: int
    separator: str
    cells: list[str]
    columns: Columns


def find_header(lines: Sequence[str], event_type: str, options: Options) -> Header:
    fields = nameable(event_type)
    if unknown := sorted(set(options.columns) - set(fields)):
        raise SettingError(f"--column: no field {unknown[0]!r}. Use one of {', '.join(fields)}.")
    splits = list(_splits(lines))
    if not splits:
        raise RatingError("The file is empty. Give a CSV file with a header and one game a row.")
    if options.header is not None:
        headings = [heading.strip() for heading in re.split(f"[{_SEPARATORS}]", options.header)]
        fitting = [separator for _, separator, cells in splits if len(cells) >= len(headings)]
        splits = [(0, max(_SEPARATORS, key=fitting.count), headings)]
    headers = [Header(*split, named_columns(split[2], event_type, options)) for split in splits]
    # A line whose headings name the fields beats one above it that only seems to.
    for header in sorted(headers, key=lambda header: not header.columns.named):
        if len(header.cells) <= _MOST_COLUMNS or header.columns.named:
            assume_the_rest(header.columns, event_type, options)
        if header.columns.index and not header.columns.missing:
            _refuse_twins(header)
            return header
    raise _no_header(headers, fields)


def _splits(lines: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if any(map(str.strip, cells)):
                    yield number, separator, cells


def _no_header(headers: list[Header], fields: list[str]) -> RatingError:
    best = max(headers, key=lambda h: (len(h.columns.index), sum(map(bool, h.cells)), -h.line))
    missing, shown = best.columns.missing or fields, ", ".join(map(quoted, best.cells[:20]))
    if best.line == 0:
        return SettingError(f"--header names no column for {' or '.join(missing)}. Add that.")
    if any(_VALUE.fullmatch(cell.strip()) for cell in best.cells):
        example = "date,white,black,result" if "white" in fields else ",".join(missing)
        return RatingError(
            f"The file seems to have no header row: line {best.line} holds {shown}. Add one, or "
            f"name the columns in their order, as in --header {example}."
        )
    return RatingError(
        f"No column holds {' or '.join(missing)}. Line {best.line} looks like the header, with "
        f"{shown}. Name the column, as in --column {missing[0]}=HEADING. If the file has no "
        "header row, name all columns in their order with --header."
    )


def _refuse_twins(header: Header) -> None:
    columns = header.columns
    for name, index in columns.index.items():
        twins = {
            i for i, heading in enumerate(columns.headings) if heading == plain(header.cells[index])
        }
        may_go_unused = columns.named and (name in columns.assumed or name in ("neutral", "sides"))
        if twins - columns.used() and not may_go_unused:
            raise RatingError(
                f"Line {header.line} has two columns headed {quoted(header.cells[index])}. "
                "Rename or remove one."
            )


def describe_columns(header: Header, notes: Notes) -> None:
    columns, used = header.columns, header.columns.used()
    assumed = [
        f"{quoted(header.cells[index].strip())} as {name}"
        for name, index in columns.index.items()
        if name in columns.assumed and plain(name) != columns.headings[index]
    ]
    if assumed:
        notes.say(f"Assumed: {', '.join(assumed[:20])}. Else give --column FIELD=HEADING.")
    if unused := [cell for index, cell in enumerate(header.cells) if cell and index not in used]:
        more = f", and {len(unused) - 20} more" if len(unused) > 20 else ""
        notes.say(f"Columns not used: {', '.join(map(quoted, unused[:20]))}{more}.")
