"""Drops old history from Redis, once the database has it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from rating_worker.errors import Overtaken, RatingError, SettingError, StateDamaged
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.progress import Progress, unwatched
from rating_worker.store import formats
from rating_worker.store.database import tables
from rating_worker.store.database.rows import Rows
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.url import GIVE_IT
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import saved_log_of
from rating_worker.store.history.mover import EVENT_IDS_KEPT, PAGES_A_STEP, Mover
from rating_worker.store.history.ownership import drop_unused
from rating_worker.store.state import live as stored
from rating_worker.store.state import trim
from rating_worker.store.state.claim import UPKEEP, Claim, replicas_have_caught_up
from rating_worker.store.state.commit import fresh_token
from rating_worker.store.state.damage import find_damage
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import any_worker_lives, read_watch
from rating_worker.wire.ids import earliest, id_after, id_before, id_order, is_before, latest

# How long workers get to notice that the realm has moved to another database, and to report it.
_SECONDS_TO_FOLLOW = 1


@dataclass(frozen=True)
class Offload:
    """Counts of journal records. Each game has one record, and so has each correction."""

    offloaded: int
    in_database: int
    in_redis: int
    # The last entry whose record is in the database.
    through: str


def offload(realm: Realm, older_than_days: float, progress: Progress = unwatched) -> Offload:
    with Claim(realm, "offload") as claim:
        _undamaged_head(realm)
        require_named_database(realm, "offload")
        if not realm.head().database:
            require_shared_database(realm, None)
        former, saved = realm.head().database, attach(realm)
        if former and former.id != saved.head.id and read_watch(realm).workers:
            time.sleep(_SECONDS_TO_FOLLOW)
        require_shared_database(realm, saved)
        return _offload(realm, claim, _cutoff(realm, saved, older_than_days), progress)


def keep_only(realm: Realm, days: float, progress: Progress = unwatched) -> tuple[int, Offload]:
    """Trims the log and offloads, for --keep-days. Returns the entries trimmed and the report."""
    with Claim(realm, UPKEEP) as claim:
        live, saved = _undamaged_head(realm), saved_log_of(realm)
        if not saved or is_before(saved.head.last_id, live.position):
            raise Overtaken
        require_shared_database(realm, saved)
        cutoff = _cutoff(realm, saved, days)
        # The entry at the position stays, as proof that the stream has lost nothing.
        trimmed = claim.trim_log(earliest(id_after(cutoff), live.position), is_archived=False)
        return trimmed, _offload(realm, claim, cutoff, progress)


def require_named_database(realm: Realm, what: str) -> None:
    if not realm.databases.is_named(realm.databases.location):
        raise SettingError(
            f"With {what}, the database has the only copy of old games, so it must be one that "
            f"you chose and back up. {GIVE_IT}, as sqlite:///FILE or postgresql://HOST/NAME."
        )


def require_shared_database(realm: Realm, saved: SavedLog | None) -> None:
    """Raises if a worker does not use the realm's database, or if no process can reach it."""
    note = realm.head().database
    id_ = note.id if note else None
    if any_worker_lives(realm, lambda beat: beat.database != id_):
        raise RatingError(
            "A live worker does not use this database, or cannot reach it, so nothing may leave "
            "Redis. Give every worker the same --database, then run this again."
        )
    if note and not (saved.head.id == note.id if saved else read_watch(realm).workers):
        raise RatingError(
            "The realm's database cannot be reached from here, and no worker is alive to vouch "
            "for it, so nothing may leave Redis. Give --database, or start a worker."
        )


def _cutoff(realm: Realm, saved: SavedLog | None, days: float) -> str:
    """Returns the last log id that is at least `days` old."""
    live, milliseconds = realm.head(), id_order(trim.id_days_ago(realm.server, days))[0]
    by_id = id_before(f"{milliseconds + 1}-0")
    if saved and id_order(live.position)[0] > trim.now_milliseconds(realm.server):
        # The ids are ahead of the time, and say nothing of an entry's age.
        return saved.table.newest_saved_by(milliseconds, latest(by_id, live.offloaded.through))
    return by_id


def _offload(realm: Realm, claim: Claim, cutoff: str, progress: Progress) -> Offload:
    live = _undamaged_head(realm)
    found = tables.generations(realm.database)
    steps = _old_pages(realm, live, cutoff)
    first = next(steps, None)
    if not (first or live.offloaded.lineage or found):
        return _report(live, 0, live.offloaded.through)
    tables.Tables(realm.database, live.offloaded).check()
    mover = Mover(realm, claim, realm.keys, live.generation, live.offloaded)
    lineage = next((each.lineage for each in found.values()), fresh_token())
    mover.begin(live.offloaded.lineage or lineage, live.totals.first_log_id or "")
    before, rows = live.offloaded.records, first
    while rows:
        mover.move(rows, in_redis=True)
        progress("Offloading", mover.offloaded.records - before, live.totals.records - before)
        rows = next(steps, None)
    event_ids = stored.event_ids_beyond(realm, EVENT_IDS_KEPT)
    while some := list(dict.fromkeys(islice(event_ids, PAGES_A_STEP * PAGE_RECORDS))):
        # A Redis scan may repeat an id that an earlier step has already moved.
        mover.move(Rows({}, {}, stored.still_in_redis(realm, some)), in_redis=True)
    if found.keys() - {mover.offloaded.generation} and replicas_have_caught_up(realm):
        drop_unused(realm, claim)
    return _report(live, mover.offloaded.records - before, mover.offloaded.through)


def preview(realm: Realm, older_than_days: float) -> Offload:
    live = _undamaged_head(realm)
    cutoff = _cutoff(realm, saved_log_of(realm), older_than_days)
    records, through = 0, live.offloaded.through
    for rows in _old_pages(realm, live, cutoff):
        records, through = records + len(rows.pages) * PAGE_RECORDS, rows.through or through
    return _report(live, records, through)


def _undamaged_head(realm: Realm) -> Head:
    live, _ = realm.started()
    if live.torn:
        raise StateDamaged("A commit failed midway")
    for damage in find_damage(realm.server, realm.keys, live.totals, live.offloaded):
        raise damage
    return live


def _old_pages(realm: Realm, live: Head, cutoff: str) -> Iterator[Rows]:
    """Yields the journal pages up to `cutoff`, in batches. Only full pages, which never change."""
    full_pages = live.totals.records // PAGE_RECORDS
    for start in range(live.offloaded.pages, full_pages, PAGES_A_STEP):
        numbers = range(start, min(start + PAGES_A_STEP, full_pages))
        packed = dict(zip(numbers, stored.pages(realm, numbers), strict=True))
        decoded = ((number, formats.decode_page(number, packed[number])) for number in numbers)
        old = dict(takewhile(lambda page: not is_before(cutoff, page[1][-1].log_id), decoded))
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
