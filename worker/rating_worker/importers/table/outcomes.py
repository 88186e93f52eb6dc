"""Who won a row's game, by whichever of its result, winner and score columns tell."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from rating_worker.importers.ids import TableIds
from rating_worker.importers.lookalikes import appearance
from rating_worker.importers.notes import Notes
from rating_worker.importers.results import Scores, Told, by_scores, read_result
from rating_worker.importers.rows import Options
from rating_worker.importers.table.cells import Cells, score
from rating_worker.importers.table.headings import SCORES, SEATS, Columns
from rating_worker.importers.table.notation import Notation
from rating_worker.rules.problems import quoted

# For each of two sides, all that the row calls it.
Names = Sequence[Sequence[str]]
# The columns that may call a side by its name.
TEXT_FIELDS = ("result", "winner", "score")
_NOTHING = Told()
_ONE_SIDED = re.compile(r"\d|(?:w|l|win|won|loss|lost)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Outcome:
    told: Told
    # What a derived id takes as the result, and as the score.
    result_in_id: str | None
    mark: str = ""


class Outcomes:
    def __init__(self, columns: Columns, options: Options, notes: Notes) -> None:
        self._notes = notes
        self._notations = {
            name: Notation(name, columns.pairing, options.results, notes) for name in TEXT_FIELDS
        }
        constant = options.constants.get("result", "")
        self._winners_first = columns.pairing == "winners" and not constant
        # The result of a row that states none.
        self._default = (
            Told("white") if self._winners_first else read_result(constant) or Told(constant)
        )
        self._scores_named = SCORES[0] in columns.index and SCORES[0] not in columns.assumed
        self._has_low_scores = False
        white, black = (columns.index.get(seat, 0) for seat in SEATS)
        self._black_first = black < white and "black" in columns.index and not self._winners_first
        # Some write the visitors first and their score first too, and others do not.
        self._view_is_unclear = columns.pairing == "home" and not columns.named

    def see(self, cells: Cells, names: Names) -> None:
        for name, notation in self._notations.items():
            if name in cells and not _side_named(name, cells[name], names):
                notation.see(cells[name])
        if any(cells.get(name, "").startswith(("-", "\u2212")) for name in SCORES):
            with suppress(ValueError):
                white, black = _scores(cells)
                self._has_low_scores |= white != black and min(white, black) != -1

    def read(self, line: int, cells: Cells, names: Names, needed: bool) -> Outcome:
        """A result is not `needed` of a game that was aborted, say."""
        # Once one column gives the result, the others need not be understood.
        stated = self._cell("result", cells, names) if "result" in cells else _NOTHING
        known = bool(stated.result or stated.unplayed or self._default.result or not needed)
        scored = self._scored(line, cells, strict=not (known or "winner" in cells))
        winner = self._beside(line, "winner", cells, names, known or bool(scored.result))
        text = self._beside(
            line, "score", cells, names, known or bool(scored.result or winner.result)
        )
        parts = stated, scored, winner, text

        # Derived ids depend on this order.
        second, third = (scored, self._default) if self._scores_named else (self._default, scored)
        source = next((t for t in (stated, second, third, winner, text) if t.result), _NOTHING)
        in_id = source if needed or self._is_named(source, stated, scored, cells) else _NOTHING
        result_in_id, mark = TableIds.result(in_id, in_id is scored)

        if self._black_first and not winner.result and source in (stated, text) and source.result:
            self._check_view(cells["result" if source is stated else "score"], names)
        tie = "draw" if self._winners_first and "draw" in (scored.result, text.result) else None
        result = stated.result or winner.result or tie or source.result
        unplayed, stopped = any(t.unplayed for t in parts), any(t.stopped for t in parts)
        if stopped and needed and not result:
            raise ValueError(
                "result: the game was given up, so its score does not show who won; "
                "add a winner column"
            )
        scores = (
            scored.scores
            or self._among_scores("result", stated)
            or self._among_scores("score", text)
        )
        if unplayed or stopped:
            scores = None
        elif scores and by_scores(*scores) not in (result, "draw"):
            self._notes.count("Rated by the result or winner, though the scores disagree", line)
            scores = None
        return Outcome(Told(result, scores, unplayed, stopped), result_in_id, mark)

    def _check_view(self, written: str, names: Names) -> None:
        """3-1 and W speak for one side, and here the second side has the first column."""
        if _side_named("result", written, names) or not _ONE_SIDED.match(written):
            return
        cure = "--column white=HEADING --column black=HEADING"
        if self._view_is_unclear:
            raise ValueError(
                "result: the second side's column comes first, so it is unclear whose view this "
                f"takes; name the side that it speaks for as white, with {cure}"
            )
        self._notes.say(
            "Results are read from white's view, though black's column comes first. "
            f"Else swap the two with {cure}."
        )

    def _is_named(self, source: Told, stated: Told, scored: Told, cells: Cells) -> bool:
        """Whether it came from a column, or a --set, that has a result's own name."""
        if source is stated or "result" in cells:
            return source is stated
        if source is scored:
            return self._scores_named
        return source is self._default and not self._winners_first

    def _among_scores(self, name: str, told: Told) -> Scores | None:
        """1-0 is a score only in a column that has others."""
        return told.scores if self._notations[name].has_scores else None

    def _cell(self, name: str, cells: Cells, names: Names) -> Told:
        notation, written = self._notations[name], cells.get(name, "")
        if told := notation.given(written):
            return told
        if side := _side_named(name, written, names):
            return Told(side)
        if name == "winner" and written.isdecimal() and any(n[0].isdecimal() for n in names if n):
            raise ValueError(f"winner: got {quoted(written)}, who is neither player; mend it")
        return notation.read(written)

    def _beside(self, line: int, name: str, cells: Cells, names: Names, known: bool) -> Told:
        """A column that need not be understood where another gives the result."""
        if name not in cells:
            return (None if known else self._notations[name].given("")) or _NOTHING
        if known and name == "score":
            if (told := read_result(cells[name])) is None:
                self._notes.count("The score column is not used where it holds no score", line)
            return told or _NOTHING
        try:
            return self._cell(name, cells, names)
        except ValueError:
            if known:
                return _NOTHING
            raise

    def _scored(self, line: int, cells: Cells, strict: bool) -> Told:
        texts = [cells.get(name, "") for name in SCORES]
        if not any(texts):
            return _NOTHING
        try:
            white, black = scores = _scores(cells)
        except ValueError:
            marks = [read_result(text) for text in (*texts, "/".join(texts))]
            if marks[:2] == [_NOTHING, _NOTHING]:
                return _NOTHING
            if any(mark and mark.unplayed for mark in marks):
                return Told(unplayed=True)
            if strict:
                raise
            return _NOTHING
        # Programs write -1 for no score, unless scores in this file can be that low.
        if min(scores) < 0 and not self._has_low_scores:
            if white == black:
                return Told("draw", scores, unplayed=True)
            self._notes.count("Taken as played out, though a score of -1 may mean a forfeit", line)
        return Told(by_scores(white, black), scores)


def _scores(cells: Cells) -> Scores:
    white, black = (score(name, cells.get(name, "")) for name in SCORES)
    return white, black


def side_called(written: str, names: Names) -> int | None:
    """Exactly, or else as a person would read it."""
    for same in (str, appearance):
        wanted = same(written)
        sides = [n for n, side in enumerate(names) if wanted in map(same, side)]
        if len(sides) == 1:
            return sides[0]
    return None


def _side_named(field: str, written: str, names: Names) -> str | None:
    # A player may be called Black, H or 1. Only a winner column always means the player by that.
    if field != "winner" and (len(written) < 2 or read_result(written)):
        may_be_name = written.isalpha() and written.lower() not in ("white", "black", "draw")
        if not (may_be_name and any(written in side for side in names)):
            return None
    side = side_called(written.removesuffix(" won").removesuffix(" wins"), names)
    return None if side is None else SEATS[side]
