"""Events that go into the log. These models check form; what a class requires is the rules' job."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from rating_schemas.base import Inbound
from rating_schemas.fields import (
    Amount,
    Count,
    Flag,
    FlagOrText,
    GameName,
    Id,
    KindWord,
    Label,
    ListedKindWord,
    ModeWord,
    Moment,
    Name,
    PoolName,
    PositiveAmount,
    Rating,
    ResultWord,
    ScoreOrText,
    TerminationWord,
    Text,
    TextOrIgnored,
    Traceparent,
    TrueOrIgnored,
)
from rating_schemas.sides import MAX_SIDES, Side, parse_sides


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


def refuse_ambiguous_places(sides: list[Side], termination: object, result: object) -> None:
    if result:
        raise ValueError("ambiguous beside result; leave that out, as the places say who won")
    if termination == "walkout":
        raise ValueError(
            "termination walkout does not say who walked out; send left true for each player "
            "who did, and another termination"
        )
    if termination == "abandoned" and len({side.place for side in sides} - {None}) > 1:
        raise ValueError(
            "termination abandoned means that nobody finished the game, so it has no winner; "
            "send left true for each player who walked out, or leave the places out"
        )


def _well_formed(sides: object) -> list[Side] | None:
    try:
        return parse_sides(sides)
    except ValueError:
        return None


class GameFields(Inbound):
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
    white_score: ScoreOrText | None = None
    """Goals or points. Read only under [bayesian] or with a margin_weight, as is the next."""
    black_score: ScoreOrText | None = None
    neutral: FlagOrText = False
    """Neither seat had an advantage. Read only under [bayesian] or with a first_side_advantage."""
    sides: Annotated[list[Side], Field(min_length=2, max_length=MAX_SIDES)] | None = None
    """In place of white, black and result, for teams or more than two. In a flat entry, as JSON."""
    answer: TrueOrIgnored = False
    """Asks for a game.judged in the stream `answers`, whatever becomes of this entry."""
    traceparent: Traceparent = None
    """In the W3C's form. It is copied to the answer and to each rating.changed."""
    tournament: Label = None
    """Groups games into a table. It has the rules of an id, and any other value is ignored."""

    @field_validator("white_rating", "white_games", "black_rating", "black_games", mode="wrap")
    @classmethod
    def _only_for_guests(
        cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        seat = str(info.field_name).partition("_")[0]
        return check(value) if info.data.get(f"{seat}_kind") == "guest" else None

    @field_validator("sides", mode="before")
    @classmethod
    def _sides_where_needed(cls, value: Any, info: ValidationInfo) -> list[Side] | None:
        """Where a game is whole without them, the field may be a producer's own."""
        other = info.data
        if other.get("white") or other.get("black"):
            if _well_formed(value):
                raise ValueError("ambiguous beside white or black; send one form or the other")
            return None
        if other.get("mode") != "online":
            return _well_formed(value)
        if "account" not in (other.get("white_kind"), other.get("black_kind")):
            return None
        sides = parse_sides(value)
        refuse_ambiguous_places(sides, other.get("termination"), other.get("result"))
        return sides

    @model_validator(mode="after")
    def _refuse_ambiguous_ending(self) -> Self:
        refuse_ambiguous_ending(self.termination, self.result)
        return self


class GameEnded(GameFields):
    """A game is over."""

    type: Literal["game.ended"] = "game.ended"


class GameCorrected(GameFields):
    """A new version of a game, rated from the standings that the game first found."""

    type: Literal["game.corrected"] = "game.corrected"
    event_id: Id
    reason: Text = None
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""


class GameAnnulled(Inbound):
    """Takes back the points that a rated game moved. Sent before its game, it waits for that."""

    type: Literal["game.annulled"] = "game.annulled"
    game_id: Id
    reason: Text = None
    event_id: Id | None = None
    """Needed only to annul a game again after a correction brought it back."""
    refund_of: Id | None = None
    """Makes it a refund: this player gives up any points won, and all others get back any lost."""
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""


ONLY_IF_EXPORTED = (
    "exact_rating",
    "played_at",
    "vacant",
    "estimate",
    "internals",
    "pool_internals",
)
# The fields of `rating.set` in which 1.234 cannot mean thousands.
FRACTIONS = ("deviation", "volatility", "exact_rating", "estimate")
Numbers = Annotated[
    tuple[Annotated[float, Field(ge=-1e9, le=1e9)], ...],
    Field(max_length=20, strict=False),
    BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value),
]


