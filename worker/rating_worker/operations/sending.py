"""Sends corrections, or tries them out, and reports what the fold made of each."""

import hashlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from typing import Any, Literal

from pydantic import ValidationError

from rating_schemas import InboundEvent
from rating_schemas.fields import parse_text
from rating_worker.errors import RatingError, SettingError
from rating_worker.ledger.records import Adjustment
from rating_worker.operations.trial import Trial
from rating_worker.operations.waiting import wait_until_applied
from rating_worker.rules.problems import describe
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.receipts import (
    Receipt,
    Receipts,
    asking_for_receipt,
    has_counted_as,
)
from rating_worker.wire.entries import MODELS, Fields, as_parsed

_ID_REUSED = (
    "event_id: it has counted before, for another change, so this one was dropped; "
    "give a new id, or none"
)


@dataclass(frozen=True)
class Effect:
    event: InboundEvent
    log_id: str | None
    outcome: Literal["applied", "foreseen", "unchanged", "rejected", "queued"]
    changes: Sequence[Adjustment] = ()
    error: str | None = None
    # In words, what else it changed.
    also: Sequence[str] = ()


class Summary:
    """Adds up many effects. Its memory grows with the number of players, not of effects."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        # (player id, pool) -> the net change.
        self.moves: dict[tuple[str, str], Adjustment] = {}

    def add(self, effect: Effect) -> Effect:
        self.outcomes[effect.outcome] += 1
        for change in effect.changes:
            key = change.player_id, change.pool
            before = self.moves[key].delta if key in self.moves else 0
            self.moves[key] = Adjustment(*key, before + change.delta, change.rating)
        return effect

    @property
    def players(self) -> int:
        return len({player_id for player_id, _ in self.moves})

    def largest_first(self) -> list[Adjustment]:
        return sorted(self.moves.values(), key=lambda move: -abs(move.delta))


# Appends entries to the log, and returns their ids.
Append = Callable[[Sequence[Fields]], list[str]]


@dataclass
class Sender:
    """Sends the events of one request. In a dry run, each sees the effects of those before it."""

    realm: Realm
    dry_run: bool = False
    wait_seconds: float = 3
    # Called with a warning for the user whenever the request may not do what they meant.
    remark: Callable[[str], None] = lambda _: None
    # Who asks, and why.
    actor: str | None = None
    reason: str | None = None
    # If the request has one, a repeat of it counts once.
    event_id: str | None = None
    _trial: Trial | None = field(default=None, init=False)

    def event(self, event_type: str, **fields: Any) -> InboundEvent:
        """Builds an event that carries the request's event id and reason."""
        return new_event(event_type, self.event_id, reason=self.reason, **fields)

    def send_one(self, event: InboundEvent) -> Iterator[Effect]:
        """Sends an event built by `self.event`. Rejects it if another change has used its id."""
        return self.send([event], ids_are_given=self.event_id is not None)

    def send(
        self,
        events: Iterable[InboundEvent],
        ids_are_given: bool = False,
        append: Append | None = None,
        quiet_for_players: int | None = None,
    ) -> Iterator[Effect]:
        """With `quiet_for_players`, announces only a `ratings.rebuilt` with that player count."""
        events = map(self._signed, events)
        if self.dry_run:
            return self._try(events, ids_are_given)
        if self.realm.head().origin is None:
            self.remark(
                f"No worker has run on the realm {self.realm.name!r} yet. "
                "Check --realm and --redis."
            )
        return self._send(events, ids_are_given, append or self.realm.log.append, quiet_for_players)

    def _signed(self, event: InboundEvent) -> InboundEvent:
        if self.actor and "actor" in type(event).model_fields:
            return event.model_copy(update={"actor": self.actor})
        return event

    def _send(
        self,
        events: Iterable[InboundEvent],
        ids_are_given: bool,
        append: Append,
        quiet_for_players: int | None,
    ) -> Iterator[Effect]:
        """Sends in batches, and waits for the worker after each until one wait has timed out."""
        realm, receipts, patience = self.realm, Receipts(self.realm), self.wait_seconds
        for some, following in pairwise(chain(_batches(events), [[]])):
            entries = [asking_for_receipt(event, ids_are_given) for event in some]
            if quiet_for_players is not None:
                entries = [[*fields, b"quiet_import", b"1"] for fields in entries]
                if not following:
                    entries[-1] += b"then_rebuilt", b"%d" % max(quiet_for_players, 1)
            log_ids = append(entries)
            all_applied = wait_until_applied(realm, log_ids[-1], patience)
            patience = patience if all_applied else 0
            found = {each.log_id: each for each in receipts.new()}
            if all_applied and not found.keys() >= set(log_ids):
                raise RatingError(
                    f"The worker has passed {log_ids[-1]} without saying what became of it. Either "
                    "it is an older version, or a failover lost the entry. See `rating-worker "
                    "history` and `rating-worker dead list`, and run this again if it has not "
                    "counted."
                )
            for event, log_id in zip(some, log_ids, strict=True):
                if log_id in found:
                    effect = _effect(realm, event, found[log_id], "applied", ids_are_given)
                    yield replace(effect, log_id=log_id)
                else:
                    yield Effect(event, log_id, "queued")

    def _try(self, events: Iterable[InboundEvent], ids_are_given: bool) -> Iterator[Effect]:
        self._trial = self._trial or Trial(self.realm, self.realm.started()[0])
        log_id = f"{time.time() * 1000:.0f}-0"
        for some in _batches(events):
            outcomes = self._trial.fold([(log_id, [])] * len(some), list(map(as_parsed, some)))
            for event, outcome in zip(some, outcomes, strict=True):
                receipt = Receipt.of(log_id, outcome)
                yield _effect(self.realm, event, receipt, "foreseen", ids_are_given)


