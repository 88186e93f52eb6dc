"""What the table reader needs of any container: rows of cells, as text."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple, Protocol

LINES_SEARCHED = 50
SEPARATORS = ",;\t|"


class Split(NamedTuple):
    """One way to read a line near the top, which may be the header."""

    # 0 for headings that stand on no line.
    line: int
    separator: str
    cells: list[str]


# A row's line, its cells, and what is wrong with it.
Cut = tuple[int, list[str], str]


class Grid(Protocol):
    def top(self) -> list[Split]: ...

    def rows_below(self, header: Split) -> Iterator[Cut]: ...


class CsvGrid:
    def __init__(self, lines: Iterator[str]) -> None:
        self._top, self._rest = list(islice(lines, LINES_SEARCHED)), lines

    def top(self) -> list[Split]:
        splits = []
        for number, line in enumerate(self._top, 1):
            for separator in SEPARATORS:
                with suppress(csv.Error):
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                    if any(map(str.strip, cells)):
                        splits.append(Split(number, separator, cells))
        return splits

    def rows_below(self, header: Split) -> Iterator[Cut]:
        above, separator, width = header.line, header.separator, len(header.cells)
        lines = chain(self._top[above:], self._rest)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        while True:
            before, error = reader.line_num, ""
            try:
                row = list(map(str.strip, next(reader)))
            except StopIteration:
                return
            except csv.Error as problem:
                row, error = [], f"not CSV ({problem}); look for a quote that is never closed"
            if row == ["```"]:  # copied from a chat or a README, with its fence
                continue
            if len(row) > width and any(row[width:]):
                error = f"more cells than headings; quote any value with {separator!r} in it"
            elif reader.line_num > before + 1 and any(
                cell.count(separator) >= width - 1 for cell in row if "\n" in cell
            ):
                error = "a quoted cell swallows the rows after it; close its quote"
            yield above + before + 1, row, error


class CellGrid:
    """For a container that has cells of its own."""

    def __init__(self, rows: Iterable[list[str]], first_line: int = 1) -> None:
        self._rest = ((line, row) for line, row in enumerate(rows, first_line) if any(row))
        self._top = list(islice(self._rest, LINES_SEARCHED))

    def top(self) -> list[Split]:
        return [Split(line, ",", row) for line, row in self._top]

    def rows_below(self, header: Split) -> Iterator[Cut]:
        return ((line, row, "") for line, row in chain(self._top, self._rest) if line > header.line)