class RatingSet(Inbound):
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
    """Under Glicko-2 and the Bayesian model."""
    volatility: PositiveAmount | None = None
    """Glicko-2 only."""
    name: Text = None
    kind: ListedKindWord | None = None
    if_absent: Flag = False
    """Leave an existing standing alone."""
    reason: Text = None
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""
    exported: Flag = False
    """As `export standings` writes it. Only then are the remaining fields read."""
    exact_rating: FiniteFloat | None = None
    """Glicko-2 only. It counts if it rounds to the rating."""
    played_at: Moment | None = None
    """From when idle time is measured, if the model does that."""
    vacant: Flag | None = None
    """All its games were taken back, so it stays off the board until the next."""
    estimate: Annotated[float, Field(ge=-1e9, le=1e9)] | None = None
    """The Bayesian model only. It counts unless the rating has been edited."""
    internals: Numbers | None = None
    """What else the model needs to go on exactly."""
    pool_internals: Numbers | None = None
    """What the model has learned about the pool. It counts unless the pool has learned already."""

    @field_validator("exported", mode="wrap")
    @classmethod
    def _else_false(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        """A producer may have a field of its own by this name."""
        try:
            return check(value)
        except ValueError:
            return False

    @field_validator(*ONLY_IF_EXPORTED, mode="wrap")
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


class PlayerHidden(Inbound):
    """Takes an account off every board and forgets its display name, or puts it back."""

    type: Literal["player.hidden"] = "player.hidden"
    event_id: Id
    player_id: Id
    hidden: Flag = True
    reason: TextOrIgnored = None
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""


class PlayerRenamed(Inbound):
    """Changes an account's display name, and nothing else."""

    type: Literal["player.renamed"] = "player.renamed"
    event_id: Id
    player_id: Id
    name: Name
    reason: TextOrIgnored = None
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""


class PlayerBanned(Inbound):
    """Takes an account off every board and makes its games casual, or ends that."""

    type: Literal["player.banned"] = "player.banned"
    event_id: Id
    player_id: Id
    banned: Flag = True
    reason: Text = None
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""


class PlayerMerged(Inbound):
    """Makes two accounts one. It cannot be undone."""

    type: Literal["player.merged"] = "player.merged"
    event_id: Id
    player_id: Id
    """The account that goes. Later entries that name it count for the other."""
    into: Id
    reason: Text = None
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""

    @model_validator(mode="after")
    def _refuse_itself(self) -> Self:
        if self.into == self.player_id:
            raise ValueError("into: the same id as player_id; send two accounts")
        return self


class ClockTicked(Inbound):
    """The worker's own entry: it tells the time where the log needs to know it."""

    type: Literal["clock.ticked"] = "clock.ticked"
    at: Moment
    id_is_ahead: TrueOrIgnored = False
    """The time in this entry's id is wrong, so entries whose ids share it are dated by `at`."""


class RulesetAdopted(Inbound):
    """Entries after this one follow the new ruleset."""

    type: Literal["ruleset.adopted"] = "ruleset.adopted"
    event_id: Id
    ruleset: dict[str, Any]
    """The whole definition. In a flat entry, as JSON text."""
    actor: Label = None
    """Who did it. It has the rules of an id, and any other value is ignored."""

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


InboundEvent = (
    GameEnded
    | GameCorrected
    | GameAnnulled
    | RatingSet
    | PlayerHidden
    | RulesetAdopted
    | PlayerRenamed
    | PlayerBanned
    | PlayerMerged
    | ClockTicked
)
