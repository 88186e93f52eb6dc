"""What every reader is told, and what it yields."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from itertools import chain
from typing import Any, Literal, TextIO

from rating_worker.errors import RatingError, SettingError

Format = Literal["jsonl", "csv", "workbook", "pgn"]
DateOrder = Literal["dmy", "mdy", "ymd"]

MAX_LINE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Options:
    format: Format | None = None
    encoding: str = "utf-8-sig"
    event_type: str | None = None
    # Field -> the headings of the columns that hold it. An empty heading says that none does.
    columns: dict[str, list[str]] = field(default_factory=dict)
    # Field -> its value in rows that have none.
    constants: dict[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    # For times that name no zone, or one that we do not know.
    time_zone: tzinfo | None = None
    # The headings of a table that has none.
    header: str | None = None
    # A result as the file writes it -> white, black, draw or unplayed.
    results: dict[str, str] = field(default_factory=dict)
    # What stands between the players of a side in one cell.
    partners: str | None = None
    lowest_wins: bool = False
    sheet: str | None = None
    # The headings of columns that say nothing about the games, whatever they look like.
    unused: list[str] = field(default_factory=list)

    @property
    def row_type(self) -> str:
        """The type of event that a table's rows are."""
        return self.event_type or "game.ended"

    def refuse_those_for_tables(self) -> None:
        given = {
            "column": self.columns,
            "header": self.header,
            "result": self.results,
            "partners": self.partners,
            "lowest-wins": self.lowest_wins,
            "unused": self.unused,
        }
        if name := next(filter(given.get, given), None):
            raise SettingError(
                f"--{name} is for tables, and this file is not read as one. Leave it out, or if "
                "the file is CSV, give --format csv."
            )


@dataclass(slots=True)
class Row:
    line: int
    # The event's fields, or else a JSON object's text, which goes into the log as it was written.
    content: dict[str, Any] | str = ""
    # What tells this row from a like one, beyond its event: the round, the board, the moves.
    marks: tuple[str, ...] = ()
    # The score as a derived id takes it, after the marks.
    score_in_id: str = ""
    # Fields that a derived id takes in place of the content's. None leaves one out. See ids.py.
    in_id: dict[str, Any] = field(default_factory=dict)
    # What orders the games of one day.
    tournament: str = ""
    round: str = ""
    # The tournament's name, and the id or season that tells it from others of that name.
    label: tuple[str, str] | None = None
    # The scores of two sides, the winner's first. An event with `sides` has no field for them.
    scores: tuple[float, float] | None = None
    error: str | None = None


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    if None not in fields.values():
        return fields
    return {name: value for name, value in fields.items() if value is not None}


def bounded_lines(text: TextIO, read_already: Iterable[str] = ()) -> Iterator[str]:
    rest = iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), "")
    for number, line in enumerate(chain(read_already, rest), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise RatingError(
                f"Line {number} is over {MAX_LINE_CHARACTERS:,} characters long, and nothing was "
                "imported. Check that this is the right file, with one game on each line or row."
            )
        if "\0" in line:
            raise RatingError(
                f"Line {number} is not text in this encoding, and nothing was imported. Save the "
                "file as UTF-8 text, give --encoding (such as utf-16), or end a packed file's "
                "name in .gz or .zst."
            )
        yield line
