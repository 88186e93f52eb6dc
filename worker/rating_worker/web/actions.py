"""What staff can do. The console's forms and the API's routes both run these actions."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self

from msgspec.structs import asdict
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rating_schemas.fields import Count, Flag, Id, Name, Place, PoolName, Rating, Text
from rating_worker.errors import RatingError, SettingError
from rating_worker.operations import accounts, games, troubles
from rating_worker.operations.sending import Effect, Sender, Summary
from rating_worker.queries.reports import RatingMove
from rating_worker.queries.spans import Span
from rating_worker.rules.problems import describe
from rating_worker.store.state.realm import Realm

WAIT_SECONDS = 5.0


class Report(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    outcome: Literal["applied", "foreseen", "unchanged", "queued", "rejected"]
    """The worst of any entry. `foreseen` is that of a dry run which would change something."""
    entries: dict[str, int]
    """How many had each outcome."""
    changes: list[RatingMove]
    """All told, the largest first."""
    remarks: list[str]
    errors: list[str]


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
    # The console's heading, with the fields filled in.
    TITLE: ClassVar[str]

    reason: Text = None
    event_id: Id | None = None
    """With it, a repeat of this request counts once."""
    dry_run: Flag = False
    """Only report what would happen."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """Validates the values. An empty string in a declared field, as forms send, is left out."""
        values = {
            name: it for name, it in given.items() if it != "" or name not in cls.model_fields
        }
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SettingError(f"{describe(error)}.") from None

    @property
    def title(self) -> str:
        return self.TITLE.format_map(vars(self))

    @property
    def page(self) -> tuple[str, dict[str, str]]:
        """The name and query parameters of the page that shows this action's subject."""
        return "status", {}

    def effects(self, sender: Sender) -> Iterable[Effect]:
        raise NotImplementedError

    def run(self, realm: Realm, actor: str | None) -> Report:
        remarks: list[str] = []
        errors: list[str] = []
        summary = Summary()
        sender = Sender(
            realm, self.dry_run, WAIT_SECONDS, remarks.append, actor, self.reason, self.event_id
        )
        try:
            for effect in map(summary.add, self.effects(sender)):
                remarks += effect.also
                errors += filter(None, [effect.error])
        except RatingError as error:
            # Report a refusal, or a failure after some effects, together with what has been done.
            if type(error) is not RatingError and not summary.outcomes:
                raise
            errors.append(str(error))
        outcome: Any = next(filter(summary.outcomes.get, ("queued", "applied", "foreseen")), None)
        return Report(
            outcome="rejected" if errors else outcome or "unchanged",
            entries=summary.outcomes,
            changes=[RatingMove(**asdict(it)) for it in summary.largest_first() if it.delta],
            remarks=list(dict.fromkeys(remarks)),
            errors=list(dict.fromkeys(errors)),
        )


class _OnGame(Action):
    game_id: Id

    @property
    def page(self) -> tuple[str, dict[str, str]]:
        return "game", {"id": self.game_id}


class _OnPlayer(Action):
    player_id: Id

    @property
    def page(self) -> tuple[str, dict[str, str]]:
        return "player", {"id": self.player_id}


class Annul(_OnGame):
    """Takes back the points that a game moved."""

    TITLE = "Annul the game {game_id}"

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return games.annul(sender, [self.game_id])


class Correct(_OnGame):
    """Rates a game anew. Give any fields of game.ended: the others stay as they were sent."""

    model_config = ConfigDict(extra="allow")
    TITLE = "Correct the game {game_id}"

    places: list[Place] = Field(default_factory=list)
    """For a game of sides: each side's place, in the order in which they were sent."""

    def effects(self, sender: Sender) -> Iterable[Effect]:
        given = dict(self.model_extra or {})
        if self.places:
            given["sides"] = games.sides_placed(sender.realm, self.game_id, self.places)
        if not given:
            raise SettingError("Give the fields that were wrong, such as result.")
        return games.correct(sender, self.game_id, given, amend=True)


class Reinstate(_OnGame):
    """Makes an annulled game count again."""

    TITLE = "Reinstate the game {game_id}"

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return games.reinstate(sender, self.game_id)


class AnnulTournament(Action):
    """Takes back the points that a tournament's games moved."""

    TITLE = "Annul every game of {tournament}"

    tournament: Id

    @property
    def page(self) -> tuple[str, dict[str, str]]:
        return "tournament", {"name": self.tournament}

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return games.annul_where(sender, None, self.tournament, Span())


class Rename(_OnPlayer):
    """Changes a display name, and nothing else."""

    TITLE = "Rename {player_id} to {name}"

    name: Name

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return accounts.rename(sender, self.player_id, self.name)


class Hide(_OnPlayer):
    """Takes a player off every board and out of the search, and forgets their display name."""

    TITLE = "Hide {player_id}"

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return accounts.hide(sender, self.player_id, True)


class Unhide(_OnPlayer):
    """Puts a hidden player back on the boards."""

    TITLE = "Unhide {player_id}"

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return accounts.hide(sender, self.player_id, False)


class Ban(_OnPlayer):
    """Takes a player off every board, and stops rating their games."""

    TITLE = "Ban {player_id}"

    refund: Flag = False
    """Also give everybody back what they lost in games with them."""

    @property
    def title(self) -> str:
        return super().title + ", and refund their opponents" * self.refund

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return accounts.ban(sender, self.player_id, self.refund)


class Unban(_OnPlayer):
    """Rates and lists a banned player again. What was refunded stays so."""

    TITLE = "Unban {player_id}"

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return accounts.unban(sender, self.player_id)


class Merge(_OnPlayer):
    """Makes two accounts one. It cannot be undone."""

    TITLE = "Merge {player_id} into {into}"

    into: Id
    """The account that stays."""

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return accounts.merge(sender, self.player_id, self.into)


class SetRating(_OnPlayer):
    """Sets one of a player's ratings."""

    TITLE = "Set {player_id} to {rating} in {pool}"

    pool: PoolName
    rating: Rating
    games: Count | None = None
    """Required in a pool where they have no rating yet."""

    def effects(self, sender: Sender) -> Iterable[Effect]:
        fields = self.model_dump(exclude={"dry_run", "event_id", "reason"})
        return accounts.set_rating(sender, **fields)


class Retry(Action):
    """Sends a rejected entry again. It helps where the cause has gone."""

    TITLE = "Retry the rejected entry {log_id}"

    log_id: Id

    def effects(self, sender: Sender) -> Iterable[Effect]:
        return troubles.retry_open(sender, self.log_id)


# The last part of each action's URL -> its class.
ACTIONS: dict[str, type[Action]] = {
    "annul": Annul,
    "correct": Correct,
    "reinstate": Reinstate,
    "annul-tournament": AnnulTournament,
    "rename": Rename,
    "hide": Hide,
    "unhide": Unhide,
    "ban": Ban,
    "unban": Unban,
    "merge": Merge,
    "set": SetRating,
    "retry": Retry,
}
