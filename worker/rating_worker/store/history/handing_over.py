"""Finds the entries that an archive has and the realm's database lacks, and copies them there."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rating_worker.errors import DatabaseFailure, NotFound, RatingError, RedisFailure
from rating_worker.ledger.state import Origin
from rating_worker.store import formats
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.segments import NEXT_MANIFEST, Archive
from rating_worker.store.state import watch
from rating_worker.store.state.realm import Head, Realm
from rating_worker.wire.ids import START, id_before, is_before, latest
from rating_worker.words import counted


def open_archive(realm: Realm, directory: Path) -> Archive:
    archive, live = Archive.open(directory), realm.head()
    with suppress(NotFound):
        made_ready = Archive.open(directory, NEXT_MANIFEST)
        if live.origin and is_erased_alike(made_ready, live.origin):
            archive = made_ready
    manifest = archive.manifest
    if manifest.realm != realm.name and manifest.first_id != live.totals.first_log_id:
        raise RatingError(
            f"{directory} is an archive of the realm {manifest.realm!r}, not of {realm.name!r}. "
            "Check --realm and the folder."
        )
    archive.check()
    return archive


def is_erased_alike(archive: Archive, origin: Origin) -> bool:
    return archive.manifest.origin.last_erasure == origin.last_erasure


def whole_history(realm: Realm, directory: Path | None, dry_run: bool = False) -> FullLog:
    history = FullLog(realm)
    if directory:
        archive, live = open_archive(realm, directory), realm.head()
        refuse_surplus(history, archive, live)
        complete(realm, history, archive, live, dry_run=dry_run)
    return history


def complete(
    realm: Realm,
    history: FullLog,
    archive: Archive,
    live: Head,
    force: bool = False,
    dry_run: bool = False,
) -> None:
    """Fills the database's gaps from the archive, or else makes `history` read the archive."""
    saved, manifest = history.saved, archive.manifest
    if history.count(START, manifest.last_id) >= manifest.entries:
        return
    origin = saved.head.origin if saved else live.origin
    if origin and not force:
        _require_erased_alike(archive, origin)
    history.archive = archive
    if saved and not dry_run:
        # If the database is read-only for this role, keep reading from the archive.
        with suppress(DatabaseFailure):
            _weave_in(saved, archive)
            history.archive = None
            with suppress(RedisFailure):
                watch.record(realm, unarchived=saved.head.missing)


def beyond_archive(history: FullLog, archive: Archive, live: Head) -> int:
    """The realm's count of entries, minus those in the archive and those that follow it."""
    manifest, saved = archive.manifest, history.saved
    through, entries = live.position, live.totals.entries
    if saved and not is_before(saved.head.last_id, through):
        through, entries = saved.head.last_id, saved.head.entries + saved.head.missing
    return entries - manifest.entries - manifest.missing - history.count(manifest.last_id, through)


def surplus(history: FullLog, archive: Archive, live: Head) -> int:
    """How many entries only the archive has, since both Redis and the database lost them."""
    if not archive.manifest.segments or (
        is_before(live.position, archive.manifest.last_id)
        and (history.entry(archive.manifest.last_id))
    ):
        return 0
    return max(-beyond_archive(history, archive, live) - archive.manifest.missing, 0)


def refuse_surplus(history: FullLog, archive: Archive, live: Head) -> None:
    if entries := surplus(history, archive, live):
        raise RatingError(
            f"{archive.directory} has {counted(entries, 'entry')} that this realm lacks. If it is "
            "this realm's archive, then Redis and the database have both lost them: bring them "
            f"back with `rating-worker replay --archive {archive.directory}`."
        )


def take_surplus(saved: SavedLog, archive: Archive, entries: int, force: bool) -> None:
    """Copies the surplus to the database, in a new revision so that the state is rebuilt."""
    manifest, known = archive.manifest, saved.head
    origin = origin_with(archive, known.origin, saved.table.first_id())
    if not force:
        _require_erased_alike(archive, origin)
    saved.set(
        origin_json=formats.encode_origin(origin).decode(),
        revision=known.revision + 1,
        revised_through=latest(known.last_id, manifest.last_id),
        # Count them as missing first, so that a killed copy is not taken for a complete one.
        missing=known.missing + entries,
    )
    saved.refresh()
    if is_before(saved.head.last_id, manifest.last_id):
        lost = max(saved.head.lost, manifest.lost)
        consumed = saved.head.consumed + entries + lost - saved.head.lost
        saved.set(last_id=manifest.last_id, consumed=consumed, lost=lost)
    _weave_in(saved, archive)


def origin_with(archive: Archive, own: Origin | None, own_first_id: str | None) -> Origin:
    """The origin for a realm that recovers lost entries, and maybe rules, from the archive."""
    archived = archive.manifest.origin
    if own is None:
        return archived
    earlier = {*own.earlier_rulesets, *archived.earlier_rulesets}
    if not own_first_id or is_before(archive.manifest.last_id, own_first_id):
        # A worker began this realm anew.
        own, earlier = (
            archived,
            earlier | ({own.ruleset.fingerprint()} - {archived.ruleset.fingerprint()}),
        )
    elif earlier == set(archived.earlier_rulesets):
        own = replace(archived, last_erasure=own.last_erasure)
    return replace(own, earlier_rulesets=tuple(sorted(earlier)))


def _weave_in(saved: SavedLog, archive: Archive) -> None:
    for entries in archive.batches():
        entries = [entry for entry in entries if not is_before(saved.head.last_id, entry[0])]
        if entries and saved.table.count(id_before(entries[0][0]), entries[-1][0]) < len(entries):
            saved.weave_in(entries)
    saved.refresh()


def _require_erased_alike(archive: Archive, origin: Origin) -> None:
    if not is_erased_alike(archive, origin):
        raise RatingError(
            f"{archive.directory} and this realm differ by an `erase`, so they name some player "
            "differently. Give an archive from after the latest `erase`. If this one is all that "
            'is left, see "An old backup" in docs/erase.md.'
        )
