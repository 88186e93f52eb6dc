"""What a ruleset can say. The presets show every key in use, with comments."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, ValidationError

from rating_worker.rules.boards import BoardRules, Divisions
from rating_worker.rules.game_tables import Definition, definition_of, in_one_spelling
from rating_worker.rules.models.base import Model, ModelSection
from rating_worker.rules.models.bayesian import Bayesian
from rating_worker.rules.models.elo import Elo
from rating_worker.rules.models.flat import Flat
from rating_worker.rules.models.glicko2 import Glicko2
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.pools import MAX_POOLS, Pools
from rating_worker.rules.problems import describe
from rating_worker.rules.seasons import Seasons, all_time_pool
from rating_worker.rules.sections import Count, Points, Rating, Seconds, Section
from rating_worker.rules.standing import Standing
from rating_worker.rules.tunable import Tunable

_ONE_POOL = Pools(overall=True)
_Games = Annotated[
    dict[str, Definition], Field(max_length=MAX_POOLS), AfterValidator(in_one_spelling)
]


class _WithCachedProperties(Section):
    """Provides the `__dict__` that `cached_property` needs, and that a class with slots lacks."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ruleset(_WithCachedProperties):
    """The whole definition of how one site rates its games.

    A new key defaults to None, which is not written. So a stored ruleset keeps its text.
    Ask `for_game` or `for_pool` before reading a key that a game's table can change.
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
    uneven_sides: Literal["casual", "rated"] | None = None
    rate_around_computers: bool | None = None
    only_listed_games: bool | None = None
    pools: Pools = _ONE_POOL
    seasons: Seasons | None = None
    board: BoardRules | None = None
    divisions: Divisions | None = None
    elo: Elo | None = None
    flat: Flat | None = None
    glicko2: Glicko2 | None = None
    bayesian: Bayesian | None = None
    # The `[games.NAME]` tables as they were written. `tables` has them as full rulesets.
    games: _Games | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if len(self._model_sections()) != 1:
            raise ValueError(
                "keep exactly one of the sections [elo], [flat], [glicko2] and [bayesian]"
            )
        if self.flat and self.first_side_advantage:
            raise ValueError("first_side_advantage: flat points expect no score; make it 0")
        if self.lowest_rating is not None and self.starting_rating < self.lowest_rating:
            raise ValueError("starting_rating: put it at or above lowest_rating")
        if self.only_listed_games and not self.games:
            raise ValueError("only_listed_games: add a table [games.NAME] for each game")
        for game in self.tables.keys() & self._top_pools:
            raise ValueError(f"games.{game}: [pools] has a pool of this name; rename one of them")
        if "clock.ticked" in self.ignore_event_types and self.tracks_inactivity:
            raise ValueError("ignore_event_types: inactive_after_days needs clock.ticked")

    def _model_sections(self) -> dict[str, ModelSection]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {key: value for key, value in values.items() if isinstance(value, ModelSection)}

    @property
    def model_key(self) -> str:
        return next(iter(self._model_sections()))

    @cached_property
    def model(self) -> Model:
        (section,) = self._model_sections().values()
        return section.model(
            Limits(
                starting_rating=self.starting_rating,
                lowest_rating=self.lowest_rating,
                largest_change=self.largest_change,
                walkout_penalty=self.walkout_penalty,
                first_side_advantage=self.first_side_advantage,
                carry_over=self.seasons.carry_over if self.seasons else 0,
            )
        )

    @cached_property
    def tables(self) -> dict[str, "Ruleset"]:
        """The rules of each game that has a table."""
        found = {}
        for game, table in (self.games or {}).items():
            try:
                text = json.dumps(definition_of(game, table, self.definition(), _model_keys()))
                found[game] = RULESET_SCHEMA.validate_json(text)
            except ValidationError as error:
                raise ValueError(describe(error, within=f"games.{game}")) from None
            except ValueError as error:
                raise ValueError(f"games.{game}.{error}") from None
        return found

    @cached_property
    def parts(self) -> list["Ruleset"]:
        """Every ruleset that can rate a game: this one, unless `only_listed_games`, then tables."""
        return [self] * (not self.only_listed_games) + list(self.tables.values())

    def for_game(self, game: str | None) -> "Ruleset":
        return self.tables.get(game or "", self) if self.games else self

    def for_pool(self, pool: str) -> "Ruleset":
        return self.for_game(all_time_pool(pool).partition(".")[0]) if self.games else self

    @cached_property
    def tracks_inactivity(self) -> bool:
        return any(part.board and part.board.inactive_after_days for part in self.parts)

    @cached_property
    def limits_pairs(self) -> bool:
        return any(part.games_per_pair_per_day for part in self.parts)

    @cached_property
    def announces_ranks(self) -> bool:
        return any(part.board and part.board.announce_top for part in self.parts)

    def ranks_announced_in(self, pool: str) -> int:
        board = self.for_pool(pool).board
        return board.announce_top if board else 0

    @property
    def _top_pools(self) -> list[str]:
        return [] if self.only_listed_games else self.pools.named

    @property
    def named_pools(self) -> list[str]:
        """The all-time pools that exist whichever games are played."""
        return [*self._top_pools, *(pool for game in self.tables for pool in self.pools_of(game))]

    def pools_of(self, game: str) -> list[str]:
        """The all-time pools of a game that has a table."""
        return [f"{game}.{speed}" for speed in self.tables[game].pools.speeds] or [game]

    def can_have(self, pool: str) -> bool:
        rules, (all_time, at, season) = self.for_pool(pool), pool.partition("@")
        has_season = not at or (rules.seasons is not None and rules.seasons.has(season))
        return has_season and not rules.only_listed_games and rules.pools.can_have(all_time)

    def pool_at(self, name: str, time: datetime) -> str:
        """Resolves `P@current` to `P@YYYY-MM` if a season is on. Other names stay as they are."""
        seasons = self.for_pool(name).seasons
        if name.endswith("@current") and seasons and (season := seasons.at(time)):
            return name.removesuffix("current") + season
        return name

    def pools_in_words(self, asked_for: str) -> str:
        own = [pool for game in self.tables for pool in self.pools_of(game)]
        words = " or ".join(own if self.only_listed_games else [*own, self.pools.in_words])
        if seasons := self.for_pool(asked_for).seasons:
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
    @lru_cache(16)
    def from_json(text: str) -> "Ruleset":
        return RULESET_SCHEMA.validate_json(text)

    @staticmethod
    def from_definition(definition: dict[str, Any]) -> "Ruleset":
        if definition.get("only_listed_games") is True:
            # No game follows the top of such a file, so it need not say how to rate one.
            has_model = definition.keys() & _model_keys()
            definition = {"starting_rating": 1500} | definition
            definition |= {} if has_model else {"bayesian": {}}
        return Ruleset.from_json(json.dumps(definition, default=str))

    def __reduce__(self) -> tuple[object, ...]:
        """For pickle, without what it has cached."""
        return Ruleset.from_json, (self.to_json(),)

    def to_json(self) -> str:
        return RULESET_SCHEMA.dump_json(self, exclude_none=True).decode()

    def definition(self) -> Any:
        return json.loads(self.to_json())

    def fingerprint(self) -> str:
        # Without defaults, so that a key added by a later version changes no stored fingerprint.
        return hashlib.sha256(RULESET_SCHEMA.dump_json(self, exclude_defaults=True)).hexdigest()[
            :16
        ]


def _model_keys() -> set[str]:
    return {section.__name__.lower() for section in ModelSection.__subclasses__()}


RULESET_SCHEMA = TypeAdapter(Ruleset)
