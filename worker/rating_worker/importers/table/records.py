"""Reads a CSV file's rows as cells by field, and hands each to the reader for the file's shape."""

import csv
import json
import tempfile
from collections.abc import Iterator
from itertools import chain, islice

from rating_worker.importers.ids import TableIds
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Options, Row
from rating_worker.importers.table.cells import Cells, typed_cells
from rating_worker.importers.table.games import GameReader
from rating_worker.importers.table.header import (
    LINES_SEARCHED,
    Header,
    describe_columns,
    find_header,
)
from rating_worker.importers.table.player_rows import games_of_player_rows
from rating_worker.importers.table.summaries import Summaries

_Record = tuple[int, Cells, str]


def read_csv(lines: Iterator[str], options: Options, notes: Notes) -> Iterator[Row]:
    event_type = options.event_type or "game.ended"
    top = list(islice(lines, LINES_SEARCHED))
    header = find_header(top, event_type, options)
    describe_columns(header, notes)
    columns = header.columns
    records = _records(chain(top[header.line :], lines), header, event_type, notes)
    if columns.shape == "other":
        in_id = TableIds(columns.assumed, columns.named, options).of_other_event()
        for line, cells, error in records:
            content = {"type": event_type, **options.constants, **cells}
            yield Row(line, content, in_id=in_id, error=error or None)
        return

    # The last row may be the one that settles how dates and results are meant, so see all first.
    reader = GameReader(columns, event_type, options, notes)
    with tempfile.TemporaryFile("w+") as spool:
        for line, cells, error in records:
            reader.see(line, cells)
            spool.write(json.dumps([line, cells, error]) + "\n")
        reader.settle()
        spool.seek(0)
        again: Iterator[_Record] = map(json.loads, spool)
        if columns.shape == "players":
            yield from games_of_player_rows(again, "game_id" in columns.index, reader)
            return
        for line, cells, error in again:
            try:
                if row := Row(line, error=error) if error else reader.row(line, cells):
                    yield row
            except ValueError as problem:
                yield Row(line, error=str(problem))


def _records(
    lines: Iterator[str], header: Header, event_type: str, notes: Notes
) -> Iterator[_Record]:
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    headings = [cell.strip() for cell in header.cells]
    columns, summaries = header.columns, Summaries(header.columns, notes)
    while True:
        line, error = header.line + reader.line_num + 1, ""
        try:
            row = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as problem:
            yield line, {}, f"not CSV ({problem}); look for a quote that is never closed"
            continue
        # Files joined with cat repeat their header, after a byte-order mark.
        if not any(row) or [row[0].removeprefix("\ufeff"), *row[1:]] == headings:
            continue
        if row == ["```"]:  # copied from a chat or a README, with its fence
            continue
        if any(row[len(headings) :]):
            error = f"more cells than headings; quote any value with {header.separator!r} in it"
        elif any(cell.count(header.separator) >= len(headings) - 1 for cell in row if "\n" in cell):
            error = "a quoted cell swallows the rows after it; close its quote"
        row += [""] * (len(headings) - len(row))
        cells = {name: row[index] for name, index in columns.index.items() if row[index]}
        for name, indexes in columns.joined.items():
            if joined := " ".join(filter(None, (row[index] for index in indexes))):
                cells[name] = joined
        if not error and summaries.leaves_out(line, row, cells):
            continue
        try:
            yield line, typed_cells(cells, event_type), error
        except ValueError as problem:
            yield line, cells, error or str(problem)
