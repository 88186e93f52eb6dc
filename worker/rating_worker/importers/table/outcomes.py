"""Who won a row's game, by whichever of its result, winner and score columns tell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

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


@dataclass(frozen=True, slots=True)
class Outcome:
    told: Told
    # What a derived id takes as the result, and as the score.
    result_in_id: str | None
    mark: str = ""


class Outcomes:
    def __init__(self, columns: Columns, options: Options, notes: Notes) -> None:
        self._notes = notes
        self._winners_first = columns.pairing == "winners"
        self._constant = options.constants.get("result")
        self._scores_named = SCORES[0] in columns.index and SCORES[0] not in columns.assumed
        self._notations = {
            name: Notation(name, columns.pairing, options.results, notes)
            for name in ("result", "winner", "score")
        }
        self._has_low_scores = False

    def see(self, cells: Cells, names: Names) -> None:
        for name, notation in self._notations.items():
            if name in cells and not _side_named(name, cells[name], names):
                notation.see(cells[name])
        if any("-" in cells.get(name, "") for name in SCORES):
            with suppress(ValueError):
                white, black = _scores(cells)
                self._has_low_scores |= white != black

    def read(self, line: int, cells: Cells, names: Names) -> Outcome:
        stated = self._cell("result", cells, names) if "result" in cells else Told()
        settled = bool(stated.result or stated.unplayed)
        settled |= "result" not in cells and bool(self._constant or self._winners_first)
        scored = self._scored(cells, strict=not (settled or "winner" in cells))
        by_columns = scored.scores is not None and scored.result
        winner = self._beside("winner", cells, names, settled or bool(by_columns))
        known = settled or bool(by_columns or winner.result)
        text = self._beside("score", cells, names, known)

        default = read_result(self._constant or "") or Told(self._constant)
        first_wins = "white" if self._winners_first else None
        tied = "draw" if first_wins and "draw" in (scored.result, text.result) else None
        if self._scores_named or not (default.result or first_wins):
            in_id = stated.result or scored.result or winner.result or default.result
        else:
            in_id = stated.result or default.result or first_wins
        in_id = in_id or first_wins or text.result
        result = stated.result or winner.result or (tied if not self._constant else None) or in_id
        parts = stated, scored, winner, text
        stopped = any(part.stopped for part in parts)
        if stopped and not (stated.result or winner.result or first_wins or default.result):
            raise ValueError(
                "result: the game was given up, so its score does not show who won; "
                "add a winner column"
            )

        # 1-0 is a score only in a column that has others.
        own = [
            told.scores
            for name, told in (("result", stated), ("score", text))
            if told.scores and self._notations[name].has_scores
        ]
        scores = scored.scores or next(iter(own), None)
        marked = scored.scores if not stated.result and in_id == scored.result else None
        marked = None if (default.result or first_wins) and not self._scores_named else marked
        if not (marked or default.result or first_wins or winner.result):
            plain = stated.scores if stated.result else text.scores
            marked = plain if plain and sum(plain) != 1 else None
        if scores and result and by_scores(*scores) not in (result, "draw") and not stopped:
            self._notes.count("Rated by the result or winner, though the scores disagree", line)
            scores = None
        unplayed = any(part.unplayed for part in parts)
        told = Told(result, None if unplayed or stopped else scores, unplayed, stopped)
        return Outcome(told, in_id, "{:g}-{:g}".format(*marked) if marked else "")

    def _cell(self, name: str, cells: Cells, names: Names) -> Told:
        notation, written = self._notations[name], cells.get(name, "")
        if told := notation.given(written):
            return told
        if side := _side_named(name, written, names):
            return Told(side)
        if name == "winner" and written.isdecimal() and any(n[0].isdecimal() for n in names if n):
            raise ValueError(f"winner: got {quoted(written)}, who is neither player; mend it")
        return notation.read(written)

    def _beside(self, name: str, cells: Cells, names: Names, known: bool) -> Told:
        """A column that need not be understood where another gives the result."""
        if name not in cells:
            return (None if known else self._notations[name].given("")) or Told()
        if known and name == "score":
            return read_result(cells[name]) or Told()
        try:
            return self._cell(name, cells, names)
        except ValueError:
            if known:
                return Told()
            raise

    def _scored(self, cells: Cells, strict: bool) -> Told:
        texts = [cells.get(name, "") for name in SCORES]
        if not any(texts):
            return Told()
        try:
            white, black = scores = _scores(cells)
        except ValueError:
            marks = [read_result(text) for text in (*texts, "/".join(texts))]
            if marks[:2] == [Told(), Told()]:
                return Told()
            if any(mark and mark.unplayed for mark in marks):
                return Told(unplayed=True)
            if strict:
                raise
            return Told()
        # Programs write -1 and -1 for no score, unless scores in this file can be that low.
        placeholder = white == black < 0 and not self._has_low_scores
        return replace(Told(by_scores(white, black), scores), unplayed=placeholder)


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
