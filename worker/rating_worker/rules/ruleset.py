"""What a ruleset can say. The presets show every key in use, with comments."""

import hashlib
import json
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, StringConstraints, TypeAdapter

from rating_worker.rules.boards import BoardRules
from rating_worker.rules.models.base import Model, ModelSection
from rating_worker.rules.models.elo import Elo
from rating_worker.rules.models.flat import Flat
from rating_worker.rules.models.glicko2 import Glicko2
from rating_worker.rules.sections import Count, Points, Rating, Section

MAX_POOLS = 100

_Seconds = Annotated[float, Field(ge=0, le=1e9)]
_Pool = Annotated[str, StringConstraints(pattern="^[a-z0-9_-]{1,32}$")]


@dataclass(frozen=True, slots=True, kw_only=True)
class Speed(Section):
    pool: _Pool
    up_to_seconds: _Seconds | None = None
    under_seconds: _Seconds | None = None

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.up_to_seconds, self.under_seconds) if limit is not None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Pools(Section):
    overall: bool = False
    per_game: bool = False
    by_speed: Annotated[tuple[Speed, ...], Field(max_length=20)] = ()
    increment_counts_for_moves: Points = 40

    def __post_init__(self) -> None:
        if not (self.overall or self.per_game or self.by_speed):
            raise ValueError("set overall = true, per_game = true, or list pools by_speed")
        if self.by_speed:
            *limited, last = self.by_speed
            if last.limits or any(len(speed.limits) != 1 for speed in limited):
                raise ValueError(
                    "give each by_speed pool up_to_seconds or under_seconds, except the last"
                )
            limits = [speed.limits[0] for speed in limited]
            if limits != sorted(limits):
                raise ValueError("list the by_speed pools from the fastest to the slowest")
        if len(set(self.named)) < len(self.named):
            raise ValueError("give each pool a name of its own")

    @property
    def named(self) -> list[str]:
        """The pools that exist whichever games are played."""
        return ["overall"] * self.overall + [speed.pool for speed in self.by_speed]

    def can_have(self, pool: str) -> bool:
        return pool in self.named or (self.per_game and pool != "overall")

    def of(self, game: str, clock: float, increment: float) -> list[str]:
        pools = ["overall"] if self.overall else []
        if self.by_speed:
            length = clock + self.increment_counts_for_moves * increment
            for speed in self.by_speed:
                if (clock or increment) and (
                    (speed.up_to_seconds is not None and length <= speed.up_to_seconds)
                    or (speed.under_seconds is not None and length < speed.under_seconds)
                ):
                    break
            pools.append(speed.pool)
        if self.per_game and game not in pools:
            pools.append(game)
        return pools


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
    seconds_between_rated_games: _Seconds = 0.0
    name_characters_on_board: Annotated[int, Field(ge=1, le=200)] | None = None
    ignore_event_types: tuple[Annotated[str, StringConstraints(to_lower=True)], ...] = ()
    first_side_advantage: Annotated[float, Field(ge=-1000, le=1000)] | None = None
    pools: Pools = _ONE_POOL
    board: BoardRules | None = None
    elo: Elo | None = None
    flat: Flat | None = None
    glicko2: Glicko2 | None = None

    def __post_init__(self) -> None:
        if len(self._model_sections()) != 1:
            raise ValueError("keep exactly one of the sections [elo], [flat] and [glicko2]")
        if self.flat and self.first_side_advantage:
            raise ValueError("first_side_advantage: flat points expect no score; leave it out")
        if self.lowest_rating is not None and self.starting_rating < self.lowest_rating:
            raise ValueError("starting_rating: put it at or above lowest_rating")

    def _model_sections(self) -> list[ModelSection]:
        values = (getattr(self, field.name) for field in fields(self))
        return [value for value in values if isinstance(value, ModelSection)]

    @property
    def model(self) -> Model:
        return _model(self)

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
    (section,) = ruleset._model_sections()
    return section.model(ruleset)


RULESET_SCHEMA = TypeAdapter(Ruleset)
