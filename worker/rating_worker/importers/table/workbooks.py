"""The sheet of an .xlsx, .xls or .ods file that holds the games, as a grid."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rating_worker.errors import RatingError, SettingError
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Options
from rating_worker.importers.table.grids import CellGrid
from rating_worker.importers.table.header import find_header
from rating_worker.importers.words import listed
from rating_worker.rules.problems import quoted

MAX_MEGABYTES = 200
# The library holds every cell between the first and the last, also the empty ones.
MAX_CELLS = 20_000_000
_MAX_BYTES = MAX_MEGABYTES * 1_000_000
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_SAVE_AS_CSV = "Save the sheet with the games as CSV, which may be of any size."
_XLSX_COLUMN = re.compile(rb"""r=["']([A-Z]{1,3})\d""")
_XLSX_ROW = re.compile(rb"""r=["'][A-Z]{0,3}(\d{1,9})""")
_ODS_PART = re.compile(rb"<table:(?:covered-)?table(|-row|-cell)(\s[^<>]*)?>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,12})""")

# A cell's row and column.
_Place = tuple[int, int]


def sheet_with_games(source: IO[bytes], options: Options, notes: Notes) -> CellGrid:
    content = source.read(_MAX_BYTES + 1)
    try:
        _check_size(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _named(workbook, options.sheet) if options.sheet else _only_one(workbook, options)
        if len(workbook.sheet_names) > 1:
            notes.say(f"Read the sheet {quoted(name)}.")
        return _grid(workbook, name)
    except BaseException as error:
        # The library panics at some damaged files, with a class that cannot be imported.
        if not (isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException"):
            raise
        raise RatingError(
            f"The workbook cannot be read ({error}). Open it, and save it again as .xlsx or as "
            "CSV, without a password."
        ) from None


def _check_size(content: bytes) -> None:
    """Before the library sees it, since that would end the process if memory ran out."""
    too_large = RatingError(f"The workbook is over {MAX_MEGABYTES} MB, unpacked. {_SAVE_AS_CSV}")
    if len(content) > _MAX_BYTES:
        raise too_large
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MAX_BYTES:
            raise too_large
        for part in archive.infolist():
            # Reading fails if a part is larger than it says.
            with archive.open(part) as file:
                xml = file.read(_MAX_BYTES)
            rows, columns = (
                _ods_extent(xml) if part.filename == "content.xml" else _xlsx_extent(xml)
            )
            if rows * columns > MAX_CELLS:
                raise RatingError(
                    f"A sheet reaches to row {rows:,} and column {columns:,}, which is over "
                    f"{MAX_CELLS:,} cells. Delete the rows and columns beyond the games."
                )


def _xlsx_extent(xml: bytes) -> _Place:
    rows = max((int(match[1]) for match in _XLSX_ROW.finditer(xml)), default=0)
    return rows, max(map(_column_number, set(_XLSX_COLUMN.findall(xml))), default=0)


def _ods_extent(xml: bytes) -> _Place:
    """Of the cells that have a value.

    The library reads all sheets at once, so their rows add up.
    """
    row = column = last_row = last_column = 0
    for match in _ODS_PART.finditer(xml):
        kind, attributes = match[1], match[2] or b""
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
        if kind == b"-cell":
            column += repeats
            if b"value" in attributes or b"formula" in attributes:
                last_row, last_column = row, max(last_column, column)
        else:
            row, column = row + repeats if kind else last_row, 0
    return last_row, last_column


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _named(workbook: CalamineWorkbook, wanted: str) -> str:
    for same in (str, lambda name: name.strip().casefold()):
        for name in workbook.sheet_names:
            if same(name) == same(wanted):
                return name
    names = listed([repr(name) for name in workbook.sheet_names] or ["none"])
    raise SettingError(f"--sheet: there is no sheet {quoted(wanted)}. The workbook has {names}.")


def _only_one(workbook: CalamineWorkbook, options: Options) -> str:
    """Rosters, standings and lists of fixtures hold no games, so they need no --sheet."""
    filled, fitting = [], []
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            top = _grid(workbook, sheet.name).top()
            filled += [sheet.name] if top else []
            with suppress(RatingError):
                header = find_header(top, options)
                if header.columns.can_hold_events and top[-1].line > header.line:
                    fitting.append(sheet.name)
    if len(names := fitting or filled) == 1:
        return names[0]
    if not names:
        raise RatingError("The workbook is empty. Give one with a header and one game a row.")
    cause = "Several sheets could be imported" if fitting else "No sheet has headings that we know"
    raise RatingError(
        f"{cause}: {listed([repr(name) for name in names])}. Choose one with --sheet NAME."
    )


def _grid(workbook: CalamineWorkbook, name: str) -> CellGrid:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in .ods
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    return CellGrid(_rows(sheet, merged))


def _rows(sheet: CalamineSheet, merged: list[tuple[_Place, _Place]]) -> Iterator[list[str]]:
    """From the sheet's first row. A cell that is merged down several rows is in each of them."""
    if sheet.start is None:
        return
    from_above: dict[int, list[int]] = {}
    for (top, column), (bottom, _) in merged:
        for number in range(top + 1, min(bottom, sheet.total_height) + 1):
            from_above.setdefault(number, []).append(column - sheet.start[1])
    above: list[str] = []
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows):
        row = [cell.strip() if type(cell) is str else cell_text(cell) for cell in cells]
        for column in from_above.get(number, ()) if any(row) else ():
            if 0 <= column < len(above):
                row[column] = above[column]
        above = row if any(row) else above
        yield row


def cell_text(cell: Any) -> str:
    """As the spreadsheet would save it in CSV, but with dates in a form that means one thing."""
    if isinstance(cell, float):
        # It keeps 15 digits, so a longer number has been rounded.
        return f"{cell:.15G}" if abs(cell) < 1e15 else f"{cell:.14E}"
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime):
        return (cell + timedelta(microseconds=500_000)).isoformat(" ", "seconds")
    if isinstance(cell, time):
        cell = datetime.combine(datetime.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        # Without seconds that are 0, since a score typed as 3:1 becomes the time 3:01.
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    return str(cell).lower()
