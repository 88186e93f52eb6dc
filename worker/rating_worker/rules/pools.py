"""Which all-time pools a game is rated in."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, StringConstraints

from rating_worker.rules.sections import Points, Seconds, Section

MAX_POOLS = 100

_Pool = Annotated[str, StringConstraints(pattern="^[a-z0-9_-]{1,32}$")]


@dataclass(frozen=True, slots=True, kw_only=True)
class Speed(Section):
    pool: _Pool
    up_to_seconds: Seconds | None = None
    under_seconds: Seconds | None = None

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.up_to_seconds, self.under_seconds) if limit is not None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Pools(Section):
    overall: bool = False
    per_game: bool = False
    by_speed: Annotated[tuple[Speed, ...], Field(max_length=20)] = ()
    increment_counts_for_moves: Points = 40
    per_game_and_speed: bool | None = None

    def __post_init__(self) -> None:
        if not (self.overall or self.per_game or self.by_speed or self.per_game_and_speed):
            raise ValueError("set overall = true, per_game = true, or list pools by_speed")
        if self.per_game_and_speed and not self.by_speed:
            raise ValueError("per_game_and_speed: list the speeds under by_speed too")
        if self.by_speed:
            *limited, last = self.by_speed
            if last.limits or any(len(speed.limits) != 1 for speed in limited):
                raise ValueError(
                    "give each by_speed pool up_to_seconds or under_seconds, except the last"
                )
            limits = [speed.limits[0] for speed in limited]
            if limits != sorted(limits):
                raise ValueError("list the by_speed pools from the fastest to the slowest")
        names = ["overall"] * self.overall + self.speeds
        if len(set(names)) < len(names):
            raise ValueError("give each pool a name of its own")

    @property
    def speeds(self) -> list[str]:
        return [speed.pool for speed in self.by_speed]

    @property
    def tell_games_apart(self) -> bool:
        return bool(self.per_game or self.per_game_and_speed)

    @property
    def named(self) -> list[str]:
        """The pools that exist whichever games are played."""
        return ["overall"] * self.overall + ([] if self.per_game_and_speed else self.speeds)

    @property
    def in_words(self) -> str:
        by_both = [f"GAME.{speed}" for speed in self.speeds if self.per_game_and_speed]
        return " or ".join([*self.named, *by_both, *["the name of a game"] * self.per_game])

    def can_have(self, pool: str) -> bool:
        game, dot, speed = pool.partition(".")
        if pool in self.named or game == "overall" or "@" in pool:
            return pool in self.named
        return bool(self.per_game_and_speed) and speed in self.speeds if dot else self.per_game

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
            pools.append(f"{game}.{speed.pool}" if self.per_game_and_speed else speed.pool)
        if self.per_game and game not in pools:
            pools.append(game)
        return pools
