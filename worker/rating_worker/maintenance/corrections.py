"""Prepares corrections, sends them, and reports what the worker made of them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rating_schemas import InboundEvent
from rating_worker.ledger.entries import Fields, as_parsed, id_order, to_fields
from rating_worker.ledger.fold import fold
from rating_worker.ledger.records import Adjustment, Record
from rating_worker.ledger.times import time_of
from rating_worker.ledger.working import WorkingState
from rating_worker.queries.history import records_of
from rating_worker.queries.reader import Reader, look
from rating_worker.store.dead import dead_letters
from rating_worker.store.log import BATCH
from rating_worker.store.realm import Realm


@dataclass(frozen=True)
class Effect:
    event: InboundEvent
    log_id: str | None
    outcome: Literal["applied", "foreseen", "unchanged", "rejected", "queued"]
    changes: Sequence[Adjustment] = ()
    error: str | None = None


# Appends entries to the log, and returns their ids.
Append = Callable[[Sequence[Fields]], list[str]]


def send(
    realm: Realm, events: Sequence[InboundEvent], wait_seconds: float, append: Append | None = None
) -> list[Effect]:
    append = append or realm.log.append
    log_ids: list[str] = []
    for start in range(0, len(events), BATCH):
        log_ids += append([to_fields(event) for event in events[start : start + BATCH]])
    deadline = time.monotonic() + wait_seconds
    while True:
        position = id_order(realm.checkpoint().position)
        done = {log_id for log_id in log_ids if id_order(log_id) <= position}
        if len(done) == len(log_ids) or time.monotonic() >= deadline:
            break
        time.sleep(0.03)

    records = look(realm, lambda reader: _records(reader, done)) if done else {}
    errors = _errors(realm, done - records.keys())
    effects = []
    for event, log_id in zip(events, log_ids, strict=True):
        if log_id in records:
            effects.append(Effect(event, log_id, "applied", records[log_id].adjustments))
        elif log_id in errors:
            effects.append(Effect(event, log_id, "rejected", error=errors[log_id]))
        else:
            effects.append(Effect(event, log_id, "unchanged" if log_id in done else "queued"))
    return effects


def foresee(reader: Reader, events: Sequence[InboundEvent]) -> list[Effect]:
    """Runs the real fold over the live state, and saves nothing."""
    state = WorkingState(reader.origin, reader.totals, reader.stored)
    log_ids = [f"0-{number}" for number in range(len(events))]
    parsed = list(map(as_parsed, events))
    state.open_batch(parsed)
    # A busy worker may have recorded some of these games since the view was taken.
    records_before = state.journal.length = max([state.journal.length, *state.games.values()])
    changes = fold(state, [(log_id, []) for log_id in log_ids], parsed)
    adjustments = {
        record.log_id: record.adjustments for record in state.journal.after(records_before)
    }
    errors = {rejection.entry[0]: rejection.error for rejection in changes.rejections}
    return [
        Effect(
            event,
            None,
            "foreseen"
            if log_id in adjustments
            else "rejected"
            if log_id in errors
            else "unchanged",
            adjustments.get(log_id, ()),
            errors.get(log_id),
        )
        for event, log_id in zip(events, log_ids, strict=True)
    ]


def _records(reader: Reader, log_ids: set[str]) -> dict[str, Record]:
    oldest, found = min(map(id_order, log_ids)), {}
    for number in range(reader.totals.records, 0, -1):
        record = reader.journal[number]
        if id_order(record.log_id) < oldest:
            break
        if record.log_id in log_ids:
            found[record.log_id] = record
    return found


def _errors(realm: Realm, log_ids: set[str]) -> dict[str, str]:
    errors = {}
    if log_ids:
        oldest = min(map(id_order, log_ids))
        for letter in dead_letters(realm):
            if id_order(letter.log_id) < oldest:
                break
            errors[letter.log_id] = letter.error
    return errors


def rated_games_of(
    reader: Reader, player_id: str, since: datetime | None, until: datetime | None
) -> list[str]:
    """Those that stand now and ended from `since` up to, but not at, `until`. Oldest first."""
    seen, found = set(), []
    for number, record in records_of(reader, player_id, reader.account(player_id).latest_record):
        verdict = record.verdict
        if verdict is None or verdict.game_id in seen:
            continue
        seen.add(verdict.game_id)
        stands = record.kind != "annulment" and verdict.game_class == "rated"
        if stands and player_id in verdict.accounts:
            ended = time_of(reader.journal.versions(number))
            if (since or ended) <= ended and (until is None or ended < until):
                found.append(verdict.game_id)
    return found[::-1]
