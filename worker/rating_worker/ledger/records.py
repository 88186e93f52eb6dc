"""What the journal remembers of a game or a correction."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, get_args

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
# Each kind as it is shown to consumers, who see a refund as an annulment.
CAUSE_OF: dict[str, str] = {kind: kind for kind in get_args(RecordKind)} | {"refund": "annulment"}


class Move(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a game did to one seat in one pool. The order of the fields is the stored format."""

    delta: int
    # The parts of the standing before the game that a model needs to compute the change.
    old_rating: int
    old_games: int
    old_peak: int
    old_own_part: OwnPart = None

    @property
    def before(self) -> Standing:
        """The standing before the game. Its wins, draws and losses are not stored, and are 0."""
        common = self.old_rating, self.old_games, 0, 0, 0, self.old_peak, False, ""
        own = self.old_own_part
        return kinds()[own[0]](*common, *own[1:]) if own else Standing(*common)


def move_between(old: Standing, new: Standing) -> Move:
    own = (old.tag, *astuple(old)[COMMON_FIELDS:]) if type(old) is not Standing else None
    return Move(new.rating - old.rating, old.rating, old.games, old.peak, own)


class Verdict(msgspec.Struct, gc=False):
    """A judged game."""

    game_id: str
    # The account id in each seat. None for a guest or a computer.
    accounts: tuple[str | None, ...]
    contest: Contest
    rated: bool | None
    termination: Termination
    half_moves: int | None
    game_class: GameClass
    reason: str
    # Pool -> a move for each seat.
    moves: dict[str, tuple[Move, ...]]
    # The name of the game, such as "chess". None in records of earlier formats.
    game: str | None = None
    # The same name, if the ruleset had a `[games.NAME]` table for the game.
    table: str | None = None
    tournament: str | None = None
    # All-time pool -> what its model had learned before this game, for models that learn.
    learned: dict[str, Learned] | None = None

    def found_in(self, pool: str) -> tuple[list[Standing], Contest]:
        """The standings and the contest from which the model rated the game in this pool."""
        return [move.before for move in self.moves[pool]], self.contest_in(pool)

    def contest_in(self, pool: str) -> Contest:
        return self.contest.knowing(self.learned.get(all_time_pool(pool)) if self.learned else None)

    @property
    def in_history(self) -> tuple[str | None, ...]:
        """The accounts whose history shows this game."""
        return self.accounts if self.game_class in ("rated", "casual") else ()

    def seat_of(self, own_ids: Collection[str]) -> int | None:
        """The seat of a person, if they played. Merged accounts give a person several ids."""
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
    """The net change that a correction made to one standing, and the rating after it."""

    player_id: str
    pool: str
    delta: int
    rating: int


class Stake(msgspec.Struct, array_like=True, gc=False):
    """One game's share in one standing. The order of the fields is the stored format."""

    # The account as it was at the game's first entry. It may have been merged since.
    account: str
    pool: str
    # The player's seat in the game's latest version. None if that does not rate them in this pool.
    seat: int | None
    # The standing before the game, and the change under the last version that had the player.
    move: Move
    # Whether the game currently counts in the standing's number of games.
    counts: bool
    # The net points that the game has moved the rating by. The rating floor may have limited them.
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
    # The id of the entry that sent this, if the record has been moved to another entry's place.
    sent_in: str | None = None
    # When a correction, annulment or refund arrived. In earlier formats, only `log_id` tells.
    received: datetime | None = None
    # The stakes that this record counts or changes. None if they follow from the verdict's moves.
    stakes: tuple[Stake, ...] | None = None
    # The number of the ruleset that judged a correction: 0, plus 1 for each adoption.
    rules: int | None = None
    # In a refund, every id of the player whose opponents are refunded.
    refund_of: tuple[str, ...] = ()
    # In a merge: pool -> True if the rating of the old, merged-away account was kept.
    kept_old: dict[str, bool] | None = None
    # In an annulment that came before its game, and so has no verdict: the game's id.
    awaits: str | None = None
    # Who sent a correction.
    actor: str | None = None

    @property
    def game_id(self) -> str | None:
        return self.verdict.game_id if self.verdict else self.awaits

    @property
    def own_log_id(self) -> str:
        """The entry that sent this, wherever the record has been moved since."""
        return self.sent_in or self.log_id

    @property
    def shown_log_id(self) -> str:
        """A back-filled game's own entry. A moved correction shows its game's place instead."""
        return self.log_id if self.replaces else self.own_log_id

    @property
    def is_version(self) -> bool:
        """Whether this record holds a version of a game: the original, or a correction."""
        return self.kind == "game" or self.kind == "correction"