def new_event(event_type: str, event_id: str | None, **fields: Any) -> InboundEvent:
    try:
        # Some events would ignore a reason that is too long.
        parse_text(fields.get("reason") or "")
    except ValueError as error:
        raise SettingError(f"reason: {error}.") from None
    try:
        event: InboundEvent = MODELS[event_type](event_id=event_id or uuid.uuid4().hex, **fields)
    except ValidationError as error:
        raise SettingError(f"{describe(error)}.") from None
    return event


def id_of_part(event_id: str | None, game_id: str) -> str | None:
    """Derives an event id for one game from the request's id, so that a repeat counts once."""
    return event_id and hashlib.sha256(f"{event_id}\n{game_id}".encode()).hexdigest()[:32]


def _batches(events: Iterable[InboundEvent]) -> Iterator[list[InboundEvent]]:
    remaining = iter(events)
    while some := list(islice(remaining, BATCH)):
        yield some


def _effect(
    realm: Realm,
    event: InboundEvent,
    receipt: Receipt,
    if_changed: Literal["applied", "foreseen"],
    id_is_given: bool,
) -> Effect:
    if receipt.error:
        return Effect(event, None, "rejected", error=receipt.error)
    if receipt.name == "ignored":
        ignored = (
            f"type: the ruleset lists {event.type} under ignore_event_types; take it out there"
        )
        return Effect(event, None, "rejected", error=ignored)
    if receipt.name == "duplicate" and id_is_given and not _is_a_resend(realm, event):
        return Effect(event, None, "rejected", error=_ID_REUSED)
    outcome = if_changed if receipt.changed else "unchanged"
    return Effect(event, None, outcome, receipt.adjustments, also=receipt.also)


def _is_a_resend(realm: Realm, event: InboundEvent) -> bool:
    if (known := has_counted_as(realm, event)) is not None:
        return known
    # Another producer used the id. No harm is done if this would change nothing anyway.
    (afresh,) = Sender(realm, dry_run=True).send(
        [event.model_copy(update={"event_id": uuid.uuid4().hex})]
    )
    return afresh.outcome == "unchanged"
