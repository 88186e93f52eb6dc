"""Who won a row's game, by whichever of its result, winner and score columns tell."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from rating_worker.importers.ids import TableIds
from rating_worker.importers.lookalikes import appearance
from rating_worker.importers.notes import Notes
from rating_worker.importers.results import Scores, Told, by_scores, read_result
from rating_worker.importers.rows import Options
from rating_worker.importers.table.cells import Cells, score
from rating_worker.importers.table.columns import KEYS, SCORES, SEATS
from rating_worker.importers.table.header import Header
from rating_worker.importers.table.notation import Notation
from rating_worker.importers.table.values import is_name, words_in
from rating_worker.rules.problems import quoted

# For each of two sides, all that the row calls it.
Names = Sequence[Sequence[str]]
# The columns that may call a side by its name.
_TEXT_FIELDS = ("result", "winner", "score")
_NOTHING = Told()
_OTHER_SIDE: dict[str | None, str] = {"white": "black", "black": "white"}
_ONE_SIDED = re.compile(r"\d|(?:w|l|win|won|loss|lost)\b", re.IGNORECASE)
# So many scores beside a winner column, hardly any of which favours the second side, have the
# winner's first.
_ENOUGH_FOR_WINNER_FIRST = 5


@dataclass(frozen=True, slots=True)
class Outcome:
    told: Told
    # What a derived id takes as the result of two players, and of two teams, and as the score.
    result_in_id: str | None
    places_in_id: str | None
    mark: str
    remarks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Named:
    """In place of a cell that names a player, so that rows with other players are alike."""

    # None for a number that is neither of two players' ids.
    side: str | None
    # By a start number, the team's name or a part of a name, which no derived id knows of.
    by_key: bool = False


_Cell = str | _Named | None


class Outcomes:
    def __init__(
        self, header: Header, options: Options, notes: Notes, names_in: Callable[[Cells], Names]
    ) -> None:
        columns = header.columns
        self._header, self._notes, self._names_in = header, notes, names_in
        self._notations = {
            name: Notation(name, columns.pairing, options.results, notes) for name in _TEXT_FIELDS
        }
        constant = options.constants.get("result", "")
        self._winners_first = columns.pairing == "winners" and not constant
        # The result of a row that states none.
        self._default = (
            Told("white") if self._winners_first else read_result(constant) or Told(constant)
        )
        self._scores_named = SCORES[0] in columns.index and SCORES[0] not in columns.assumed
        self._lowest_wins = options.lowest_wins
        self._names_the_loser = columns.names_the_loser
        self._winner_decides = (
            columns.field_shown("winner") in options.columns and "winner" in columns.index
        )
        self._has_low_scores = False
        # A column of scores and a side -> how many of those scores favour that side.
        self._favoured: Counter[tuple[str, str]] = Counter()
        # How often a column names the second side as the winner.
        self._second_named = 0
        white, black = (columns.index.get(seat, 0) for seat in SEATS)
        self._black_first = black < white and "black" in columns.index and not self._winners_first
        # Some write the visitors first and their score first too, and others do not.
        self._view_is_unclear = columns.pairing == "home" and not columns.named
        # A file has few different outcomes, once the names are out of them.
        self._decide = lru_cache(4096)(self._outcome)

    def see(self, cells: Cells) -> None:
        for name, notation in self._notations.items():
            if name not in cells:
                continue
            if isinstance(written := self._cell(name, cells), _Named):
                is_turned = name == "winner" and self._names_the_loser
                self._second_named += written.side == ("white" if is_turned else "black")
            elif written:
                self._second_named += name == "winner" and _may_mean_black(written)
                notation.see(written)
                if "winner" in cells and (told := read_result(written)) and told.scores:
                    self._favoured[name, by_scores(*told.scores)] += 1
        for name in SCORES:
            if name in cells and cells[name].startswith(("-", "\u2212")):
                with suppress(ValueError):
                    white, black = _scores([cells.get(each, "") for each in SCORES])
                    self._has_low_scores |= white != black and min(white, black) != -1

    def read(self, line: int, cells: Cells, needed: bool) -> Outcome:
        """A result is not `needed` of a game that was aborted, say."""
        outcome = self._decide(
            self._cell("result", cells),
            self._cell("winner", cells),
            self._cell("score", cells),
            (cells.get("white_score", ""), cells.get("black_score", "")),
            needed,
        )
        for remark in outcome.remarks:
            self._notes.count(remark, line)
        return outcome

    def _cell(self, name: str, cells: Cells) -> _Cell:
        written = cells.get(name)
        if written is None or (name != "winner" and not _may_be_a_name(written)):
            return written
        if self._notations[name].given(written):
            return written
        names = self._names_in(cells)
        if side := _side_named(name, written, names):
            return _Named(side)
        if name != "winner":
            return written
        stems = self._header.columns.stems or ("", "")
        keys = [[cells.get(key, ""), stem] for key, stem in zip(KEYS, stems, strict=True)]
        number = side_called(written, keys)
        if (number := side_hinted_at(written, names) if number is None else number) is not None:
            return _Named(SEATS[number], by_key=True)
        ids = [side[0] for side in (*names, *keys) if side]
        is_no_draw = written != "0" or not any(key for key, _ in keys)
        return (
            _Named(None)
            if written.isdecimal() and is_no_draw and any(map(str.isdecimal, ids))
            else written
        )

    def _outcome(
        self, result: _Cell, winner: _Cell, score: _Cell, texts: tuple[str, str], needed: bool
    ) -> Outcome:
        remarks: list[str] = []
        # Once one column gives the result, the others need not be understood.
        stated = _NOTHING if result is None else self._told("result", result)
        known = bool(stated.result or stated.unplayed or self._default.result or not needed)
        scored = self._scored(texts, remarks, strict=not (known or winner))
        # A score in one cell may have the winner's first, so it cannot stand in for their name.
        has_goals = self._among_scores("result", stated)
        is_spare = (known and not has_goals) or bool(scored.result)
        named = self._beside("winner", winner, remarks, is_spare and not self._winner_decides)
        text = self._beside("score", score, remarks, known or bool(scored.result or named.result))

        # Derived ids depend on this order.
        second, third = (scored, self._default) if self._scores_named else (self._default, scored)
        is_indirect = self._names_the_loser or (isinstance(winner, _Named) and winner.by_key)
        last = (text, named) if is_indirect else (named, text)
        source = next((t for t in (stated, second, third, *last) if t.result), _NOTHING)
        is_named = self._is_named(source, stated, scored, result is not None)
        in_id = source if needed or is_named else _NOTHING
        result_in_id, mark = TableIds.result(in_id, in_id is scored)

        written = result if source is stated else score if source is text else None
        if self._black_first and not named.result and source.result and isinstance(written, str):
            self._check_view(written)
        tie = "draw" if self._winners_first and "draw" in (scored.result, text.result) else None
        places_in_id = stated.result or (last[0] is named and named.result) or tie or source.result

        parts = {"result": stated, "white_score": scored, "winner": named, "score": text}
        unplayed = any(told.unplayed for told in parts.values())
        stopped = any(told.stopped for told in parts.values())
        meant = {
            name: self._as_meant(name, told, named.result, remarks) for name, told in parts.items()
        }
        decisive = next((meant[name] for name in parts if parts[name] is source), source)
        if (text.decider or text.stopped) and meant["score"].result != "draw":
            tie = None
        ending = meant["result"].result or named.result or tie or decisive.result
        if ending == "draw" and needed and not named.result and (stated.decider or text.decider):
            raise ValueError(
                "result: the sets are level, and the bracket may belong to the last one; write a "
                "deciding tie-break as in [10-7], or for a draw leave the bracket out"
            )
        if stopped and needed and not ending:
            raise ValueError(
                "result: the game was given up, so its score does not show who won; "
                "add a winner column"
            )
        scores = None
        if not (unplayed or stopped):
            if needed and self._is_overruled(meant):
                ending = named.result
            shown = (self._among_scores(it, meant[it]) for it in ("white_score", "result", "score"))
            scores = next(filter(None, shown), None)
        if scores and self._by_scores(scores) not in (ending, "draw"):
            remarks.append("Rated by the result or winner, though the scores disagree")
            scores = None
        told = Told(ending, scores, unplayed, stopped)
        return Outcome(told, result_in_id, places_in_id or ending, mark, tuple(remarks))

    def _by_scores(self, scores: Scores) -> str:
        return by_scores(*(scores[::-1] if self._lowest_wins else scores))

    def _as_meant(self, name: str, told: Told, winner: str | None, remarks: list[str]) -> Told:
        """A score need not have white's first, and the higher need not be the better."""
        if told.stopped:
            return Told(stopped=True)
        if not (scores := self._among_scores(name, told)) or told.result != by_scores(*scores):
            return told
        if told.decider in SEATS:
            scores = scores[0] + (told.decider == "white"), scores[1] + (told.decider == "black")
        first, second = (self._favoured[name, seat] for seat in SEATS)
        usual, rare = (second, first) if self._lowest_wins else (first, second)
        # One row may be a slip.
        is_plenty = usual >= _ENOUGH_FOR_WINNER_FIRST and self._second_named > 1
        if winner == "black" and (is_plenty or self._winner_decides) and usual > 20 * rare:
            remarks.append("With the score turned round, since scores have the winner's first")
            scores = scores[::-1]
        return replace(told, result=self._by_scores(scores), scores=scores)

    def _is_overruled(self, meant: dict[str, Told]) -> bool:
        """Whether the column that --column names as the winner's has the last word over a score.

        Columns that disagree otherwise make the row invalid. Level scores agree with any winner.
        """
        claims = {"white": self._default} if self._winners_first else {}
        scores = [name for name, told in meant.items() if self._among_scores(name, told)]
        for name, told in meant.items():
            is_level = told.result == "draw" and (name in scores or self._winners_first)
            if told.result and not is_level:
                claims[name] = told
        if len({told.result for told in claims.values()}) < 2:
            return False
        words = {told.result for name, told in claims.items() if name not in scores}
        if self._winner_decides and "winner" in claims and len(words) == 1:
            return True
        first = min(claims, key=scores.__contains__)
        other = next(name for name in claims if claims[name].result != claims[first].result)
        titles = [self._title(first), self._title(other)]
        cure = f"mend the row, or if {quoted(titles[1])} means something else, give " + " ".join(
            f"--unused {shlex.quote(self._title(name))}"
            for name in (SCORES if other in SCORES else [other])
        )
        if first == "winner" and other in scores:
            field = self._header.columns.field_shown(first)
            option = f"--column {field}={shlex.quote(titles[0])}"
            cure = f"mend the row, or if the {field} is right, give {option}"
        if other in scores and claims[first].result in SEATS and not self._lowest_wins:
            cure += "; if the lower score is always the better, give --lowest-wins"
        raise ValueError(
            f"result: the columns {quoted(titles[0])} and {quoted(titles[1])} disagree about who "
            f"won; {cure}"
        )

    def _title(self, name: str) -> str:
        columns = self._header.columns
        others = columns.seats[0] if name == "white" else columns.joined.get("sets", [0])
        return self._header.title(columns.index.get(name, others[0]))

    def _check_view(self, written: str) -> None:
        """3-1 and W speak for one side, and here the second side has the first column."""
        if not _ONE_SIDED.match(written):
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

    def _is_named(self, source: Told, stated: Told, scored: Told, has_result: bool) -> bool:
        """Whether it came from a column, or a --set, that has a result's own name."""
        if source is stated or has_result:
            return source is stated
        if source is scored:
            return self._scores_named
        return source is self._default and not self._winners_first

    def _among_scores(self, name: str, told: Told) -> Scores | None:
        """In one cell, 1-0 is a score only in a column that has others."""
        return told.scores if name in SCORES or self._notations[name].has_scores else None

    def _told(self, name: str, cell: str | _Named) -> Told:
        """Never the same object twice, since the columns are told apart by that."""
        is_turned = name == "winner" and self._names_the_loser
        if isinstance(cell, str):
            told = self._notations[name].read(cell)
            # --result says who won, whichever column the text is in.
            is_turned &= not self._notations[name].given(cell)
        elif cell.side is None:
            raise ValueError("winner: got a number that is neither player's; mend it")
        else:
            told = Told(cell.side)
        result = _OTHER_SIDE.get(told.result, told.result) if is_turned else told.result
        return replace(told, result=result)

    def _beside(self, name: str, cell: _Cell, remarks: list[str], known: bool) -> Told:
        """A column that need not be understood where another gives the result."""
        if cell is None:
            return (None if known else self._notations[name].given("")) or _NOTHING
        if known and name == "score":
            if (told := read_result(cell) if isinstance(cell, str) else None) is None:
                remarks.append("The score column is not used where it holds no score")
            return replace(told) if told else _NOTHING
        try:
            return self._told(name, cell)
        except ValueError:
            if not known:
                raise
            remarks.append(f"The {name} column is not used where it names neither side")
            return _NOTHING

    def _scored(self, texts: tuple[str, str], remarks: list[str], strict: bool) -> Told:
        if not any(texts):
            return _NOTHING
        try:
            white, black = scores = _scores(texts)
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
            remarks.append("Taken as played out, though a score of -1 may mean a forfeit")
        return Told(by_scores(white, black), scores)


