"""What the journal remembers of a game or a correction."""

from datetime import datetime
from typing import Literal

import msgspec

from rating_schemas.fields import GameClass, Termination
from rating_worker.rules.contest import Contest
from rating_worker.rules.standing import Standing

RecordKind = Literal[
    "game",
    "annulment",
    "correction",
    "set",
    "hidden",
    "shown",
    "ruleset",
    "banned",
    "unbanned",
    "merge",
    "named",
]


class Move(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a game did to one seat in one pool. The journal stores it as it is, in this order."""

    delta: int
    # Of the standing before the game, only what decides a change.
    old_rating: int
    old_games: int
    old_peak: int
    old_exact_rating: float | None = None
    old_deviation: float | None = None
    old_volatility: float | None = None
    old_played_at: datetime | None = None

    @property
    def before(self) -> Standing:
        """Without wins, draws and losses."""
        _, rating, games, peak, *own_part = msgspec.structs.astuple(self)
        return Standing(rating, games, 0, 0, 0, peak, False, "", *own_part)


def move_between(old: Standing, new: Standing) -> Move:
    return Move(
        new.rating - old.rating,
        old.rating,
        old.games,
        old.peak,
        old.exact_rating,
        old.deviation,
        old.volatility,
        old.played_at,
    )


class Verdict(msgspec.Struct, gc=False):
    """A judged game."""

    game_id: str
    # For each seat. Only accounts are named, never guests.
    accounts: tuple[str | None, ...]
    contest: Contest
    rated: bool | None
    termination: Termination
    half_moves: int | None
    game_class: GameClass
    reason: str
    # Pool -> a move for each seat.
    moves: dict[str, tuple[Move, ...]]

    @property
    def in_history(self) -> tuple[str | None, ...]:
        """The accounts whose history shows it."""
        return self.accounts if self.game_class in ("rated", "casual") else ()


class Adjustment(msgspec.Struct, gc=False):
    """What a correction did to one standing, all told."""

    player_id: str
    pool: str
    delta: int
    rating: int


class Record(msgspec.Struct, gc=False):
    kind: RecordKind
    log_id: str
    # The game's end as it was sent, else the entry's time.
    at: datetime
    # Account -> the number of its record before this one, or 0.
    previous: dict[str, int]
    verdict: Verdict | None = None
    adjustments: tuple[Adjustment, ...] = ()
    # The number of the game's record that this one annuls or corrects, or 0.
    replaces: int = 0
    # The reason given for a correction, or an adopted ruleset as JSON.
    note: str | None = None
    # The entry that brought it, if `replay --recompute` has moved it to its game's entry.
    sent_in: str | None = None
