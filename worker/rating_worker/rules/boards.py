"""What a ruleset can say about its boards, and about divisions."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from rating_worker.rules.sections import Count, Rating, Section


@dataclass(frozen=True, slots=True, kw_only=True)
class BoardRules(Section):
    minimum_games: Count = 0
    inactive_after_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    announce_top: Annotated[int, Field(ge=0, le=1000)] = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Division(Section):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    from_rating: Rating


def _in_order(divisions: tuple[Division, ...]) -> tuple[Division, ...]:
    rising = divisions[0].from_rating < divisions[-1].from_rating
    for one, other in pairwise(divisions):
        if one.from_rating == other.from_rating or (one.from_rating < other.from_rating) != rising:
            raise ValueError(
                f"from_rating is out of order at {other.name!r}; list them from the lowest to the "
                "highest or the other way round, each with a from_rating of its own"
            )
    if len({division.name for division in divisions}) < len(divisions):
        raise ValueError("give each a name of its own")
    return divisions


Divisions = Annotated[
    tuple[Division, ...], Field(min_length=1, max_length=100), AfterValidator(_in_order)
]
