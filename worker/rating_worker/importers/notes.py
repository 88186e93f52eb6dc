"""What a reader assumed, left out or doubted. Each thing is said once, with a count of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass

# Some notes quote a value, and a file can hold any number of those.
_MOST_KINDS = 60


@dataclass(slots=True)
class _Tally:
    first_line: int
    advice: str
    rows: int = 0


class Notes:
    def __init__(self) -> None:
        self.left_out = 0
        # Why the file as a whole cannot be taken. Leaving rows out would not help.
        self.refusals: list[str] = []
        self._notes: dict[str, _Tally | None] = {}

    def say(self, sentence: str) -> None:
        self._notes.setdefault(sentence)

    def count(self, what: str, line: int, advice: str = "", rows: int = 1) -> None:
        if what not in self._notes and len(self._notes) >= _MOST_KINDS:
            what, advice = "With further doubts like these", ""
        tally = self._notes.get(what) or _Tally(line, advice)
        tally.rows += rows
        tally.first_line = min(tally.first_line, line)
        self._notes[what] = tally

    def leave_out(self, why: str, line: int, advice: str = "") -> None:
        self.left_out += 1
        self.count(f"Left out, {why}", line, advice)

    def __iter__(self) -> Iterator[str]:
        for what, tally in self._notes.items():
            if tally is None:
                yield what
            else:
                rows = "1 row," if tally.rows == 1 else f"{tally.rows:,} rows, the first"
                yield f"{what}: {rows} on line {tally.first_line}. {tally.advice}".rstrip()
