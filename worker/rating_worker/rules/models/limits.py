"""The part of a ruleset that every model obeys."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    """Each field is the ruleset's key of that name. Without seasons, `carry_over` is 0."""

    starting_rating: int
    lowest_rating: int | None
    largest_change: int | None
    walkout_penalty: int
    first_side_advantage: float | None
    carry_over: float
