"""Teams and tables of more than two players, from a row for each game."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Options
from rating_worker.importers.table.cells import Cells, score
from rating_worker.importers.table.columns import SEATS, Columns
from rating_worker.importers.table.outcomes import side_called
from rating_worker.rules.problems import quoted

_PLACE = re.compile(r"(?:t-?|=|#)?(\d{1,9})(?:st|nd|rd|th|[.,]0*|=|e\+00)?")
_UNFINISHED = re.compile(r"dnf|dsq|dq|ret|retired|nc|eliminated")
_LAST = -1
_as_json = json.JSONEncoder(check_circular=False).encode
_ONE_A_SIDE = [[seat] for seat in SEATS]
_DOUBLES = (
    "give each player a place or a score, or for teams repeat --column white=HEADING and "
    "--column black=HEADING, or head the columns team1_player1, team1_player2 and so on"
)


@dataclass
class Side:
    players: list[str | dict[str, Any]]
    place: int | None = None
    points: float | None = None

    @property
    def ids(self) -> list[str]:
        return [player if isinstance(player, str) else player["id"] for player in self.players]


def players_of(columns: Columns, cells: Cells, partners: str | None) -> list[list[str]]:
    teams = []
    # In a team, a dash stands for an empty seat.
    empty = "-" if columns.sides else ""
    for seats in columns.sides or _ONE_A_SIDE:
        team = [name for seat in seats if (name := cells.get(seat, empty)) != empty]
        if partners:
            team = [name.strip() for cell in team for name in cell.split(partners) if name.strip()]
        teams.append(team)
    return teams


def place_of(written: str, who: str, notes: Notes, line: int) -> int | None:
    if not written:
        return None
    if _UNFINISHED.fullmatch(written.lower()):
        notes.count("Tied for last, as not having finished", line)
        return _LAST
    if not (match := _PLACE.fullmatch(written.lower())) or not int(match[1]):
        raise ValueError(
            f"place: got {quoted(written)} for {quoted(who)}; write a whole number from 1"
        )
    return int(match[1])


def placed_sides(
    columns: Columns, cells: Cells, options: Options, notes: Notes, line: int
) -> list[Side]:
    """By the order of the columns, their places, their scores, or the winner's name."""
    sides, teams = [], players_of(columns, cells, options.partners)
    for number, team in enumerate(teams, 1):
        if team:
            place = place_of(cells.get(f"side {number} place", ""), team[0], notes, line)
            written = cells.get(f"side {number} score") if place is None else None
            points = score(f"side {number} score", written) if written else None
            sides.append(Side([*team], number if columns.shape == "placings" else place, points))
    has_places = any(side.place for side in sides)
    if not has_places and any(side.points is not None for side in sides):
        if len(sides) > 2 and all(side.points is None for side in sides[2:]):
            raise ValueError(f"score: only two of the players have one; {_DOUBLES}")
        place_by_points(sides, options.lowest_wins, notes)
    written = cells.get("winner") or cells.get("result") or cells.get("score")
    winner = side_called(written, list(filter(None, teams))) if written else None
    if winner is not None and sides[winner].place not in (None, best_place(sides)):
        is_last = sides[winner].place == max(side.place or 0 for side in sides)
        may_be_lowest = is_last and not (has_places or options.lowest_wins)
        cure = "if the lowest score wins, give --lowest-wins" if may_be_lowest else "mend one"
        raise ValueError(
            f"winner: {quoted(written)} is not first by the "
            f"{'places' if has_places else 'scores'}, so two columns disagree about who won; {cure}"
        )
    if written and sides and not (has_places or sides[0].place):
        if winner is None:
            raise ValueError(
                f"result: got {quoted(written)}, who is none of the players; {_DOUBLES}"
            )
        for number, side in enumerate(sides):
            side.place = 1 if number == winner else 2
    return sides


def best_place(sides: list[Side]) -> int | None:
    return min((side.place for side in sides if side.place and side.place != _LAST), default=None)


def place_by_points(sides: list[Side], lowest_wins: bool, notes: Notes | None) -> None:
    """`notes` is None where a winner column has the last word, so that nothing is assumed."""
    if notes and not lowest_wins:
        notes.say("There are no places, so the highest score wins. Else give --lowest-wins.")
    for side, place in zip(sides, _places_by_points(sides, lowest_wins), strict=True):
        side.place = place


def _places_by_points(sides: list[Side], lowest_wins: bool) -> list[int | None]:
    points = sorted((it.points for it in sides if it.points is not None), reverse=not lowest_wins)
    return [None if side.points is None else points.index(side.points) + 1 for side in sides]


def places_of(sides: list[Side]) -> list[int | None]:
    last = max((side.place or 0 for side in sides), default=0) + 1
    return [last if side.place == _LAST else side.place for side in sides]


def places_in_id(sides: list[Side]) -> list[int | None]:
    """A derived id goes by the highest score, whatever else decides the game."""
    if all(side.points is not None for side in sides):
        return _places_by_points(sides, lowest_wins=False)
    return places_of(sides)


def as_json(players: Iterable[Sequence[object]], places: Iterable[int | None]) -> str:
    sides = [
        {"players": team, "place": place} if place else {"players": team}
        for team, place in zip(players, places, strict=True)
    ]
    return _as_json(sides)
