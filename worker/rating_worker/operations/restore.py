"""Brings a realm back from its archive, announcing nothing."""

from dataclasses import dataclass

from rating_worker.errors import RatingError
from rating_worker.ledger.state import Changes, Totals
from rating_worker.operations.rebuilding.refold import Refold
from rating_worker.progress import Progress, unwatched
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.segments import WHOLE_BYTES, Archive
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.state.commit import Overtaken
from rating_worker.store.state.live import pools_with_keys
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import ArchiveMark, record_recovery, record_whole_history
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, id_order


@dataclass(frozen=True)
class Restored:
    realm: str
    ruleset: str
    entries: int
    players: int
    position: str
    missing: int


def restore(
    realm: Realm,
    archive: Archive,
    trim_log: bool = False,
    force: bool = False,
    progress: Progress = unwatched,
) -> Restored:
    manifest = archive.manifest
    archive.check()
    if manifest.missing and not force:
        raise RatingError(
            f"This archive lacks {manifest.missing:,} entries that the realm had applied, so the "
            "ratings would differ. If there is no fuller archive, accept that with --force."
        )
    with Staging(realm, "restore") as staging:
        _require_empty(realm, archive)
        staging.follow_offloads(archive)
        # Or the log would bring back into Redis what the database is there to keep out.
        trim_log = trim_log or staging.offloads
        log_bytes = 0 if trim_log else sum(segment.bytes for segment in manifest.segments)
        check_memory(realm, staging.bytes_for(manifest.entries, archive) + log_bytes)
        staging.begin_restore()
        try:
            return _restore(realm, archive, staging, trim_log, progress)
        except Overtaken:
            raise RatingError(
                "A worker changed this realm during the restore, which has changed nothing. "
                "Stop all workers, then run it again."
            ) from None


def _restore(
    realm: Realm, archive: Archive, staging: Staging, trim_log: bool, progress: Progress
) -> Restored:
    manifest, position = archive.manifest, archive.manifest.last_id

    def copy(entries: list[Entry], _: Changes) -> None:
        staging.append(entries if not trim_log else [e for e in entries if e[0] == position])

    refold = Refold(FullLog(realm, archive), manifest.origin, staging, progress, copy)
    refold.advance(Head(position=position, totals=Totals(counts={"archived": manifest.entries})))
    state = refold.state
    staging.save_accounts(state, dict.fromkeys(state.accounts))
    if manifest.entries:
        staging.count_log(position, manifest.entries)

    # A game server may be sending games all the while. They go after the archive's.
    copied_through, landed = position, False
    while not landed:
        live = _require_empty(realm, archive)
        stale_pools = pools_with_keys(realm)
        for entries in realm.log.batches(copied_through, LAST_POSSIBLE_ID, whole_bytes=WHOLE_BYTES):
            staging.append(entries)
            copied_through = entries[-1][0]
        commit = staging.switch(live.token, state, stale_pools)
        staging.switch_log(commit, copied_through)
        realm.write_generation(commit, manifest.origin, state.ruleset)
        realm.write_progress(commit, state.totals, position, manifest.entries, manifest.lost)
        staging.write_trimmed(commit, trim_log)
        staging.end_restore(commit)
        landed = commit.run(realm.server)
    record_whole_history(realm, ArchiveMark(position, manifest.entries))
    record_recovery(realm, START, position)
    players, ruleset = len(state.accounts), state.ruleset.name
    return Restored(realm.name, ruleset, manifest.entries, players, position, manifest.missing)


def _require_empty(realm: Realm, archive: Archive) -> Head:
    live, log = realm.head(), realm.log.view(START)
    overlaps = log.first_id and id_order(log.first_id) <= id_order(archive.manifest.last_id)
    if live.totals.entries or overlaps or log.mirrored not in ("", START):
        raise RatingError(
            f"The realm {realm.name!r} is not empty in this Redis, and nothing was changed. "
            "Restore into an empty one, or rebuild this one with "
            f"`rating-worker replay --archive {archive.directory}`."
        )
    if realm.log.other_groups():
        raise RatingError(
            f"Another consumer group reads {realm.log.key}, and a restore would remove it. "
            "Stop that consumer and destroy its group, then restore."
        )
    return live
