"""How a command learns what the worker made of the entries that it sent."""

import hashlib
from collections.abc import Mapping, Sequence

import msgspec

from rating_schemas import InboundEvent
from rating_worker.ledger.changes import changes
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Adjustment
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.keys import Keys
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.answers import publish_briefly
from rating_worker.wire.entries import Entry, Fields, Parsed, to_fields
from rating_worker.wire.options import EntryOptions

NO_DIGEST = b"-"


class Receipt(msgspec.Struct):
    log_id: str
    # The name of the outcome.
    name: str
    changed: bool
    adjustments: Sequence[Adjustment]
    also: Sequence[str]
    error: str | None

    @staticmethod
    def of(log_id: str, outcome: Outcome) -> "Receipt":
        record, also = outcome.record, outcome.also
        records = (each.record for each in (*outcome.earlier, outcome))
        adjustments = [
            Adjustment(it.player_id, it.pool, it.delta, it.new_rating)
            for each in records
            if each
            for it in changes(each)
            if it.player_id
        ]
        return Receipt(log_id, outcome.name, bool(record or also), adjustments, also, outcome.error)


def asking_for_receipt(event: InboundEvent, remember_content: bool) -> Fields:
    """The event's fields, plus a digest if wanted, which tells a resend from a reused event id."""
    return [
        *to_fields(event),
        b"command_receipt",
        _digest(event) if remember_content else NO_DIGEST,
    ]


def write_receipts(
    commit: Commit,
    keys: Keys,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    outcomes: Sequence[Outcome],
    options: Mapping[str, EntryOptions],
) -> None:
    bodies = []
    for (log_id, _), event, outcome in zip(entries, events, outcomes, strict=True):
        if (digest := options[log_id].receipt) is not None:
            bodies.append(msgspec.json.encode(Receipt.of(log_id, outcome)))
            event_id = getattr(event, "event_id", None)
            if event_id and digest != NO_DIGEST and outcome.name == "correction":
                commit.require_type(keys.digests, "hash")
                commit.write("HSET", keys.digests, event_id, digest[:32])
    publish_briefly(commit, keys.receipts, "receipt", b"\n".join(bodies))


def has_counted_as(realm: Realm, event: InboundEvent) -> bool | None:
    """Whether the event's id was applied with this content. None if no digest was stored."""
    digest = realm.server.call("HGET", realm.keys.digests, getattr(event, "event_id", None) or "")
    return None if digest is None else digest == _digest(event)


class Receipts:
    """Reads the receipts that are written after this object was made."""

    def __init__(self, realm: Realm) -> None:
        self._server, self._key = realm.server, realm.keys.receipts
        newest = self._server.call("XREVRANGE", self._key, "+", "-", "COUNT", 1)
        self._after: bytes = newest[0][0] if newest else b"0-0"

    def new(self) -> list[Receipt]:
        found: list[Receipt] = []
        while page := self._server.call(
            "XRANGE", self._key, b"(" + self._after, "+", "COUNT", BATCH
        ):
            self._after = page[-1][0]
            found += (msgspec.json.decode(fields[3], type=Receipt) for _, fields in page)
        return found


def _digest(event: InboundEvent) -> bytes:
    content = event.model_dump_json(exclude_defaults=True, exclude={"actor"})
    return hashlib.sha256(content.encode()).hexdigest()[:16].encode()
