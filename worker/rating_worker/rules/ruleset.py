"""What a ruleset can say. The presets show every key in use, with comments."""

import hashlib
import json
from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, StringConstraints, TypeAdapter

from rating_worker.rules.boards import BoardRules, Divisions
from rating_worker.rules.models.base import Model, ModelSection
from rating_worker.rules.models.elo import Elo
from rating_worker.rules.models.flat import Flat
from rating_worker.rules.models.glicko2 import Glicko2
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.pools import Pools
from rating_worker.rules.seasons import Seasons
from rating_worker.rules.sections import Count, Points, Rating, Seconds, Section
from rating_worker.rules.standing import Standing
from rating_worker.rules.tunable import Tunable

_ONE_POOL = Pools(overall=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Ruleset(Section):
    """The whole definition of how one site rates its games.

    A new key defaults to None, which is not written. So a stored ruleset keeps its text.
    """

    name: Annotated[str, StringConstraints(pattern=r"^[\w][\w .-]{0,63}$")]
    starting_rating: Rating
    lowest_rating: Rating | None = None
    largest_change: Annotated[int, Field(ge=1, le=10_000)] | None = None
    walkout_penalty: Points = 0
    minimum_half_moves: Count = 0
    rate_guests: bool = False
    seconds_between_rated_games: Seconds = 0.0
    name_characters_on_board: Annotated[int, Field(ge=1, le=200)] | None = None
    ignore_event_types: tuple[Annotated[str, StringConstraints(to_lower=True)], ...] = ()
    games_per_pair_per_day: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    first_side_advantage: Annotated[float, Field(ge=-1000, le=1000)] | None = None
    pools: Pools = _ONE_POOL
    seasons: Seasons | None = None
    board: BoardRules | None = None
    divisions: Divisions | None = None
    elo: Elo | None = None
    flat: Flat | None = None
    glicko2: Glicko2 | None = None

    def __post_init__(self) -> None:
        if len(self.model_sections()) != 1:
            raise ValueError("keep exactly one of the sections [elo], [flat] and [glicko2]")
        if self.flat and self.first_side_advantage:
            raise ValueError("first_side_advantage: flat points expect no score; leave it out")
        if self.tracks_inactivity and "clock.ticked" in self.ignore_event_types:
            raise ValueError("ignore_event_types: inactive_after_days needs clock.ticked")
        if self.lowest_rating is not None and self.starting_rating < self.lowest_rating:
            raise ValueError("starting_rating: put it at or above lowest_rating")

    def model_sections(self) -> list[ModelSection]:
        values = (getattr(self, field.name) for field in fields(self))
        return [value for value in values if isinstance(value, ModelSection)]

    @property
    def model(self) -> Model:
        return _model(self)

    @property
    def tracks_inactivity(self) -> bool:
        return bool(self.board and self.board.inactive_after_days)

    def can_have(self, pool: str) -> bool:
        all_time, at, season = pool.partition("@")
        has_season = not at or (self.seasons is not None and self.seasons.has(season))
        return has_season and self.pools.can_have(all_time)

    def pool_at(self, name: str, time: datetime) -> str:
        """`P@current` by its lasting name, if a season is on. Any other name as it is."""
        if name.endswith("@current") and self.seasons and (season := self.seasons.at(time)):
            return name.removesuffix("current") + season
        return name

    def pools_in_words(self) -> str:
        words = self.pools.in_words
        if seasons := self.seasons:
            words += (
                f", with @YYYY-MM or @current for a season; the first is {seasons.first:%Y-%m}"
                f", and each lasts {seasons.months} month{'s' * (seasons.months > 1)}"
            )
        return words

    def division_of(self, standing: Standing) -> str | None:
        reached = [d for d in self.divisions or () if d.from_rating <= standing.rating]
        if standing.provisional or not reached:
            return None
        return max(reached, key=lambda division: division.from_rating).name

    def tunables(self) -> list[Tunable]:
        return [*self.model.tunables(), *(self.seasons.tunables() if self.seasons else ())]

    @staticmethod
    @lru_cache(64)
    def from_json(text: str) -> "Ruleset":
        return RULESET_SCHEMA.validate_json(text)

    @staticmethod
    def from_definition(definition: dict[str, Any]) -> "Ruleset":
        return Ruleset.from_json(json.dumps(definition, default=str))

    def to_json(self) -> str:
        return RULESET_SCHEMA.dump_json(self, exclude_none=True).decode()

    def definition(self) -> Any:
        return json.loads(self.to_json())

    def fingerprint(self) -> str:
        # Without defaults, so that a key added by a later version changes no stored fingerprint.
        return hashlib.sha256(RULESET_SCHEMA.dump_json(self, exclude_defaults=True)).hexdigest()[
            :16
        ]


@lru_cache(16)
def _model(ruleset: Ruleset) -> Model:
    (section,) = ruleset.model_sections()
    return section.model(
        Limits(
            starting_rating=ruleset.starting_rating,
            lowest_rating=ruleset.lowest_rating,
            largest_change=ruleset.largest_change,
            walkout_penalty=ruleset.walkout_penalty,
            first_side_advantage=ruleset.first_side_advantage,
            carry_over=ruleset.seasons.carry_over if ruleset.seasons else 0,
        )
    )


RULESET_SCHEMA = TypeAdapter(Ruleset)
