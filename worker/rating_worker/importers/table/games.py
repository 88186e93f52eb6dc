"""Makes a game of a row's cells."""

import json
import re
from typing import Any, get_args

from rating_schemas.fields import Termination
from rating_worker.errors import RatingError
from rating_worker.importers.clocks import clock_fields
from rating_worker.importers.endings import NOT_YET, UNPLAYED, termination_of, unplayed
from rating_worker.importers.ids import TableIds
from rating_worker.importers.notes import Notes
from rating_worker.importers.results import Told
from rating_worker.importers.rows import Options, Row
from rating_worker.importers.table.cells import Cells, is_true
from rating_worker.importers.table.headings import MARKS, SCORES, SEATS, Columns
from rating_worker.importers.table.outcomes import TEXT_FIELDS, Outcome, Outcomes
from rating_worker.importers.table.sides import Side, as_sides, placed_sides, players_of
from rating_worker.importers.table.times import Times
from rating_worker.wire.entries import MODELS

_RESULT_FIELDS = {"result", "winner", "score", "sets", *SCORES, "sides", "side 1 place"}
# With any of these, a game can be over and have no result.
_UNRATED = {
    "termination": ("aborted", "abandoned", "timeout_takeover"),
    "mode": ("offline", "pass_and_play"),
    "white_kind": ("computer",),
    "black_kind": ("computer",),
}
_BETWEEN_PARTNERS = re.compile(r"\w ?([&/+]) ?\w")
# A forfeit's short marks mean other things in a remark: FT is also full time.
_SHORT_MARKS = ("f", "ft", "def", "def.")


