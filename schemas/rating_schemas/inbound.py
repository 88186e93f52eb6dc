"""Events that go into the log. These models check form; what a class requires is the rules' job."""

import json
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    FiniteFloat,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from rating_schemas.fields import (
    Amount,
    Count,
    Flag,
    GameName,
    Id,
    KindWord,
    ListedKindWord,
    ModeWord,
    Moment,
    PoolName,
    PositiveAmount,
    Rating,
    ResultWord,
    TerminationWord,
    Text,
    Traceparent,
    Wish,
)


def refuse_ambiguous_ending(termination: str, result: str | None) -> None:
    if termination == "abandoned" and result in ("white", "black"):
        raise ValueError(
            "termination: abandoned means that nobody finished the game, so it has no winner; "
            "send walkout if the loser left, or leave result out"
        )
    if termination == "walkout" and result not in ("white", "black"):
        raise ValueError(
            "termination: walkout needs a winner; send result white or black, "
            "or termination abandoned if nobody finished the game"
        )


class _Inbound(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        values = data.values()
        if None in values or "" in values:
            data = {name: value for name, value in data.items() if value not in (None, "")}
        if isinstance(data.get("type"), str):
            data = {**data, "type": data["type"].strip().lower()}
        return data


class GameFields(_Inbound):
    """The fields that `game.ended` and `game.corrected` share."""

    game_id: Id
    """The idempotency key: a game counts once, for ever."""
    white: Id | None = None
    """The first seat's player. Required of an account in an online game."""
    black: Id | None = None
    """The second seat's player. Required of an account in an online game."""
    result: ResultWord = None
    """Required of a game that would be rated or casual."""
    rated: Flag | None = None
    """Required of a game that would be rated or casual."""
    termination: TerminationWord = "normal"
    mode: ModeWord = "online"
    half_moves: Count | None = None
    """Required of a game that would be rated, if the ruleset has a minimum."""
    clock_seconds: Amount | None = None
    """Required of a game that would be rated, if the ruleset pools by speed. 0 + 0 is untimed."""
    increment_seconds: Amount = 0
    game: GameName = "chess"
    """Which game was played."""
    ended_at: Moment | None = None
    """Required of a game that would be rated, if the ruleset has an interval."""
    white_kind: KindWord = "account"
    black_kind: KindWord = "account"
    white_name: Text = None
    black_name: Text = None
    white_rating: Rating | None = None
    """A guest's rating so far in this visit. Ignored for other seats, as are the next three."""
    white_games: Count | None = None
    black_rating: Rating | None = None
    black_games: Count | None = None
    answer: Wish = False
    """Asks for a game.judged in the stream `answers`, whatever becomes of this entry."""
    traceparent: Traceparent = None
    """In the W3C's form. It is copied to the answer and to each rating.changed."""

    @field_validator("white_rating", "white_games", "black_rating", "black_games", mode="wrap")
    @classmethod
    def _only_for_guests(
        cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        seat = str(info.field_name).partition("_")[0]
        return check(value) if info.data.get(f"{seat}_kind") == "guest" else None

    @model_validator(mode="after")
    def _refuse_ambiguous_ending(self) -> Self:
        refuse_ambiguous_ending(self.termination, self.result)
        return self


class GameEnded(GameFields):
    """A game is over."""

    type: Literal["game.ended"] = "game.ended"


class GameCorrected(GameFields):
    """Takes back what a game moved, then judges this version of it."""

    type: Literal["game.corrected"] = "game.corrected"
    event_id: Id
    reason: Text = None


class GameAnnulled(_Inbound):
    """Takes back the points that a rated game moved."""

    type: Literal["game.annulled"] = "game.annulled"
    game_id: Id
    reason: Text = None
    event_id: Id | None = None
    """Needed only to annul a game again after a correction brought it back."""


class RatingSet(_Inbound):
    """Sets a standing: to bring in an existing rating, mend one, or list a computer player."""

    type: Literal["rating.set"] = "rating.set"
    event_id: Id
    player_id: Id
    pool: PoolName
    rating: Rating
    games: Count | None = None
    """Required for an account's new standing."""
    peak: Rating | None = None
    wins: Count | None = None
    draws: Count | None = None
    losses: Count | None = None
    deviation: Amount | None = None
    """Glicko-2 only."""
    volatility: PositiveAmount | None = None
    """Glicko-2 only."""
    name: Text = None
    kind: ListedKindWord | None = None
    if_absent: Flag = False
    """Leave an existing standing alone."""
    reason: Text = None
    exported: Flag = False
    """As `export standings` writes it. Only then are the next two read."""
    exact_rating: FiniteFloat | None = None
    """Glicko-2 only. It counts if it rounds to the rating."""
    played_at: Moment | None = None
    """Glicko-2 only: from when idle time is measured."""

    @field_validator("exported", mode="wrap")
    @classmethod
    def _else_false(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        """A producer may have a field of its own by this name."""
        try:
            return check(value)
        except ValueError:
            return False

    @field_validator("exact_rating", "played_at", mode="wrap")
    @classmethod
    def _only_if_exported(
        cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        return check(value) if info.data.get("exported") else None

    @model_validator(mode="after")
    def _refuse_low_peak(self) -> Self:
        if self.peak is not None and self.peak < self.rating:
            raise ValueError("peak: send at least the rating, or leave peak out")
        return self


class PlayerHidden(_Inbound):
    """Takes an account off every board and forgets its display name, or puts it back."""

    type: Literal["player.hidden"] = "player.hidden"
    event_id: Id
    player_id: Id
    hidden: Flag = True


class RulesetAdopted(_Inbound):
    """Entries after this one follow the new ruleset."""

    type: Literal["ruleset.adopted"] = "ruleset.adopted"
    event_id: Id
    ruleset: dict[str, Any]
    """The whole definition. In a flat entry, as JSON text."""

    @field_validator("ruleset", mode="before")
    @classmethod
    def _from_flat_field(cls, value: Any) -> Any:
        try:
            definition = json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            definition = None
        if not isinstance(definition, dict):
            raise ValueError("send the whole definition as a JSON object, not its name")
        return definition


InboundEvent = GameEnded | GameCorrected | GameAnnulled | RatingSet | PlayerHidden | RulesetAdopted
