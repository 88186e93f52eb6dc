"""What a ruleset can say. The presets show every key in use, with comments."""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, TypeAdapter

from rating_schemas.fields import MAX_COUNT, MAX_RATING

MAX_POOLS = 100

_Rating = Annotated[int, Field(ge=-MAX_RATING, le=MAX_RATING)]
_Points = Annotated[int, Field(ge=0, le=10_000)]
_Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
_Positive = Annotated[float, Field(ge=0.001, le=10_000)]
_Seconds = Annotated[float, Field(ge=0, le=1e9)]
_Pool = Annotated[str, StringConstraints(pattern="^[a-z0-9_-]{1,32}$")]


class _Section:
    """Dataclasses, not models: the fold reads these for every seat, and slots are far quicker."""

    __slots__ = ()
    __pydantic_config__ = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class KTier(_Section):
    k: _Positive
    under_games: _Count | None = None
    rating_at_least: _Rating | None = None
    peak_at_least: _Rating | None = None

    @property
    def applies_to_all(self) -> bool:
        return (self.under_games, self.rating_at_least, self.peak_at_least) == (None, None, None)


@dataclass(frozen=True, slots=True, kw_only=True)
class FavouriteBonus(_Section):
    gap_over: _Points
    gap_per_point: _Positive
    at_most: _Positive


@dataclass(frozen=True, slots=True, kw_only=True)
class Elo(_Section):
    tiers: Annotated[tuple[KTier, ...], Field(min_length=1)]
    provisional_under_games: _Count = 0
    favourite_bonus: FavouriteBonus | None = None

    def __post_init__(self) -> None:
        if not self.tiers[-1].applies_to_all or any(t.applies_to_all for t in self.tiers[:-1]):
            raise ValueError("give every tier a condition except the last, which has only k")


@dataclass(frozen=True, slots=True, kw_only=True)
class Flat(_Section):
    win: _Rating
    draw: _Rating
    loss: Annotated[int, Field(ge=-MAX_RATING, le=0)]
    provisional_under_games: _Count = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Glicko2(_Section):
    starting_deviation: _Positive
    lowest_deviation: _Positive
    highest_deviation: _Positive
    provisional_from_deviation: _Positive
    starting_volatility: Annotated[float, Field(ge=0.001, le=1)]
    highest_volatility: Annotated[float, Field(ge=0.001, le=1)]
    tau: Annotated[float, Field(ge=0.01, le=5)]
    periods_per_day: Annotated[float, Field(ge=0, le=10_000)]

    def __post_init__(self) -> None:
        if not self.lowest_deviation <= self.starting_deviation <= self.highest_deviation:
            raise ValueError("put starting_deviation from lowest_deviation to highest_deviation")
        if self.starting_volatility > self.highest_volatility:
            raise ValueError("put starting_volatility at or under highest_volatility")


@dataclass(frozen=True, slots=True, kw_only=True)
class Speed(_Section):
    pool: _Pool
    up_to_seconds: _Seconds | None = None
    under_seconds: _Seconds | None = None

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.up_to_seconds, self.under_seconds) if limit is not None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Pools(_Section):
    overall: bool = False
    per_game: bool = False
    by_speed: Annotated[tuple[Speed, ...], Field(max_length=20)] = ()
    increment_counts_for_moves: _Points = 40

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
class Ruleset(_Section):
    """The whole definition of how one site rates its games."""

    name: Annotated[str, StringConstraints(pattern=r"^[\w][\w .-]{0,63}$")]
    starting_rating: _Rating
    lowest_rating: _Rating | None = None
    largest_change: Annotated[int, Field(ge=1, le=10_000)] | None = None
    walkout_penalty: _Points = 0
    minimum_half_moves: _Count = 0
    rate_guests: bool = False
    seconds_between_rated_games: _Seconds = 0.0
    name_characters_on_board: Annotated[int, Field(ge=1, le=200)] | None = None
    ignore_event_types: tuple[Annotated[str, StringConstraints(to_lower=True)], ...] = ()
    pools: Pools = _ONE_POOL
    elo: Elo | None = None
    flat: Flat | None = None
    glicko2: Glicko2 | None = None

    def __post_init__(self) -> None:
        if [self.elo, self.flat, self.glicko2].count(None) != 2:
            raise ValueError("keep exactly one of the sections [elo], [flat] and [glicko2]")
        if self.lowest_rating is not None and self.starting_rating < self.lowest_rating:
            raise ValueError("starting_rating: put it at or above lowest_rating")

    @staticmethod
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


RULESET_SCHEMA = TypeAdapter(Ruleset)
