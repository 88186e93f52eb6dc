"""What the sections of a ruleset are made of."""

from typing import Annotated

from pydantic import ConfigDict, Field

from rating_schemas.fields import MAX_COUNT, MAX_RATING

Rating = Annotated[int, Field(ge=-MAX_RATING, le=MAX_RATING)]
Points = Annotated[int, Field(ge=0, le=10_000)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
Positive = Annotated[float, Field(ge=0.001, le=10_000)]


class Section:
    """Dataclasses, not models: the fold reads these for every seat, and slots are far quicker."""

    __slots__ = ()
    __pydantic_config__ = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
