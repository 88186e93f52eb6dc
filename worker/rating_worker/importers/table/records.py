"""Reads a table's rows as cells by field, and hands each to the reader for the table's shape."""

import pickle
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import IO

from rating_worker.importers.ids import TableIds
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Options, Row
from rating_worker.importers.table.cells import Record, Typing
from rating_worker.importers.table.doubts import ROWS_EXAMINED, Doubts
from rating_worker.importers.table.games import GameReader
from rating_worker.importers.table.grids import Grid
from rating_worker.importers.table.header import (
    Header,
    describe_columns,
    find_header,
    name_unused_columns,
)
from rating_worker.importers.table.player_rows import games_of_player_rows
from rating_worker.importers.table.summaries import Summaries

_SAVED_AT_ONCE = 500


def read_table(grid: Grid, options: Options, notes: Notes) -> Iterator[Row]:
    header = find_header(grid.top(), options)
    columns, doubts = header.columns, Doubts(header, options, notes)
    describe_columns(header, notes)
    records = _records(grid, header, options.row_type, notes, doubts.rows)
    if columns.shape == "other":
        in_id = TableIds(columns.assumed, columns.named, options).of_other_event()
        for line, cells, error in records:
            content = {"type": options.row_type, **options.constants, **cells}
            yield Row(line, content, in_id=in_id, error=error or None)
        name_unused_columns(header, list(doubts.rows.values()), notes)
        return

    # The last row may be the one that settles how dates and results are meant, so see all first.
    reader = GameReader(header, options, notes, doubts)
    with tempfile.TemporaryFile() as saved:
        while some := list(islice(records, _SAVED_AT_ONCE)):
            for line, cells, _ in some:
                reader.see(line, cells)
            pickle.dump(some, saved)
        name_unused_columns(header, list(doubts.rows.values()), notes)
        reader.settle()
        if columns.shape == "players":
            yield from games_of_player_rows(_read_back(saved), "game_id" in columns.index, reader)
        else:
            for line, cells, error in _read_back(saved):
                try:
                    if row := Row(line, error=error) if error else reader.row(line, cells):
                        yield row
                except ValueError as problem:
                    yield Row(line, error=str(problem))
    doubts.settle()


def _read_back(saved: IO[bytes]) -> Iterator[Record]:
    end = saved.tell()
    saved.seek(0)
    while saved.tell() < end:
        yield from pickle.load(saved)


def _records(
    grid: Grid, header: Header, event_type: str, notes: Notes, first_rows: dict[int, list[str]]
) -> Iterator[Record]:
    """It fills `first_rows` as it goes."""
    headings, columns = [cell.strip() for cell in header.split.cells], header.columns
    summaries, typed = Summaries(columns, notes), Typing(columns.index, event_type).typed
    indexes = [*columns.index.items(), *columns.tags.items()]
    for line, row, error in grid.rows_below(header.split):
        if not any(row):
            if error:
                yield line, {}, error
            continue
        # Files joined with cat repeat their header, after a byte-order mark.
        if row[-1] == headings[-1] and [row[0].removeprefix("\ufeff"), *row[1:]] == headings:
            continue
        if len(row) < len(headings):
            row += [""] * (len(headings) - len(row))
        if len(first_rows) < ROWS_EXAMINED:
            first_rows[line] = row
        cells = {name: row[index] for name, index in indexes if row[index]}
        for name, several in columns.joined.items():
            if joined := " ".join(filter(None, (row[index] for index in several))):
                cells[name] = joined
        if not error and summaries.leaves_out(line, row, cells):
            continue
        if not (cells or error):
            # As where a table of standings is kept beside the games, and is the longer.
            notes.leave_out("with nothing in the columns that are used", line)
            continue
        try:
            yield line, typed(cells), error
        except ValueError as problem:
            yield line, cells, error or str(problem)
