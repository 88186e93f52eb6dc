"""Finds a table's header: which line it is, and in CSV its separator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rating_worker.errors import RatingError, SettingError
from rating_worker.importers.notes import Notes
from rating_worker.importers.results import read_result
from rating_worker.importers.rows import Options
from rating_worker.importers.table.columns import Columns, plain
from rating_worker.importers.table.grids import SEPARATORS, Split
from rating_worker.importers.table.headings import assume_the_rest, nameable, named_columns
from rating_worker.importers.table.values import Sample, is_name
from rating_worker.rules.problems import quoted

# For guessing at headings, which is tried on many lines.
_MOST_COLUMNS = 400
# A number, a date or a score.
_VALUE = re.compile(r"[\d½][\d½\s.,:/TZ+\u2013-]*")
_DATE = re.compile(r"\d+[./-]\d+[./-]\d+.*")


@dataclass(frozen=True)
class Header:
    split: Split
    columns: Columns

    @property
    def line(self) -> int:
        return self.split.line

    def title(self, column: int) -> str:
        cell = self.split.cells[column].strip()
        return cell if plain(cell) else f"column {column + 1}"


def find_header(top: Sequence[Split], options: Options) -> Header:
    fields = nameable(options.row_type)
    if unknown := sorted(set(options.columns) - set(fields)):
        raise SettingError(f"--column: no field {unknown[0]!r}. Use one of {', '.join(fields)}.")
    if not top:
        raise RatingError("The file is empty. Give a table with a header and one game a row.")
    splits = top
    if options.header is not None:
        headings = [heading.strip() for heading in re.split(f"[{SEPARATORS}]", options.header)]
        fitting = [split.separator for split in top if len(split.cells) >= len(headings)]
        splits = [Split(0, max(SEPARATORS, key=fitting.count), headings)]
    headers = [Header(split, named_columns(split.cells, options)) for split in splits]
    # A line whose headings name the fields beats one above it that only seems to.
    for header in sorted(headers, key=lambda header: not header.columns.named):
        cells, columns = header.split.cells, header.columns
        if len(cells) <= _MOST_COLUMNS or columns.named:
            assume_the_rest(columns, cells, partial(_below, header.split, top), options)
        if columns.index and not columns.missing:
            _refuse_repeated_headings(header)
            titles = [plain(header.title(column)) for column in range(len(cells))]
            if absent := [heading for heading in options.unused if plain(heading) not in titles]:
                raise SettingError(
                    f"--unused: no column is headed {absent[0]!r}. Check its spelling."
                )
            return header
    raise _no_header(headers, fields, options)


def _below(header: Split, top: Sequence[Split]) -> Sample:
    width = len(header.cells)
    rows = (it.cells for it in top if it.line > header.line and it.separator == header.separator)
    return [[*map(str.strip, row), *[""] * width][:width] for row in rows if len(row) > 1]


def _no_header(headers: list[Header], fields: list[str], options: Options) -> RatingError:
    best = max(
        headers, key=lambda h: (len(h.columns.index), sum(map(bool, h.split.cells)), -h.line)
    )
    cells = [cell.strip() for cell in best.split.cells]
    missing, shown = best.columns.missing or fields, ", ".join(map(quoted, cells[:20]))
    if options.header is not None:
        return SettingError(f"--header names no column for {' or '.join(missing)}. Add that.")
    if best.line and any(map(_VALUE.fullmatch, cells)):
        example = _example_header(cells) if "white" in fields else None
        return RatingError(
            f"The file seems to have no header row: line {best.line} holds {shown}. Add one, or "
            "name the columns in their order, "
            f"{f'as in --header {example}' if example else 'with --header'}."
        )
    where = f"Line {best.line} looks like the header, with" if best.line else "The keys are"
    repeated = ", once for each player of a team" if missing[0] in ("white", "black") else ""
    return RatingError(
        f"No column holds {' or '.join(missing)}. {where} {shown}. Name the column, as in "
        f"--column {missing[0]}=HEADING{repeated}. If the file has no header row, name all columns "
        "in their order with --header."
    )


def _example_header(cells: list[str]) -> str | None:
    """Only for a row of two players, one result and perhaps a date, where it cannot mislead."""
    seats, headings = iter(("white", "black")), []
    for cell in cells:
        if _DATE.fullmatch(cell):
            headings.append("date")
        elif is_name(cell):
            headings.append(next(seats, ""))
        else:
            headings.append("result" if _VALUE.fullmatch(cell) or read_result(cell) else "")
    is_plain = sorted(headings) in (
        ["black", "result", "white"],
        ["black", "date", "result", "white"],
    )
    return ",".join(headings) if is_plain else None


def _refuse_repeated_headings(header: Header) -> None:
    columns = header.columns
    for name, index in columns.index.items():
        alike = {i for i, it in enumerate(columns.headings) if it == columns.headings[index]}
        may_go_unused = columns.named and (name in columns.assumed or name in ("neutral", "sides"))
        if alike - columns.used() and not may_go_unused:
            raise RatingError(
                f"Line {header.line} has two columns headed {quoted(header.title(index))}. "
                "Rename or remove one."
            )


def describe_columns(header: Header, notes: Notes) -> None:
    columns = header.columns
    assumed = [
        f"{quoted(header.title(index))} as {columns.field_shown(name)}"
        for name, index in columns.index.items()
        if name in columns.assumed and plain(columns.field_shown(name)) != columns.headings[index]
    ]
    if assumed:
        notes.say(f"Assumed: {', '.join(assumed[:20])}. Else give --column FIELD=HEADING.")
    if sets := columns.joined.get("sets"):
        notes.say(f"Read as sets: {', '.join(quoted(header.title(index)) for index in sets)}.")


def name_unused_columns(header: Header, sample: Sample, notes: Notes) -> None:
    """One with neither a heading nor a value is no column."""
    unused = [
        quoted(header.title(index))
        for index in header.columns.free()
        if header.split.cells[index].strip() or any(row[index] for row in sample)
    ]
    if unused:
        more = f", and {len(unused) - _MOST_COLUMNS:,} more" if unused[_MOST_COLUMNS:] else ""
        notes.say(f"Columns not used: {', '.join(unused[:_MOST_COLUMNS])}{more}.")
