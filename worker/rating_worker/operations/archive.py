"""Copies the applied part of the log to disk, and trims what is safely there."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from rating_worker.errors import RatingError
from rating_worker.progress import Progress, unwatched
from rating_worker.store.files import sole_use_of
from rating_worker.store.history.full_log import (
    FullLog,
    beyond_archive,
    open_archive,
    recoverable,
    started,
)
from rating_worker.store.history.segments import MANIFEST, WHOLE_BYTES, Archive, Manifest
from rating_worker.store.state import trim
from rating_worker.store.state.claim import Claim
from rating_worker.store.state.live import state_bytes
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import (
    ArchiveMark,
    Loss,
    LossKind,
    record_archived,
    record_loss,
)
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, id_order

_SEGMENT_ENTRIES = 100_000


@dataclass(frozen=True)
class Archived:
    archived: int
    total: int
    through: str
    missing: int
    trimmed: int
    held_back_by: list[str]
    # Entries of this run that were too large to archive whole.
    shortened: int


def archive_log(
    realm: Realm,
    directory: Path,
    trim_log: bool = False,
    force: bool = False,
    progress: Progress = unwatched,
) -> Archived:
    with Claim(realm, "archive") as claim, ExitStack() as stack:
        live, origin = started(realm, directory)
        directory.mkdir(parents=True, exist_ok=True)
        stack.enter_context(sole_use_of(directory, "archive command"))
        fresh = Manifest(
            realm=realm.name, in_stream=realm.log.key, out_stream=realm.changes, origin=origin
        )
        archive = _open_or_begin(realm, directory, fresh)
        if archive.awaits_settling:
            archive.settle()
        manifest = archive.manifest
        before, shortened_before = manifest.entries, manifest.shortened
        anchored = realm.log.entry(manifest.last_id) is not None
        if not anchored:
            _check_that_it_carries_on(realm, archive, live, force)
        # After a rollback, the archive may know of rules that the realm has forgotten.
        if id_order(live.position) >= id_order(manifest.last_id) or not anchored:
            manifest.origin, manifest.lost = origin, live.lost
            manifest.state_bytes = state_bytes(realm, live.totals.pools)
            manifest.offloaded = live.offloaded if live.offloaded.lineage else None
        archive.save_manifest()

        def new_entries() -> Iterator[Entry]:
            done = 0
            for batch in realm.log.batches(manifest.last_id, live.position, anchored, WHOLE_BYTES):
                yield from batch
                done += len(batch)
                progress("Archiving", done, max(live.totals.entries - before, done))

        entries = new_entries()
        for first in entries:
            archive.append(chain([first], islice(entries, _SEGMENT_ENTRIES - 1)))
        if id_order(live.position) >= id_order(manifest.last_id):
            manifest.missing = max(live.totals.entries - manifest.entries, 0)
        archive.save_manifest()
        record_archived(realm, ArchiveMark(manifest.last_id, manifest.entries, manifest.missing))
        trimmed, held_back_by = _trim(realm, claim, manifest, live) if trim_log else (0, [])
    added = manifest.entries - before
    return Archived(
        added,
        manifest.entries,
        manifest.last_id,
        manifest.missing,
        trimmed,
        held_back_by,
        manifest.shortened - shortened_before,
    )


def _open_or_begin(realm: Realm, directory: Path, fresh: Manifest) -> Archive:
    if (directory / MANIFEST).exists() and (archive := open_archive(realm, directory)):
        return archive
    if any(directory.glob("*.jsonl.gz")):
        raise RatingError(
            f"{directory} has segments but no {MANIFEST}. "
            "Put the manifest back from a backup, or give an empty folder."
        )
    return Archive(directory, fresh)


def _check_that_it_carries_on(realm: Realm, archive: Archive, live: Head, force: bool) -> None:
    """Without the last archived entry as proof, the counts must show that the log carries on."""
    directory, last_id = archive.directory, archive.manifest.last_id
    if lost := recoverable(realm, archive, live):
        # On a schedule, this may be the only one to know. So tell `status`.
        kind: LossKind = "emptied" if lost.after == START else "rolled_back"
        record_loss(realm, Loss(kind, lost.after, lost.through))
        raise lost.refusal(archive)
    if force:
        return
    if not archive.manifest.segments:
        if live.trimmed_by_archive:
            raise RatingError(
                f"The log's start is in an archive, but not in {directory}, and a second archive "
                'would split the history. Give that folder, or see "The archive is lost" in '
                "docs/runbook.md."
            )
    elif beyond_archive(realm, archive, live):
        cure = (
            "A newer archive has those after it. Give that folder."
            if FullLog(realm, archive).is_archived_elsewhere()
            else "If this is the realm's newest archive, go on across the gap with --force."
        )
        raise RatingError(
            f"The log no longer has {last_id}, the last entry in {directory}, nor all that "
            f"followed it. {cure}"
        )


def _trim(realm: Realm, claim: Claim, manifest: Manifest, live: Head) -> tuple[int, list[str]]:
    # The last archived entry stays, as proof for the next run that nothing came between.
    keep_from = min(manifest.last_id, live.position, key=id_order)
    if keep_from == START:
        return 0, []
    trimmed = 0
    while removed := claim.trim_log(keep_from):
        trimmed += removed
    return trimmed, trim.groups_holding(realm.server, realm.log.key, keep_from, realm.keys.group)
