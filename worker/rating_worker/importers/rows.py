"""What every reader is told, and what it yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, Literal, TextIO

from rating_worker.errors import RatingError

Format = Literal["jsonl", "csv", "pgn"]
DateOrder = Literal["dmy", "mdy"]

MAX_LINE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Options:
    format: Format | None = None
    encoding: str = "utf-8-sig"
    event_type: str | None = None
    # Field -> the CSV column that holds it.
    columns: dict[str, str] = field(default_factory=dict)
    # Field -> its value in rows that have none.
    constants: dict[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    # Of times that name no zone, or one that we do not know.
    time_zone: tzinfo | None = None
    # The headings of a CSV file that has none.
    header: str | None = None
    # A result as the file writes it -> white, black, draw or unplayed.
    results: dict[str, str] = field(default_factory=dict)
    # What stands between the players of a side in one cell.
    partners: str | None = None


@dataclass(slots=True)
class Row:
    line: int
    # Text is a JSON object, to go into the log as it was written.
    content: dict[str, Any] | str = ""
    # What tells this row from a like one, beyond its event: the round, the score, the moves.
    marks: tuple[str, ...] = ()
    # Fields that a derived id takes in place of the content's. None leaves one out. See ids.py.
    in_id: dict[str, Any] = field(default_factory=dict)
    # What orders the games of one day.
    tournament: str = ""
    round: str = ""
    error: str | None = None


def bounded_lines(text: TextIO) -> Iterator[str]:
    number = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > MAX_LINE_CHARACTERS:
            raise RatingError(
                f"Line {number} is over {MAX_LINE_CHARACTERS:,} characters long, and nothing was "
                "imported. Check that this is the right file, with one game on each line or row."
            )
        if "\0" in line:
            raise RatingError(
                f"Line {number} is not text in this encoding, and nothing was imported. Save the "
                "file as UTF-8 text, give --encoding (such as utf-16), or end a gzip's name in .gz."
            )
        yield line
