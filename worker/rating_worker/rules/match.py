"""A game as the rules see it, however it was sent."""

from datetime import datetime
from typing import TypeVar

import msgspec

from rating_schemas.fields import Mode, Termination
from rating_worker.rules.contest import Contest, contest_of

_Each = TypeVar("_Each")


class Match(msgspec.Struct, gc=False):
    game_id: str
    contest: Contest
    # For each seat, the id that was sent. `accounts` has None for a guest or a computer.
    player_ids: tuple[str | None, ...]
    accounts: tuple[str | None, ...]
    rated: bool | None
    termination: Termination
    mode: Mode
    half_moves: int | None
    clock_seconds: float | None
    increment_seconds: float
    game: str
    ended_at: datetime | None
    tournament: str | None = None
    # The display name for each seat, or empty if no seat has one.
    names: tuple[str | None, ...] = ()
    # For each seat, the rating and game count that were sent for a guest. Empty without guests.
    brought: tuple[tuple[int | None, int | None], ...] = ()
    # Why these players cannot have played an online game, if so.
    seating_error: str | None = None
    # The error to report if a required result is missing. None for the default message.
    result_error: str | None = None
    # Each seat's goals or points, and whether the ground was neutral. A string is an invalid value.
    tally: tuple[float | str | None, ...] = ()
    neutral: bool | str = False
    # Only a corrected version of a game has these.
    event_id: str | None = None
    reason: str | None = None
    actor: str | None = None
    # The game's name again, once `as_seen_by` has found that the ruleset has a table for it.
    table: str | None = None
    # A back-filled game waits for a recompute, which moves it and sets `sent_in` to its entry's id.
    is_backfill: bool = False
    sent_in: str | None = None


def without_computers(match: Match) -> Match:
    """The match without its computer-only sides, if that leaves a game among people."""
    contest = match.contest
    if "computer" not in contest.kinds:
        return match
    sides = [
        side
        for side, seats in enumerate(contest.sides)
        if any(contest.kinds[seat] != "computer" for seat in seats)
    ]
    seats = [seat for side in sides for seat in contest.sides[side]]

    def kept(values: tuple[_Each, ...], indexes: list[int] = seats) -> tuple[_Each, ...]:
        return values and tuple(values[index] for index in indexes)

    if len(sides) < 2 or "computer" in kept(contest.kinds):
        return match
    sizes = tuple(len(contest.sides[side]) for side in sides)
    return msgspec.structs.replace(
        match,
        contest=contest_of(
            kept(contest.kinds), kept(contest.left), sizes, kept(contest.places, sides)
        ),
        player_ids=kept(match.player_ids),
        accounts=kept(match.accounts),
        names=kept(match.names),
        brought=kept(match.brought),
    )


def seated_as(judged: Contest, match: Match) -> Match:
    """The match without its computer-only sides, unless the `judged` contest kept computers."""
    return match if "computer" in judged.kinds else without_computers(match)
