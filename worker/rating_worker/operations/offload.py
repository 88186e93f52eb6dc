"""Moves the records of old entries from Redis to the history database."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from rating_worker.errors import StateDamaged
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.progress import Progress, unwatched
from rating_worker.store import formats
from rating_worker.store.database.rows import Rows
from rating_worker.store.history.mover import EVENT_IDS_KEPT, PAGES_A_STEP, Mover
from rating_worker.store.history.ownership import drop_unused, examine
from rating_worker.store.state import live as stored
from rating_worker.store.state import trim
from rating_worker.store.state.claim import Claim, replicas_have_caught_up
from rating_worker.store.state.commit import fresh_token
from rating_worker.store.state.damage import find_damage
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import record_loss
from rating_worker.wire.ids import id_order


@dataclass(frozen=True)
class Offload:
    """In records. A game has one, and so has each correction."""

    offloaded: int
    in_database: int
    in_redis: int
    # The last entry whose record is in the database.
    through: str


def offload(
    realm: Realm, older_than_days: float, force: bool = False, progress: Progress = unwatched
) -> Offload:
    with Claim(realm, "offload") as claim:
        live = _sound(realm)
        found = examine(realm)
        if found.ahead and not force:
            found.refuse_if_ahead(realm)
        elif found.ahead:
            # Record the loss before its evidence is deleted.
            record_loss(realm, found.ahead)
        steps = _old_pages(realm, live, older_than_days)
        first = next(steps, None)
        if not (first or live.offloaded.lineage or found.generations):
            return _report(live, 0, live.offloaded.through)
        # An older worker would take a game that has left Redis for a new one.
        realm.in_newest_format(live)
        mover = Mover(realm, claim, realm.keys, live.generation, live.offloaded)
        lineage = live.offloaded.lineage or found.lineage or fresh_token()
        mover.begin(lineage, live.totals.first_log_id or "")
        before, rows = live.offloaded.records, first
        while rows:
            mover.move(rows, in_redis=True)
            progress("Offloading", mover.offloaded.records - before, live.totals.records - before)
            rows = next(steps, None)
        event_ids = stored.event_ids_beyond(realm, EVENT_IDS_KEPT)
        while some := list(dict.fromkeys(islice(event_ids, PAGES_A_STEP * PAGE_RECORDS))):
            # A scan may give one again that an earlier step has taken.
            mover.move(Rows({}, {}, stored.still_in_redis(realm, some)), in_redis=True)
        if found.generations and replicas_have_caught_up(realm):
            drop_unused(realm, claim)
        return _report(live, mover.offloaded.records - before, mover.offloaded.through)


def preview(realm: Realm, older_than_days: float) -> Offload:
    live = _sound(realm)
    examine(realm).refuse_if_ahead(realm)
    records, through = 0, live.offloaded.through
    for rows in _old_pages(realm, live, older_than_days):
        records, through = records + len(rows.pages) * PAGE_RECORDS, rows.through or through
    return _report(live, records, through)


def _sound(realm: Realm) -> Head:
    live, _ = realm.started()
    if live.torn:
        raise StateDamaged("A commit failed midway")
    for damage in find_damage(realm.server, realm.keys, live.totals, live.offloaded):
        raise damage
    return live


def _old_pages(realm: Realm, live: Head, days: float) -> Iterator[Rows]:
    """A step's worth at a time. Only full pages, since those never change."""
    cutoff = id_order(trim.id_days_ago(realm.server, days))[0]
    full_pages = live.totals.records // PAGE_RECORDS
    for start in range(live.offloaded.pages, full_pages, PAGES_A_STEP):
        numbers = range(start, min(start + PAGES_A_STEP, full_pages))
        packed = dict(zip(numbers, stored.pages(realm, numbers), strict=True))
        decoded = ((number, formats.decode_page(number, packed[number])) for number in numbers)
        old = dict(takewhile(lambda page: id_order(page[1][-1].log_id)[0] <= cutoff, decoded))
        for number, records in old.items():
            if len(records) != PAGE_RECORDS:
                raise StateDamaged(f"Page {number} of the journal lacks records")
        if old:
            yield Rows({number: packed[number] or b"" for number in old}, old)
        if len(old) < len(numbers):
            return


def _report(before: Head, moved: int, through: str) -> Offload:
    in_database = before.offloaded.records + moved
    return Offload(moved, in_database, before.totals.records - in_database, through)
