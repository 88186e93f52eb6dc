"""Disaster recovery: what a replay needs to know when Redis has lost entries or the head."""

from dataclasses import replace

from rating_worker.errors import RatingError
from rating_worker.ledger.state import Totals
from rating_worker.store.history.full_log import (
    Recoverable,
)
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import (
    ArchiveMark,
    record_last_words,
    record_recovery,
    record_whole_history,
)
from rating_worker.wire.ids import START, id_order


def as_announced(realm: Realm, empty: Head) -> Head:
    """Stands in for a lost record: rebuild through what was announced, and leave the rest."""
    position = realm.announced_through()
    if position == START:
        raise RatingError(
            f"Nothing in {realm.log.key} has been applied, so there is nothing to replay. If the "
            "realm's streams have other names, give --in-stream and --out-stream. Else use "
            "`rating-worker run`, or `rating-worker restore DIR` to bring back an archived realm."
        )
    view = realm.log.view(position)
    consumed = view.added - realm.log.count(position, view.last_id)
    totals = Totals(counts={"announced": consumed})
    return replace(empty, position=position, consumed=consumed, totals=totals)


def archive_knows_better(archive: Archive, live: Head, recovering: Recoverable | None) -> bool:
    first = live.totals.first_log_id
    # The record is lost, or is one that a worker made anew after Redis was.
    if (
        not live.origin
        or not first
        or (0, 0) < id_order(archive.manifest.last_id) < id_order(first)
    ):
        return True
    # After a rollback the archive's rules are the later ones, unless they were changed since.
    displaced = set(archive.manifest.origin.earlier_rulesets)
    return bool(recovering) and displaced >= set(live.origin.earlier_rulesets)


def tell_status(realm: Realm, archive: Archive | None, lost: Recoverable | None, gap: bool) -> None:
    """After the switch. With a `gap`, entries that were in neither place have been given up."""
    record_last_words(realm, None)
    if archive:
        record_whole_history(realm, ArchiveMark(archive.manifest.last_id, archive.manifest.entries))
    elif gap:
        record_whole_history(realm, None)
    if lost:
        record_recovery(realm, lost.after, lost.through)
