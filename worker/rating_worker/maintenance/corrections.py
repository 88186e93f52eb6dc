"""Sends corrections, or tries them out, and reports what the fold made of each."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import msgspec

from rating_schemas import InboundEvent
from rating_worker.errors import RatingError
from rating_worker.ledger.entries import Fields, as_parsed, id_order
from rating_worker.ledger.fold import fold
from rating_worker.ledger.records import Adjustment
from rating_worker.ledger.working import WorkingState
from rating_worker.queries.reader import Reader
from rating_worker.store.log import BATCH
from rating_worker.store.realm import Realm
from rating_worker.store.receipts import Receipt, Receipts, asking_for_receipt, has_counted_as

# A trial numbers its records from here, clear of those that a busy worker adds meanwhile.
_TRIAL_RECORDS = 2**40
_ID_REUSED = (
    "event_id: it has counted before, for another change, so this one was dropped; "
    "give a new --event-id, or none"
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


# Appends entries to the log, and returns their ids.
Append = Callable[[Sequence[Fields]], list[str]]


def send(
    realm: Realm,
    events: Iterable[InboundEvent],
    wait_seconds: float,
    ids_are_given: bool = False,
    append: Append | None = None,
) -> Iterator[Effect]:
    """A batch at a time. Once the worker has let one wait too long, the rest are only queued."""
    receipts = Receipts(realm)
    for some in _batches(events):
        entries = [asking_for_receipt(event, ids_are_given) for event in some]
        log_ids = (append or realm.log.append)(entries)
        found = _wait_for(realm, receipts, log_ids, wait_seconds)
        if len(found) < len(log_ids):
            wait_seconds = 0
        for event, log_id in zip(some, log_ids, strict=True):
            if log_id in found:
                effect = _effect(realm, event, found[log_id], "applied", ids_are_given)
                yield replace(effect, log_id=log_id)
            else:
                yield Effect(event, log_id, "queued")


def foresee(
    realm: Realm, events: Iterable[InboundEvent], ids_are_given: bool = False
) -> Iterator[Effect]:
    """Runs the real fold over the live state, and saves nothing."""
    reader = Reader(realm)
    totals = msgspec.structs.replace(reader.totals, records=_TRIAL_RECORDS)
    state, log_id = (
        WorkingState(reader.origin, totals, reader.stored),
        f"{time.time() * 1000:.0f}-0",
    )
    for some in _batches(events):
        changes = fold(state, [(log_id, [])] * len(some), list(map(as_parsed, some)))
        for event, outcome in zip(some, changes.outcomes, strict=True):
            yield _effect(realm, event, Receipt.of(log_id, outcome), "foreseen", ids_are_given)


def _batches(events: Iterable[InboundEvent]) -> Iterator[list[InboundEvent]]:
    remaining = iter(events)
    while some := list(islice(remaining, BATCH)):
        yield some


def _wait_for(
    realm: Realm, receipts: Receipts, log_ids: list[str], seconds: float
) -> dict[str, Receipt]:
    wanted, found, deadline = set(log_ids), dict[str, Receipt](), time.monotonic() + seconds
    while True:
        all_read = id_order(realm.checkpoint().position) >= id_order(log_ids[-1])
        found |= {each.log_id: each for each in receipts.new() if each.log_id in wanted}
        if len(found) == len(wanted) or (not all_read and time.monotonic() >= deadline):
            return found
        if all_read:
            raise RatingError(
                f"The worker has passed {log_ids[-1]} without saying what became of it. Either it "
                "is an older version, or a failover lost the entry. See `rating-worker history` "
                "and `rating-worker dead list`, and run this again if it has not counted."
            )
        time.sleep(0.02)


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
    (afresh,) = foresee(realm, [event.model_copy(update={"event_id": uuid.uuid4().hex})])
    return afresh.outcome == "unchanged"
