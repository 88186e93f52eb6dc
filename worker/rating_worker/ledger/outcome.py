"""What one entry did. Announcements, answers and the commands' reports are all made from this."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from rating_worker.ledger.records import Adjustment, Record
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing


class Step(msgspec.Struct, gc=False):
    """One standing, before and after one entry."""

    # None for a guest, whose standing lasts for this one game.
    account: str | None
    pool: str
    # The seat in the record's game. None for a player who has no seat in it.
    seat: int | None
    old: Standing
    new: Standing
    # Distinguishes an entry's steps within one pool, where the seat is not enough.
    label: str | None = None


class Outcome(msgspec.Struct, gc=False):
    # What the totals count it under: a game's class, or duplicate, rejected, correction or ignored.
    name: str
    # The record that the entry added to the journal.
    record: Record | None = None
    # The changes to announce.
    steps: Sequence[Step] = ()
    # The game's time. It differs from the record's `at` if that was too far in the future.
    time: datetime | None = None
    error: str | None = None
    # For a duplicate, the number of its game's latest record, if it has a game.
    repeats: int = 0
    # Messages about side effects, other than rating changes, that the sender could overlook.
    also: Sequence[str] = ()
    # The ruleset in force after the entry. The fold fills this in.
    ruleset: Ruleset | None = None
    # True if a `rating.set` with `if_absent` did nothing because the player had a rating.
    left_alone: bool = False
    # The annulments that a merge made first.
    earlier: Sequence["Outcome"] = ()


def adjustments_of(steps: Iterable[Step]) -> tuple[Adjustment, ...]:
    return tuple(
        Adjustment(step.account, step.pool, step.new.rating - step.old.rating, step.new.rating)
        for step in steps
        if step.account is not None
    )
