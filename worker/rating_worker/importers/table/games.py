"""Makes a game of a row's cells."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from rating_schemas.fields import Termination
from rating_worker.importers.endings import NOT_YET, UNPLAYED, termination_of, unplayed
from rating_worker.importers.ids import TableIds
from rating_worker.importers.notes import Notes
from rating_worker.importers.results import Told
from rating_worker.importers.rows import Options, Row
from rating_worker.importers.table.cells import Cells, is_true
from rating_worker.importers.table.chess_tags import ChessTags, is_online
from rating_worker.importers.table.columns import MARKS, SCORES, SEATS
from rating_worker.importers.table.doubts import Doubts
from rating_worker.importers.table.header import Header
from rating_worker.importers.table.outcomes import Outcome, Outcomes
from rating_worker.importers.table.sides import (
    Side,
    as_json,
    placed_sides,
    places_in_id,
    places_of,
    players_of,
)
from rating_worker.importers.table.times import Times
from rating_worker.importers.tournaments import label_of
from rating_worker.rules.problems import quoted
from rating_worker.wire.entries import MODELS

_PLACES: dict[str | None, tuple[int, ...]] = {"white": (1, 2), "black": (2, 1), "draw": (1, 1)}
# These fields of an event are worked out, and not taken from their cells as they stand.
_WORKED_OUT = {"type", "ended_at", "result", *SCORES, *SEATS, "sides", "neutral", "tournament"}
_TOURNAMENT = ("event", "tournament", "tournament_id", "season")
# With any of these, a game can be over and have no result.
_UNRATED = {
    "termination": ("aborted", "abandoned", "timeout_takeover"),
    "mode": ("offline", "pass_and_play"),
    "white_kind": ("computer",),
    "black_kind": ("computer",),
}
_BETWEEN_PARTNERS = re.compile(r"([&/+])(?:(?<=\w.)|(?<=\w .)) ?\w")
# What people write for a player whom they do not know, or for none.
_NOBODY = "?-\u2013\u2014 "
# A forfeit's short marks mean other things in a remark: FT is also full time.
_SHORT_MARKS = ("f", "ft", "def", "def.")


class GameReader:
    """Sees every row first, then settles what the file means as a whole, then reads each row."""

    def __init__(self, header: Header, options: Options, notes: Notes, doubts: Doubts) -> None:
        self.notes, self.options = notes, options
        columns = self._columns = header.columns
        self._doubts = doubts
        marks = [name for name in MARKS if name in columns.index]
        self._ids = TableIds(columns.assumed, columns.named, options, marks)
        self._times = Times(self._ids, options, notes)
        self._outcomes = Outcomes(header, options, notes, self._names)
        self._tags = ChessTags(columns, options, notes)
        self._defaults = {"type": options.row_type, **options.constants}
        fields = MODELS[options.row_type].model_fields
        self._fields = [it for it in columns.index if it in fields and it not in _WORKED_OUT]
        self._tournament = [name for name in _TOURNAMENT if name in columns.index]
        self._unrated = [it for it in _UNRATED if it in columns.index or it in self._defaults]
        self._has_results = bool(columns.results)
        self._has_places = len(columns.sides) > 2 or columns.shape == "placings"
        # Each game adds its hash and subtracts that of its mirror image, so this ends at 0 if
        # every game is listed once for each player.
        self._mirrors: int | None = None
        if "rated" not in {*columns.index, *self._defaults}:
            self._defaults["rated"] = "true"
            unless = ", unless their event is casual" if "event" in columns.index else ""
            notes.say(
                f"There is no rated column, so the games are rated{unless}. Else give --set "
                "rated=false."
            )
        self._neutral = columns.pairing in ("winners", "winners turned", "opponents")
        if self._neutral and columns.shape == "pairs" and not options.partners:
            notes.say("The file does not say who had the first side, so the games are neutral.")

    def see(self, line: int, cells: Cells) -> None:
        if "sets" in cells:
            cells.setdefault("score", cells["sets"])
        self._times.see(line, cells)
        self._outcomes.see(cells)
        if self._columns.pairing == "opponents" and not self._columns.named:
            day, player, opponent = map(cells.get, ("ended_at", *SEATS))
            difference = hash((day, player, opponent)) - hash((day, opponent, player))
            self._mirrors = (self._mirrors or 0) + difference

    def settle(self) -> None:
        self._times.settle()
        if self._mirrors == 0:
            self.notes.refusals.append(
                "Each game seems to be listed twice, once for each player, and would count twice. "
                "Keep one row of each. Only if they are different games, name the players' "
                "columns with --column white=HEADING --column black=HEADING."
            )

    def row(self, line: int, cells: Cells) -> Row | None:
        """None for a game that is yet to be played: importing it would use up its id."""
        columns = self._columns
        if cells.get("sides", "").startswith("["):
            return self._game(line, cells, {"sides": cells["sides"]})
        if self._has_places or "side 1 place" in cells:
            placed = placed_sides(columns, cells, self.options, self.notes, line)
            return self.game_of_sides([line], cells, placed)

        white, black = teams = players_of(columns, cells, self.options.partners)
        outcome = self._outcomes.read(line, cells, self._needs_result(cells))
        told = outcome.told
        if self._is_fixture(cells, told) and white and black:
            advice = "If these are draws, give --result =draw." if "winner" in columns.index else ""
            self.notes.leave_out("with no result yet", line, advice)
            return None
        _refuse_nobody(white + black, cells)
        more: dict[str, Any] = self._ending(line, cells, told)
        result = None if told.scores and more.get("termination") == "abandoned" else told.result
        places = _PLACES.get(result, ())
        if not told.unplayed:
            self._doubts.see((line,), teams, places, told.scores)
        if len(white) > 1 or len(black) > 1:
            if len(white) != len(black) and white and black:
                self.notes.count("With teams of different sizes, so a player may be missing", line)
            more["sides"] = as_json(teams, places or (None, None))
            row = self._game(line, cells, more)
            if result and outcome.places_in_id != result:
                row.in_id["sides"] = as_json(teams, _PLACES.get(outcome.places_in_id, places))
        else:
            more["result"] = result
            row = self._duel(line, cells, teams, outcome, more)
        row.score_in_id = outcome.mark
        row.scores = told.scores and (told.scores[::-1] if result == "black" else told.scores)
        return row

    def _duel(
        self,
        line: int,
        cells: Cells,
        teams: list[list[str]],
        outcome: Outcome,
        more: dict[str, Any],
    ) -> Row:
        white, black = teams
        more["white"] = white[0] if white else self._defaults.get("white")
        more["black"] = black[0] if black else self._defaults.get("black")
        if scores := outcome.told.scores:
            more["white_score"], more["black_score"] = scores
        neutral = cells.get("neutral", "").lower()
        if neutral and not is_true(neutral) and neutral not in ("false", "0", "0.0", "no"):
            self.notes.count("The neutral column is not used where it is neither yes nor no", line)
        elif neutral or self._neutral:
            more["neutral"] = self._neutral or is_true(neutral)
        joint = _BETWEEN_PARTNERS.search(cells.get("white", ""))
        if joint and _BETWEEN_PARTNERS.search(cells.get("black", "")) and not self.options.partners:
            advice = f"If they are partners, give --partners '{joint[1]}'."
            self.notes.count("Taken as one player a side, though both read like two", line, advice)
        row = self._game(line, cells, more)
        if outcome.result_in_id != more["result"]:
            row.in_id["result"] = outcome.result_in_id
        return row

    def game_of_sides(self, lines: Sequence[int], cells: Cells, sides: list[Side]) -> Row | None:
        line, places = lines[0], places_of(sides)
        if self._is_fixture(cells, Told("placed" if any(places) else None)) and len(sides) > 1:
            self.notes.leave_out("with no result yet", line)
            return None
        _refuse_nobody([name for side in sides for name in side.ids], cells)
        ranked = tuple(filter(None, places)) if all(places) else ()
        self._doubts.see(lines, [side.ids for side in sides], ranked)
        teams = [side.players for side in sides]
        ending = self._ending(line, cells, Told())
        row = self._game(line, cells, {"sides": as_json(teams, places), **ending})
        if (in_id := places_in_id(sides)) != places:
            row.in_id["sides"] = as_json(teams, in_id)
        return row

    def _game(self, line: int, cells: Cells, more: dict[str, Any]) -> Row:
        fields: dict[str, Any] = self._defaults.copy()
        fields["ended_at"], time_in_id = self._times.read(line, cells)
        in_id: dict[str, Any] = {}
        if self._tags.are_there:
            fields |= self._tags.fields(line, cells, more, self._times.order)
            in_id = self._ids.without_tags(fields, cells)
        for name in self._fields:
            if name in cells:
                fields[name] = cells[name]
        if cells.get("game", "").isdecimal() and "game" not in self.options.columns:
            self.notes.say("The column 'game' is not used where it holds numbers.")
            fields["game"] = self._defaults.get("game")
        if "type" in cells:
            self.notes.say("The column 'type' is not used where it holds no type of event.")
        fields |= more
        if time_in_id != fields["ended_at"]:
            in_id["ended_at"] = time_in_id
        row = Row(line, fields, self._ids.marks(cells), "", in_id, "", cells.get("round", ""))
        if self._tournament:
            row.tournament = " ".join([cells.get(name, "") for name in self._tournament])
            if label := _label(cells):
                fields.pop("tournament", None)
                row.label = label
        if fields["type"] != "game.ended":
            in_id |= self._ids.of_correction(cells)
        return row

    def _names(self, cells: Cells) -> list[list[str]]:
        teams = players_of(self._columns, cells, self.options.partners)[:2]
        return [
            [*filter(None, (cells.get(seat), cells.get(f"{seat}_name"))), *team]
            for seat, team in zip(SEATS, teams, strict=True)
        ]

    def _is_fixture(self, cells: Cells, told: Told) -> bool:
        statuses = filter(None, (cells.get("termination"), cells.get("remark")))
        if any(map(NOT_YET.fullmatch, statuses)):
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
        for name in self._unrated:
            if (cells.get(name) or self._defaults.get(name, "")).lower() in _UNRATED[name]:
                return False
        return True

    def _ending(self, line: int, cells: Cells, told: Told) -> dict[str, str]:
        if told.unplayed or self._remarked_unplayed(line, cells):
            return {"termination": unplayed(self.notes, line)}
        words = cells.get("termination")
        if not words:
            if told.stopped:
                self.notes.count("Taken as resigned, since a player retired during play", line)
            return {"termination": "resignation"} if told.stopped else {}
        ours = re.sub("[ -]", "_", words.lower())
        if ours in get_args(Termination) and not (ours == "abandoned" and is_online(cells)):
            return {"termination": ours}
        players, won = [cells.get(seat, "") for seat in SEATS], told.result in SEATS
        termination = termination_of(words, players, won, is_online(cells), self.notes, line)
        return {"termination": termination}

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


def _refuse_nobody(names: list[str], cells: Cells) -> None:
    for name in names:
        if not name.strip(_NOBODY) and not any(
            cells.get(seat) == name and cells.get(f"{seat}_kind", "account") != "account"
            for seat in SEATS
        ):
            raise ValueError(
                f"players: {quoted(name)} is nobody's name; write the player's, or remove the row"
            )


def _label(cells: Cells) -> tuple[str, str] | None:
    own_id = cells.get("tournament_id", "")
    name = cells.get("tournament") or cells.get("event")
    return label_of(name, own_id or cells.get("season", "")) if name else label_of(own_id)
