"""Which of a table's columns holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

SEATS = ("white", "black")
SCORES = ("white_score", "black_score")
# No part of an event, but they tell apart the games of one pair on one day.
MARKS = ("round", "board", "event", "tournament")
# With a row for each player and no game_id, the rows of one game are those that agree in these.
GAME_KEY = ("ended_at", "time", "game", "match", *MARKS, "tournament_id")
# Where a winner column calls the sides by a start number or a team's name.
KEYS = ("white_key", "black_key")
# Before the name of a PGN tag, among a row's cells.
TAG, MOVES = "tag ", "moves"
_RESULT_FIELDS = {"result", "winner", "score", "sets", SCORES[0], "sides", "side 1 place"}

Shape = Literal["pairs", "sides", "placings", "players", "other"]


def plain(heading: str) -> str:
    """`Game ID`, `game_id` and `gameId` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


@dataclass
class Columns:
    headings: list[str]
    shape: Shape = "other"
    # Field -> the index of its column.
    index: dict[str, int] = field(default_factory=dict)
    assumed: set[str] = field(default_factory=set)
    # Whether the players' columns were named, by the file or by --column. Then no assumed column
    # goes into a derived id: the file could be imported before we knew that heading.
    named: bool = False
    # The kind of `_Pair` that heads the two sides.
    pairing: str = ""
    # Whether the column of the field `winner` names the side that lost.
    names_the_loser: bool = False
    # For each side, the fields that hold its players.
    sides: list[list[str]] = field(default_factory=list)
    # Field -> the columns whose cells it joins.
    joined: dict[str, list[int]] = field(default_factory=dict)
    # `TAG` and a PGN tag's name -> its column, which may hold a field as well.
    tags: dict[str, int] = field(default_factory=dict)
    # What the headings of each of two teams begin with, where that is no word that we know.
    stems: list[str] = field(default_factory=list)
    # The columns ruled out by --unused, or by --column FIELD= where the heading is that field's.
    dismissed: set[int] = field(default_factory=set)
    missing: list[str] = field(default_factory=list)

    def used(self) -> set[int]:
        joined = (index for indexes in self.joined.values() for index in indexes)
        return {*self.index.values(), *self.tags.values(), *joined}

    def free(self) -> list[int]:
        return sorted(set(range(len(self.headings))) - self.used())

    def open_to_guesses(self) -> list[int]:
        """The columns that are neither used nor dismissed."""
        return [index for index in self.free() if index not in self.dismissed]

    @property
    def seats(self) -> list[list[int]]:
        """For each side, its players' columns. Empty with a row for each player."""
        sides = self.sides or [[seat] for seat in SEATS if seat in self.index]
        return [[self.index[name] for name in side] for side in sides]

    @property
    def results(self) -> set[str]:
        """The fields that tell how a game ended."""
        return _RESULT_FIELDS & {*self.index, *self.joined}

    @property
    def has_winner_heading(self) -> bool:
        return "winner" in self.index or self.pairing.startswith("winners")

    @property
    def knows_the_winner(self) -> bool:
        """By a heading that says so, or by two columns that are checked against each other."""
        return self.has_winner_heading or self.shape == "placings" or len(self.results) > 1

    @property
    def can_hold_events(self) -> bool:
        """A roster, a table of standings and a list of fixtures cannot."""
        if self.shape == "players":
            return not self.index.keys().isdisjoint(("game_id", *GAME_KEY))
        has_scores = "side 1 score" in self.index
        return self.shape == "other" or self.knows_the_winner or has_scores or bool(self.results)

    def field_shown(self, name: str) -> str:
        """The field's name as --column has it."""
        return "loser" if name == "winner" and self.names_the_loser else name

    def seat(self, sides: Sequence[Sequence[int]]) -> None:
        self.shape = "sides"
        for number, indexes in enumerate(sides, 1):
            seats = {f"side {number} player {n}": index for n, index in enumerate(indexes, 1)}
            self.index |= seats
            self.sides.append(list(seats))

    def find(self, spellings: list[str]) -> int | None:
        used = self.index.values()
        for spelling in filter(self.headings.__contains__, spellings):
            for index, heading in enumerate(self.headings):
                if heading == spelling and index not in used:
                    return index
        return None

    def assume(self, name: str, index: int | None) -> None:
        if index is not None and name not in self.index:
            self.index[name] = index
            self.assumed.add(name)
