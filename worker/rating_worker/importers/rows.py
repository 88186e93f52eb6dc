"""What every reader is told, and what it yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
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


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    # Text is a JSON object, to go into the log as it was written.
    content: dict[str, Any] | str = ""
    # What tells this row from a like one, beyond its event: the round, the score, the moves.
    marks: tuple[str, ...] = ()
    error: str | None = None


def note_once(notes: list[str], text: str) -> None:
    if text not in notes:
        notes.append(text)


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
