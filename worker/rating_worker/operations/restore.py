"""Brings a realm back from its archive, announcing nothing."""

from dataclasses import dataclass

from rating_worker.errors import RatingError
from rating_worker.operations.healing.heal import heal_with
from rating_worker.operations.recovery import take_in
from rating_worker.progress import Progress, unwatched
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.segments import Archive
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.state import watch
from rating_worker.store.state.live import accounts_in
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.bookmarks import Bookmarks
from rating_worker.wire.ids import START, id_after, is_before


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
        # If history was offloaded, restoring the whole log would put that history back into Redis.
        trim_log = trim_log or manifest.offloaded is not None
        if not manifest.offloaded:
            log_bytes = 0 if trim_log else sum(segment.bytes for segment in manifest.segments)
            check_memory(realm, staging.bytes_for(manifest.entries, archive) + log_bytes)
        # This key keeps workers from starting the realm anew. It stays on purpose if this is
        # killed.
        realm.server.call("SET", realm.keys.restoring, 1)
        saved, _ = take_in(realm, archive, force)
        bookmarks = Bookmarks(manifest.last_id if trim_log else START, id_after(manifest.last_id))
        if saved.head.last_id == manifest.last_id:
            saved.set(bookmarks_json=bookmarks.encode(), missing=0 if force else saved.head.missing)
        heal_with(realm, saved, staging, progress, restoring=archive)
        realm.server.call("UNLINK", realm.keys.restoring)
    watch.record(realm, archived=watch.ArchiveMark(manifest.last_id, manifest.entries))
    watch.forget_losses(realm, manifest.last_id)
    head = realm.head()
    players, entries = accounts_in(realm), head.totals.entries
    return Restored(
        realm.name, head.ruleset.name, entries, players, head.position, manifest.missing
    )


def _require_empty(realm: Realm, archive: Archive) -> None:
    live, log, manifest = realm.head(), realm.log.view(START), archive.manifest
    overlaps = log.first_id and not is_before(manifest.last_id, log.first_id)
    # Entries that a killed restore left in the log do not count as an overlap.
    if overlaps and realm.server.call("EXISTS", realm.keys.restoring):
        overlaps = False
    if live.totals.entries or overlaps or log.mirrored not in ("", START):
        raise RatingError(
            f"The realm {realm.name!r} is not empty in this Redis, and nothing was changed. "
            "Restore into an empty one, or rebuild this one with "
            f"`rating-worker replay --archive {archive.directory}`."
        )
    saved = SavedLog.open(realm.database)
    first_id = saved and saved.table.first_id()
    is_another = first_id and manifest.first_id not in (None, first_id)
    if saved and is_another and not (saved.head.missing or saved.table.entry(manifest.last_id)):
        raise RatingError(
            f"The {saved.database} has another log than this archive, and nothing was changed. "
            "A worker would bring that one back. To give it up, run "
            f"`rating-worker realm delete {realm.name} --force` first."
        )
