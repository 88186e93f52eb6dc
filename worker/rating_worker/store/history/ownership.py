"""Checks that a database is this realm's and agrees with Redis, before it is written to."""

import time
from collections.abc import Iterator
from contextlib import suppress

from rating_worker.errors import RatingError, WrongDatabase
from rating_worker.store.database import tables
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.sql import Database
from rating_worker.store.state.claim import Claim, ClaimLost
from rating_worker.store.state.realm import Head, Realm
from rating_worker.wire.entries import Entry, Fields, is_too_large
from rating_worker.wire.ids import START, earliest, id_before, is_before, latest

# Longer than the gap between two heartbeats that a live worker writes to the database.
_SECONDS_OF_SILENCE = 7


def require_own(realm: Realm, head: Head, saved: SavedLog) -> None:
    known = saved.head
    if known.realm != realm.name:
        raise _belongs_to_another(saved.database, known.realm)
    if not (head.totals.entries and known.entries):
        return
    table, common = saved.table, earliest(head.position, known.last_id)
    is_familiar = head.database is not None and head.database.id == known.id
    view, first_id = realm.log.view(head.position), table.first_id() or START
    if is_before(common, head.position):
        stream_reaches_back = view.first_id and not is_before(common, view.first_id)
        fits = is_familiar or first_id == head.totals.first_log_id
        fits = bool(realm.log.entry(common)) if stream_reaches_back else fits
    else:
        has_gap = known.missing or common in (START, known.last_id)
        fits = bool(table.entry(common) or (is_familiar and has_gap))
    if not fits:
        raise _contradicts(saved.database, common)
    if not view.was_made_again(head.position, head.consumed):
        # Even with the right id, the database may be a copy that has since diverged.
        after = table.end_of_row_before(common) if is_familiar else START
        for log_id, _ in unsaved(realm, head, saved, latest(after, id_before(first_id)), common):
            raise _contradicts(saved.database, log_id)


def require_abandoned(realm: Realm, saved: SavedLog) -> None:
    """Raises if the database is still in use with another Redis.

    Our empty Redis may replace the realm's former one, or belong to another site that was given
    this database by mistake. To tell which, ask the former Redis and watch for its workers'
    heartbeats.
    """
    known = saved.head
    if known.redis in ("", realm.server.address.without_login):
        return
    is_in_use = False
    with suppress(RatingError), Realm(known.redis, realm.name) as former:
        note = former.head().database
        # The former address may be another name for our own Redis, so check our head too.
        is_in_use = note is not None and note.id == known.id and not realm.head().database
    deadline = known.beat / 1000 + _SECONDS_OF_SILENCE
    while not is_in_use and time.time() < deadline < time.time() + 2 * _SECONDS_OF_SILENCE:
        time.sleep(0.2)
        saved.refresh()
        is_in_use = saved.head.beat != known.beat and not realm.head().database
    if is_in_use:
        raise WrongDatabase(
            f"The {saved.database} belongs to another realm, which is alive at {known.redis}, and "
            "was left as it is. Each realm needs a database of its own. To move that realm here, "
            "first stop its workers and its Redis."
        )


def unsaved(realm: Realm, head: Head, saved: SavedLog, after: str, through: str) -> Iterator[Entry]:
    """Yields the stream's entries in that range that the database lacks, or has differently."""
    # If only one side has had an erasure, the same entry has different fields, so compare ids only.
    goes_by_id = _erasure_of(head) != saved.head.origin.last_erasure
    for entries in realm.log.batches(after, through):
        span = id_before(entries[0][0]), entries[-1][0]
        kept = {log_id: fields for some in saved.table.batches(*span) for log_id, fields in some}
        for log_id, fields in entries:
            if log_id not in kept or not (goes_by_id or _are_alike(kept[log_id], fields)):
                yield log_id, fields


def _are_alike(one: Fields, other: Fields) -> bool:
    # A huge entry may have been shortened in one place and not in the other.
    return one == other or (is_too_large(one) and is_too_large(other))


def is_from_before_erasure(head: Head, saved: SavedLog) -> bool:
    """Whether Redis may still name somebody whom the database no longer does."""
    erasure = saved.head.origin.last_erasure
    return bool(erasure) and erasure != _erasure_of(head)


def _erasure_of(head: Head) -> str:
    return head.origin.last_erasure if head.origin else ""


def require_own_tables(realm: Realm, head: Head, database: Database, first_id: str | None) -> None:
    """For a database with no log, as version 0.2 left it: raises unless its tables are ours."""
    for each in tables.generations(database).values():
        is_known = (each.realm, each.first_log_id) == (realm.name, first_id)
        if not first_id and each.realm == realm.name:
            raise WrongDatabase(
                f"Redis has lost this realm, and the {database} has its older history but no "
                "log. Bring it back with `rating-worker restore DIR`, or start afresh with "
                f"`rating-worker realm delete {realm.name} --force`."
            )
        if not (is_known or each.lineage == head.offloaded.lineage):
            raise _belongs_to_another(database, each.realm)


def drop_unused(realm: Realm, claim: Claim, only: str | None = None) -> None:
    """Drops the offloaded tables of every generation but the live one, or just those of `only`."""
    # List first, then check the claim: no other command can still switch to a listed generation.
    found = tables.generations(realm.database)
    if realm.server.call("HGET", realm.keys.claim, "token") != claim.token.encode():
        raise ClaimLost(claim.command)
    live = realm.head().offloaded
    for generation in found:
        if generation != live.generation and only in (None, generation):
            tables.drop(realm.database, generation)


def _belongs_to_another(database: Database, realm: str) -> WrongDatabase:
    return WrongDatabase(
        f"The {database} belongs to another realm, named {realm!r}, and was left as it is. Each "
        "realm needs a database of its own. Check --database, --redis and --realm."
    )


def _contradicts(database: Database, log_id: str) -> WrongDatabase:
    return WrongDatabase(
        f"The {database} contradicts Redis at the entry {log_id}, so it may be another realm's. "
        "It was left as it is. Check --database and --redis. If Redis is right, give an empty "
        "database. If the database is right, give an empty Redis."
    )
