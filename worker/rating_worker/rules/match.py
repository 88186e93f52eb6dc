"""A game as the rules see it, however it was sent."""

from datetime import datetime

import msgspec

from rating_schemas.fields import Mode, Termination
from rating_worker.rules.contest import Contest


class Match(msgspec.Struct, gc=False):
    game_id: str
    contest: Contest
    # For each seat: the id that was sent, and that id again only if it is an account's.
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
    # For each seat, or empty if no seat has one.
    names: tuple[str | None, ...] = ()
    # The same, for the rating and the count of games that a guest brings.
    brought: tuple[tuple[int | None, int | None], ...] = ()
    # Why these players cannot have played an online game, if so.
    seating_error: str | None = None
    # What to say if it needs a result, where that is more than that `result` is missing.
    result_error: str | None = None
    # Each seat's goals or points, and whether the ground was neutral. Text stands for a bad value.
    tally: tuple[float | str | None, ...] = ()
    neutral: bool | str = False
    # Only a corrected version of a game has these.
    event_id: str | None = None
    reason: str | None = None
