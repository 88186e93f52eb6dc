"""Results whose meaning depends on the rest of their column, such as `1`, `A` and `0-0`."""

import re

from rating_worker.importers.notes import Notes
from rating_worker.importers.results import Told, read_result, spelled
from rating_worker.rules.problems import quoted

_NUMBER = re.compile(r"[+-]?(\d{1,9}([.,]\d+)?|[.,]5)(e[+-]\d\d)?")
_MOST_VALUES = 12
# The first that has all of a column's numbers decides. 2, 1, 0 and 1, 0, -1 each have two uses.
_IN_RESULT: list[tuple[str, dict[float, str]]] = [
    ("the first player's points, 1 for a win", {1: "white", 0.5: "draw", 0: "black"}),
    ("the side that won, 1 or 2", {1: "white", 2: "black"}),
    ("the first side's points, so 3 is a win and 1 a draw", {3: "white", 1: "draw", 0: "black"}),
]  # fmt: skip
_IN_WINNER: list[tuple[str, dict[float, str]]] = [
    ("the side that won, 1 or 2, with 0 for a draw", {1: "white", 2: "black", 0: "draw"})
]


class Notation:
    def __init__(self, field: str, pairing: str, given: dict[str, str], notes: Notes) -> None:
        self.has_scores = False
        self._field = field
        self._pairing = pairing
        self._given = {spelled(text): meaning for text, meaning in given.items()}
        self._notes = notes
        self._numbers: set[float] = set()
        self._letters: set[str] = set()
        self._has_halves = False
        self._seen: dict[str, Told | None] = {}

    def see(self, written: str) -> None:
        if written in self._seen:
            return
        if len(self._seen) < 1000:
            self._seen[written] = None
        text = spelled(written)
        if (number := _number(text)) is not None:
            if len(self._numbers) < _MOST_VALUES:
                self._numbers.add(number)
        elif text in ("h", "b", "home"):
            self._letters.add(text[0])
        elif (told := read_result(written)) and told.scores:
            self._has_halves |= told.scores == (0.5, 0.5)
            self.has_scores |= sum(told.scores) not in (0, 1)

    def given(self, written: str) -> Told | None:
        """What --result says of it."""
        if not self._given or (meaning := self._given.get(spelled(written))) is None:
            return None
        return Told(unplayed=True) if meaning == "unplayed" else Told(meaning)

    def read(self, written: str) -> Told:
        told = self._seen.get(written) or self.given(written) or self._read(written)
        if written in self._seen:
            self._seen[written] = told
        return told

    def _read(self, written: str) -> Told:
        text = spelled(written)
        if (number := _number(text)) is not None:
            return Told(self._by_number(number, written))
        if text == "a":
            if "h" in self._letters or self._pairing == "home":
                return Told("black")
            if "b" in self._letters or self._pairing == "lettered":
                return Told("white")
            raise self._unclear(written, "which could be the away side or side A")
        if (told := read_result(written)) is None:
            if re.fullmatch(r"\d\d?[ -][a-z]{3}|[a-z]{3}[ -]\d\d?|\d+([./-]\d+){2}", text):
                raise ValueError(
                    f"{self._field}: a spreadsheet made a date of the score, {quoted(written)}; "
                    "format the column as text, and enter it again"
                )
            raise self._unclear(written, "which is no result, and neither player's name")
        if told.scores == (0, 0) and told.result == "draw":
            # Where a draw is half a point each, no points is a double forfeit.
            if self._has_halves:
                return Told(unplayed=True)
            if not self.has_scores and self._pairing != "home":
                raise self._unclear(written, "which could be a draw or a double forfeit")
        return told

    def _by_number(self, number: float, written: str) -> str:
        # Of 0 and 1 alone, either could be the first side.
        indexes = self._field == "winner" and 0 in self._numbers and 2 not in self._numbers
        for words, meanings in _IN_WINNER if self._field == "winner" else _IN_RESULT:
            if self._numbers <= meanings.keys() and not indexes:
                self._notes.say(f"The {self._field} column is read as {words}. Else give --result.")
                return meanings[number]
        values = ", ".join(f"{value:g}" for value in sorted(self._numbers))
        raise self._unclear(written, f"and a column of {values} can be read in several ways")

    def _unclear(self, written: str, why: str) -> ValueError:
        return ValueError(
            f"{self._field}: got {quoted(written)}, {why}; say what it means, with "
            f"--result {quoted(written + '=white')}, black, draw or unplayed"
        )


def _number(text: str) -> float | None:
    if not _NUMBER.fullmatch(text) or re.fullmatch(r"\d+,(?![05]0*$)\d+", text):
        return None
    return float(text.replace(",", "."))
