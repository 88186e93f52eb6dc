"""What the worker writes for other services to read. Readers skip fields they do not know."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from rating_schemas.fields import GameClass, Seat


class _Outbound(BaseModel):
    model_config = ConfigDict(
        defer_build=True,
        frozen=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )


class Standing(_Outbound):
    """A player's place in one pool: a value of the hash `ratings:<pool>`."""

    rating: int
    games: int
    wins: int
    draws: int
    losses: int
    peak: int
    provisional: bool
    log_id: str
    """The entry that last changed this standing."""
    exact_rating: float | None = None
    """Glicko-2 only: the rating before rounding."""
    deviation: float | None = None
    """How unsure it is, under Glicko-2 and the Bayesian model."""
    volatility: float | None = None
    """Glicko-2 only."""
    played_at: datetime | None = None
    """With a deviation: the end of the latest game, from which idle time is measured."""
    division: str | None = None
    """Only if the ruleset has divisions. Null under the lowest, and while provisional."""
    estimate: float | None = None
    """The Bayesian model only: what it predicts by, which the rating follows."""
    internals: tuple[float, ...] | None = None
    """What else the model keeps. Only it knows what these mean."""


class RatingChanged(_Outbound):
    """One seat's change in one pool, from a rated game or a correction."""

    type: Literal["rating.changed"] = "rating.changed"
    event_id: str
    """The same whenever this change is delivered: drop repeats by it."""
    player_id: str | None
    """Null for a guest sent without an id."""
    pool: str
    guest: bool
    old_rating: int
    new_rating: int
    delta: int
    games: int
    provisional: bool
    old_peak: int
    was_provisional: bool
    cause: str
    """game, annulment, correction, set or merge. Skip a cause that you do not know."""
    game_id: str | None
    seat: Seat | None
    """Null in a game of sides."""
    opponent_id: str | None
    """Null for a guest opponent, and unless there was exactly one."""
    score: float | None
    """1, 0.5 or 0. Against several sides, the mean of those. 0 for a player who left."""
    occurred_at: datetime
    log_id: str
    exact_rating: float | None = None
    """Glicko-2 only: new_rating before rounding."""
    deviation: float | None = None
    """How unsure it is, under Glicko-2 and the Bayesian model."""
    volatility: float | None = None
    """Glicko-2 only."""
    traceparent: str | None = None
    """The entry's, if it had one."""
    place: int | None = None
    """Only in a game of sides: that of the player's side."""
    season: str | None = None
    """Only if the ruleset has seasons: YYYY-MM, or null for an all-time pool."""
    old_division: str | None = None
    """Only if the ruleset has divisions, as is the next."""
    division: str | None = None
    estimate: float | None = None
    """The Bayesian model only: what it predicts by, which the rating follows."""


class RankChanged(_Outbound):
    """A player's rank changed near the top of a board. Only if the ruleset has announce_top."""

    type: Literal["rank.changed"] = "rank.changed"
    event_id: str
    """The same whenever this change is delivered: drop repeats by it."""
    player_id: str
    pool: str
    old_rank: int | None
    """The new_rank of their last such event in this pool. Null outside the announced top."""
    new_rank: int | None
    log_id: str
    """The last of the entries that were committed together."""


class JudgedChange(_Outbound):
    """What a game did to one standing."""

    player_id: str | None
    """Null for a guest sent without an id."""
    seat: Seat | None
    pool: str
    old_rating: int
    new_rating: int
    delta: int


class GameJudged(_Outbound):
    """What became of a game that was sent with `answer` true."""

    type: Literal["game.judged"] = "game.judged"
    log_id: str
    """The entry that this answers."""
    game_id: str | None
    """Null if it could not be read."""
    outcome: Literal["applied", "duplicate", "rejected"]
    class_: GameClass | None = Field(validation_alias="class", serialization_alias="class")
    """Of the game as it stands. Null if the entry was rejected, as are the next two."""
    reason: str | None
    explanation: str | None
    """The reason as a sentence for players."""
    error: str | None
    """Why it was rejected, and what to send instead."""
    changes: list[JudgedChange]
    """A duplicate repeats them. For a correction, they are net of what was taken back."""
    traceparent: str | None = None
    """The entry's, if it had one."""


class RatingsRebuilt(_Outbound):
    """A replay changed standings: reload whatever you have cached."""

    type: Literal["ratings.rebuilt"] = "ratings.rebuilt"
    event_id: str
    log_id: str
    players_changed: int
    occurred_at: datetime


class PlayerErased(_Outbound):
    """A player was erased: erase your own copies of their id and name."""

    type: Literal["player.erased"] = "player.erased"
    event_id: str
    player_id: str
    log_id: str
    """The last entry that had been applied. After it, this id is a new player's."""
    occurred_at: datetime


class DeadLetter(_Outbound):
    """A rejected entry: the flat fields of an entry of the stream `dead`."""

    log_id: str
    game_id: str | None = None
    error: str
    """The field, and what to send instead."""
    entry: str
    """The entry's fields as a JSON object; only their start if it was too large, or binary."""
    entry_base64: str | None = None
    """Only of a binary entry: its names and values in turn, each in base64, between spaces."""
