"""What the commands that send a correction share: their options, and how they report."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from msgspec.structs import asdict
from pydantic import ValidationError

from rating_schemas import InboundEvent
from rating_worker.cli.options import DryRun, Json, flag, setting
from rating_worker.cli.output import counted, note, say, show_json_list
from rating_worker.errors import SettingError
from rating_worker.ledger.entries import MODELS
from rating_worker.maintenance import corrections
from rating_worker.maintenance.corrections import Effect
from rating_worker.rules.problems import describe
from rating_worker.store.realm import Realm

Reason = Annotated[str | None, flag("reason", "Shown in the players' history.", "TEXT")]
EventId = Annotated[
    str | None, flag("event-id", "Makes running this again safe: an id counts once.", "ID")
]

_WORDS = {
    "applied": "applied",
    "foreseen": "would be applied",
    "unchanged": "no change",
    "rejected": "rejected",
    "queued": "queued",
}


@dataclass(frozen=True)
class Sending:
    dry_run: DryRun = False
    wait: Annotated[
        float, setting("wait", "How long to wait for the worker.", "SECONDS", min=0)
    ] = 3.0
    as_json: Json = False

    def effects(
        self,
        realm: Realm,
        events: Iterable[InboundEvent],
        event_id: str | None = None,
        append: corrections.Append | None = None,
    ) -> Iterable[Effect]:
        if self.dry_run:
            return corrections.foresee(realm, events, event_id is not None)
        if realm.checkpoint().origin is None:
            note(f"No worker has run on the realm {realm.name!r} yet. Check --realm and --redis.")
        return corrections.send(realm, events, self.wait, event_id is not None, append)

    def report(self, effects: Iterable[Effect], about: str | None = None) -> None:
        """Each as it comes, then a summary of several. Exits 1 if any was rejected."""
        outcomes, gains, players = Counter[str](), Counter[str](), set[str]()

        def counting() -> Iterator[Effect]:
            for effect in effects:
                outcomes[effect.outcome] += 1
                for change in effect.changes:
                    whose = about if change.player_id == about else "the others" if about else "all"
                    gains[f"{whose} in {change.pool}"] += change.delta
                    players.add(change.player_id)
                yield effect

        if self.as_json:
            show_json_list(map(_as_json, counting()))
        else:
            for effect in counting():
                _say(effect)
        if outcomes.total() > 1:
            tell = note if self.as_json else say
            tell(f"In all: {', '.join(f'{n:,} {_WORDS[name]}' for name, n in outcomes.items())}.")
            if gains:
                points = "; ".join(f"{whose} {gain:+,}" for whose, gain in gains.items())
                tell(f"Ratings of {counted(len(players), 'player')}: {points}.")
        if outcomes["rejected"]:
            raise typer.Exit(1)


def new_event(event_type: str, event_id: str | None, **fields: Any) -> InboundEvent:
    try:
        event: InboundEvent = MODELS[event_type](event_id=event_id or uuid.uuid4().hex, **fields)
    except ValidationError as error:
        raise SettingError(f"{describe(error)}.") from None
    return event


def _as_json(effect: Effect) -> dict[str, object]:
    event, changes = effect.event.model_dump(mode="json"), list(map(asdict, effect.changes))
    return vars(effect) | {"event": event, "changes": changes}


def _say(effect: Effect) -> None:
    event = effect.event
    subject = getattr(event, "game_id", None) or getattr(event, "player_id", "")
    detail = {
        "unchanged": "; it is so already, or was done before",
        "rejected": f"; {effect.error}",
        "queued": f" as {effect.log_id}; a worker will apply it",
    }.get(effect.outcome, "")
    say(f"{f'{event.type} {subject}'.strip()}: {_WORDS[effect.outcome]}{detail}")
    for phrase in effect.also:
        say(f"  {phrase}")
    for change in effect.changes:
        old = change.rating - change.delta
        say(f"  {change.player_id} in {change.pool}: {old} to {change.rating} ({change.delta:+})")
