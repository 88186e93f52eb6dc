"""Teams and tables of more than two players, from a row for each game."""

import re
from dataclasses import dataclass
from typing import Any

from rating_worker.importers.notes import Notes
from rating_worker.importers.table.cells import Cells, score
from rating_worker.importers.table.headings import SEATS, Columns
from rating_worker.importers.table.outcomes import side_called
from rating_worker.rules.problems import quoted

_PLACE = re.compile(r"(?:t-?|=|#)?(\d{1,9})(?:st|nd|rd|th|[.,]0*|=|e\+00)?")
_UNFINISHED = re.compile(r"dnf|dsq|dq|ret|retired|nc|eliminated")
_LAST = -1
_DOUBLES = (
    "give each player a place or a score, or for teams head the columns team1_player1, "
    "team1_player2 and so on"
)


@dataclass
class Side:
    players: list[str | dict[str, Any]]
    place: int | None = None
    points: float | None = None


def players_of(columns: Columns, cells: Cells, partners: str | None) -> list[list[str]]:
    teams = []
    for names in columns.sides or [[seat] for seat in SEATS]:
        team = [cells[name] for name in names if name in cells]
        # A dash stands for an empty seat.
        team = [name for name in team if name != "-" or not columns.sides]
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
    columns: Columns, cells: Cells, partners: str | None, notes: Notes, line: int
) -> list[Side]:
    """By the order of the columns, their places, their scores, or the winner's name."""
    sides, teams = [], players_of(columns, cells, partners)
    for number, team in enumerate(teams, 1):
        if team:
            place = place_of(cells.get(f"side {number} place", ""), team[0], notes, line)
            written = cells.get(f"side {number} score") if place is None else None
            points = score(f"side {number} score", written) if written else None
            sides.append(Side([*team], number if columns.shape == "placings" else place, points))
    if any(side.place for side in sides):
        return sides
    if any(side.points is not None for side in sides):
        if len(sides) > 2 and all(side.points is None for side in sides[2:]):
            raise ValueError(f"score: only two of the players have one; {_DOUBLES}")
        place_by_points(sides, notes)
    written = cells.get("winner") or cells.get("result") or cells.get("score")
    winner = side_called(written, list(filter(None, teams))) if written else None
    if winner is not None and sides[winner].place not in (None, 1):
        raise ValueError(
            f"winner: {quoted(written)} has not the highest score; give places instead"
        )
    if written and sides and not sides[0].place:
        if winner is None:
            raise ValueError(
                f"result: got {quoted(written)}, who is none of the players; {_DOUBLES}"
            )
        for number, side in enumerate(sides):
            side.place = 1 if number == winner else 2
    return sides


def place_by_points(sides: list[Side], notes: Notes) -> None:
    notes.say("There are no places, so the highest score wins. Else add places.")
    points = sorted((side.points for side in sides if side.points is not None), reverse=True)
    for side in sides:
        side.place = None if side.points is None else points.index(side.points) + 1


def as_sides(sides: list[Side]) -> list[dict[str, Any]]:
    last = max((side.place or 0 for side in sides), default=0) + 1
    return [
        {"players": side.players}
        | ({"place": last if side.place == _LAST else side.place} if side.place else {})
        for side in sides
    ]
