"""What the journal remembers of a game or a correction."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import astuple

from rating_schemas.fields import GameClass, Termination
from rating_worker.rules.contest import Contest, Learned
from rating_worker.rules.seasons import all_time_pool
from rating_worker.rules.standing import COMMON_FIELDS, OwnPart, Standing, kinds

RecordKind = Literal[
    "game",
    "annulment",
    "refund",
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
    old_own_part: OwnPart = None

    @property
    def before(self) -> Standing:
        """Without wins, draws and losses."""
        common = self.old_rating, self.old_games, 0, 0, 0, self.old_peak, False, ""
        own = self.old_own_part
        return kinds()[own[0]](*common, *own[1:]) if own else Standing(*common)


def move_between(old: Standing, new: Standing) -> Move:
    own = (old.tag, *astuple(old)[COMMON_FIELDS:]) if type(old) is not Standing else None
    return Move(new.rating - old.rating, old.rating, old.games, old.peak, own)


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
    # Which game was played. Earlier formats did not note it.
    game: str | None = None
    # The same, if it was judged by a table of its own.
    table: str | None = None
    tournament: str | None = None
    # All-time pool -> what its model had learned before this game, if it is one that learns.
    learned: dict[str, Learned] | None = None

    def found_in(self, pool: str) -> tuple[list[Standing], Contest]:
        """What the model was given."""
        return [move.before for move in self.moves[pool]], self.contest_in(pool)

    def contest_in(self, pool: str) -> Contest:
        return self.contest.knowing(self.learned.get(all_time_pool(pool)) if self.learned else None)

    @property
    def in_history(self) -> tuple[str | None, ...]:
        """The accounts whose history shows it."""
        return self.accounts if self.game_class in ("rated", "casual") else ()

    def seat_of(self, own_ids: Collection[str]) -> int | None:
        """A person has several ids if accounts have been merged."""
        return next((seat for seat, id_ in enumerate(self.accounts) if id_ in own_ids), None)

    def opposing_seats(
        self, own_ids: Collection[str], their_ids: Collection[str]
    ) -> tuple[int, int] | None:
        """The seats of two people, if both played, and not on the same side."""
        side_of, seats = self.contest.side_of, list(enumerate(self.accounts))
        own = [seat for seat, id_ in seats if id_ in own_ids]
        pairs = ((mine, seat) for seat, id_ in seats if id_ in their_ids for mine in own)
        return next(((a, b) for a, b in pairs if side_of[a] != side_of[b]), None)


class Adjustment(msgspec.Struct, gc=False):
    """What a correction did to one standing, all told."""

    player_id: str
    pool: str
    delta: int
    rating: int


class Stake(msgspec.Struct, array_like=True, gc=False):
    """What a game has to do with one standing. The journal stores it as it is, in this order."""

    # The account as it was at the game's first entry. It may have been merged since.
    account: str
    pool: str
    # In the game's latest version, if that has the player in this pool.
    seat: int | None
    # The standing that the game found, and the change under the last version that had the player.
    move: Move
    # Whether the game is among the standing's games now.
    counts: bool
    # What the game has moved the rating by, all told. The floor may have kept some back.
    points: int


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
    # The entry that brought it, if the record has been moved to its game's entry.
    sent_in: str | None = None
    # When a correction, annulment or refund arrived. Earlier formats left that to its entry's id.
    received: datetime | None = None
    # Those that this record counts or changes. None where the verdict's moves say it all.
    stakes: tuple[Stake, ...] | None = None
    # The rules that judged a correction, as the number of adoptions that had been made.
    rules: int | None = None
    # In a refund, every id of the player whose opponents are refunded.
    refund_of: tuple[str, ...] = ()
    # In a merge: pool -> whether the rating that stays is that of the account that goes.
    kept_old: dict[str, bool] | None = None
    # In an annulment that came before its game, and so has no verdict: the game's id.
    awaits: str | None = None
    # Who sent a correction.
    actor: str | None = None

    @property
    def game_id(self) -> str | None:
        return self.verdict.game_id if self.verdict else self.awaits

    @property
    def is_version(self) -> bool:
        """Whether it brought a version of a game."""
        return self.kind == "game" or self.kind == "correction"

    @property
    def cause(self) -> str:
        """As consumers know it. To each player whom it reaches, a refund is an annulment."""
        return "annulment" if self.kind == "refund" else self.kind