class GameReader:
    """Sees every row first, then settles what the file means as a whole, then reads each row."""

    def __init__(self, columns: Columns, event_type: str, options: Options, notes: Notes) -> None:
        self.notes = notes
        self._columns = columns
        self._options = options
        self._ids = TableIds(columns.assumed, columns.named, options)
        self._times = Times(self._ids, options, notes)
        self._outcomes = Outcomes(columns, options, notes)
        self._defaults = {"type": event_type, **options.constants}
        self._fields = MODELS[event_type].model_fields.keys() - {
            "type",
            "ended_at",
            "result",
            *SCORES,
        }
        self._has_results = bool(_RESULT_FIELDS & {*columns.index, *columns.joined})
        # Each game adds its hash, and takes away that of its mirror image.
        self._mirrors: int | None = None
        if "rated" not in {*columns.index, *self._defaults}:
            self._defaults["rated"] = "true"
            notes.say(
                "There is no rated column, so the games are rated. Else give --set rated=false."
            )
        self._neutral = columns.pairing in ("winners", "winners turned", "opponents")
        if self._neutral and columns.shape == "pairs" and not options.partners:
            notes.say("The file does not say who had the first side, so the games are neutral.")

    def see(self, line: int, cells: Cells) -> None:
        if "sets" in cells:
            cells.setdefault("score", cells["sets"])
        self._times.see(line, cells)
        self._outcomes.see(cells, self._names(cells))
        if self._columns.pairing == "opponents" and not self._columns.named:
            day, player, opponent = map(cells.get, ("ended_at", *SEATS))
            difference = hash((day, player, opponent)) - hash((day, opponent, player))
            self._mirrors = (self._mirrors or 0) + difference

    def settle(self) -> None:
        self._times.settle()
        if self._mirrors == 0:
            raise RatingError(
                "Each game seems to be listed twice, once for each player, and would count twice. "
                "Keep one row of each. If they are different games, name the players' columns "
                "with --column white=HEADING --column black=HEADING."
            )

    def row(self, line: int, cells: Cells) -> Row | None:
        """None for a fixture: importing it would use up its id."""
        columns = self._columns
        if cells.get("sides", "").startswith("["):
            return self.game(line, cells, {"sides": cells["sides"]})
        if len(columns.sides) > 2 or columns.shape == "placings" or "side 1 place" in cells:
            placed = placed_sides(columns, cells, self._options.partners, self.notes, line)
            return self.game_of_sides(line, cells, placed)

        teams = players_of(columns, cells, self._options.partners)
        outcome = self._outcomes.read(line, cells, self._names(cells), self._needs_result(cells))
        told = outcome.told
        if self._is_fixture(cells, told) and all(teams):
            advice = "If these are draws, give --result =draw." if "winner" in columns.index else ""
            self.notes.leave_out("with no result yet", line, advice)
            return None
        ending = self._ending(line, cells, told)
        result = None if ending == {"termination": "abandoned"} and told.scores else told.result
        if any(len(team) > 1 for team in teams):
            if len(teams[0]) != len(teams[1]) and all(teams):
                self.notes.count("With teams of different sizes, so a player may be missing", line)
            places = {"white": (1, 2), "black": (2, 1), "draw": (1, 1)}.get(
                result or "", (None,) * 2
            )
            sides = as_sides(
                [Side([*team], place) for team, place in zip(teams, places, strict=True)]
            )
            return self.game(line, cells, {"sides": json.dumps(sides), **ending}, outcome.mark)
        return self._duel(line, cells, teams, outcome, {"result": result, **ending})

    def _duel(
        self,
        line: int,
        cells: Cells,
        teams: list[list[str]],
        outcome: Outcome,
        more: dict[str, Any],
    ) -> Row:
        more |= {seat: team[0] for seat, team in zip(SEATS, teams, strict=True) if team}
        if scores := outcome.told.scores:
            more |= dict(zip(SCORES, scores, strict=True))
        neutral = cells.get("neutral", "").lower()
        if neutral and not is_true(neutral) and neutral not in ("false", "0", "0.0", "no"):
            self.notes.count("The neutral column is not used where it is neither yes nor no", line)
        elif neutral or self._neutral:
            more["neutral"] = self._neutral or is_true(neutral)
        partnered = [_BETWEEN_PARTNERS.search(cells.get(seat, "")) for seat in SEATS]
        if partnered[0] and partnered[1] and not self._options.partners:
            advice = f"If they are partners, give --partners '{partnered[0][1]}'."
            self.notes.count("Taken as one player a side, though both read like two", line, advice)
        row = self.game(line, cells, more, outcome.mark)
        if outcome.result_in_id != more["result"]:
            row.in_id["result"] = outcome.result_in_id
        return row

    def game_of_sides(self, line: int, cells: Cells, sides: list[Side]) -> Row | None:
        told = Told("placed" if any(side.place for side in sides) else None)
        if self._is_fixture(cells, told) and len(sides) > 1:
            self.notes.leave_out("with no result yet", line)
            return None
        ending = self._ending(line, cells, Told())
        return self.game(line, cells, {"sides": json.dumps(as_sides(sides)), **ending})

    def game(self, line: int, cells: Cells, more: dict[str, Any], score: str = "") -> Row:
        fields: dict[str, Any] = dict(self._defaults)
        if "time_control" in cells:
            fields |= clock_fields(cells["time_control"], _is_online(cells), self.notes, line)
        unread = {*SEATS, "sides", "neutral"}
        fields |= {n: v for n, v in cells.items() if n in self._fields and n not in unread}
        if cells.get("game", "").isdecimal() and "game" not in self._options.columns:
            self.notes.say("The column 'game' is not used where it holds numbers.")
            fields["game"] = self._defaults.get("game")
        if "type" in cells:
            self.notes.say("The column 'type' is not used where it holds no type of event.")
        fields["ended_at"], time_in_id = self._times.read(line, cells)
        fields |= more
        in_id = {} if time_in_id == fields["ended_at"] else {"ended_at": time_in_id}
        if fields["type"] != "game.ended":
            in_id |= self._ids.of_correction(cells)
        content = {name: value for name, value in fields.items() if value is not None}
        tournament = " ".join(cells.get(name, "") for name in ("event", "tournament", "season"))
        return Row(
            line,
            content,
            self._ids.marks(cells, MARKS, score),
            in_id,
            tournament,
            cells.get("round", ""),
        )

    def _names(self, cells: Cells) -> list[list[str]]:
        if cells.keys().isdisjoint(TEXT_FIELDS):
            return []
        teams = players_of(self._columns, cells, self._options.partners)[:2]
        return [
            [*filter(None, (cells.get(seat), cells.get(f"{seat}_name"))), *team]
            for seat, team in zip(SEATS, teams, strict=True)
        ]

    def _is_fixture(self, cells: Cells, told: Told) -> bool:
        if any(NOT_YET.fullmatch(cells.get(name, "")) for name in ("termination", "remark")):
            # Such a file often has 0 and 0 for the scores to come.
            return told.result is None or (told.result == "draw" and not any(told.scores or [1]))
        if told.unplayed:
            # A placeholder for scores, under an id that the game will need once it is played.
            is_new = "game_id" in cells and self._defaults["type"] == "game.ended"
            return is_new and cells.get(SCORES[0], "").startswith("-")
        if told.result or "half_moves" in cells:
            return False
        has_results = self._has_results or self._columns.shape != "pairs"
        return has_results and self._needs_result(cells) and "termination" not in cells

    def _needs_result(self, cells: Cells) -> bool:
        return not any(
            (cells.get(name) or self._defaults.get(name, "")).lower() in values
            for name, values in _UNRATED.items()
        )

    def _ending(self, line: int, cells: Cells, told: Told) -> dict[str, str]:
        if told.unplayed or self._remarked_unplayed(line, cells):
            return {"termination": unplayed(self.notes, line)}
        words = cells.get("termination")
        if not words:
            if told.stopped:
                self.notes.count("Taken as resigned, since a player retired during play", line)
            return {"termination": "resignation"} if told.stopped else {}
        ours = re.sub("[ -]", "_", words.lower())
        if ours in get_args(Termination) and not (ours == "abandoned" and _is_online(cells)):
            return {"termination": ours}
        players, won = [cells.get(seat, "") for seat in SEATS], told.result in SEATS
        return {
            "termination": termination_of(words, players, won, _is_online(cells), self.notes, line)
        }

    def _remarked_unplayed(self, line: int, cells: Cells) -> bool:
        remark, forfeit = cells.get("remark", "").lower(), cells.get("forfeit", "").lower()
        forfeit = "" if forfeit in ("no", "n", "0", "f", "false", "-") else forfeit
        if not (remark or forfeit):
            return False
        marks = [mark for mark in UNPLAYED.findall(remark) if mark not in _SHORT_MARKS]
        if marks == [remark] or is_true(forfeit) or UNPLAYED.fullmatch(forfeit):
            return True
        if marks or forfeit or re.search("abandon|abort|postpon|annul", remark):
            self.notes.count("Taken as played out, though a remark may say otherwise", line)
        return False


def _is_online(cells: Cells) -> bool:
    return bool(re.search(r"lichess|chess\.com", cells.get("site", ""), re.IGNORECASE))