def _scores(texts: Sequence[str]) -> Scores:
    white, black = map(score, SCORES, texts)
    return white, black


def side_called(written: str, names: Names) -> int | None:
    """Exactly, or else as a person would read it."""
    for same in (str, appearance):
        wanted = same(written)
        sides = [n for n, side in enumerate(names) if wanted in map(same, side)]
        if len(sides) == 1:
            return sides[0]
    return None


def side_hinted_at(written: str, names: Names) -> int | None:
    """By a part of a name, or by all of a team's names in one cell."""
    words = set(words_in(written)) if len(written) > 1 and is_name(written) else None
    sides = [
        n for n, side in enumerate(names) if words and words <= {"and", *words_in(" ".join(side))}
    ]
    return sides[0] if len(sides) == 1 else None


def _may_mean_black(winner: str) -> bool:
    return winner == "2" or read_result(winner) == Told("black")


@lru_cache(4096)
def _may_be_a_name(written: str) -> bool:
    """Of a cell in a result or score column."""
    if len(written) < 2 or read_result(written):
        return written.isalpha() and written.lower() not in ("white", "black", "draw")
    return True


def _side_named(field: str, written: str, names: Names) -> str | None:
    # A player may be called Black, H or 1. Only a winner column always means the player by that.
    is_result = field != "winner" and (len(written) < 2 or read_result(written))
    if is_result and not any(written in side for side in names):
        return None
    side = side_called(written.removesuffix(" won").removesuffix(" wins"), names)
    return None if side is None else SEATS[side]
