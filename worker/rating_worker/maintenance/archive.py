"""Copies the applied part of the log to disk, and trims what is safely there."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from rating_worker.errors import RatingError
from rating_worker.ledger.entries import START, Entry, id_order
from rating_worker.maintenance.full_log import open_archive
from rating_worker.progress import Progress, unwatched
from rating_worker.store import trim
from rating_worker.store.files import sole_use_of
from rating_worker.store.realm import Checkpoint, Realm
from rating_worker.store.segments import MANIFEST, WHOLE_BYTES, Archive, Manifest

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
    realm.started()
    directory.mkdir(parents=True, exist_ok=True)
    with sole_use_of(directory, "archive command"):
        live, origin = realm.started()
        fresh = Manifest(
            realm=realm.name, in_stream=realm.log.key, out_stream=realm.changes, origin=origin
        )
        archive = _open_or_begin(realm, directory, fresh)
        manifest, before = archive.manifest, archive.manifest.entries
        shortened_before = manifest.shortened
        anchored = realm.log.entry(manifest.last_id) is not None
        if manifest.segments and not anchored and not force:
            _refuse_gap(realm, archive, live)
        if not manifest.segments and live.trimmed_by_archive and not force:
            raise RatingError(
                f"The log's start is in an archive, but not in {directory}, and a second archive "
                "would split the history. Give that folder, or if it is lost, add --force."
            )
        manifest.origin, manifest.lost = origin, live.lost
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
        manifest.missing = max(live.totals.entries - manifest.entries, 0)
        archive.save_manifest()
        trimmed, held_back_by = _trim(realm, manifest, live) if trim_log else (0, [])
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


def _refuse_gap(realm: Realm, archive: Archive, live: Checkpoint) -> None:
    """Without the last archived entry as proof, the counts must show that the log carries on."""
    manifest = archive.manifest
    following = sum(map(len, realm.log.batches(manifest.last_id, live.position)))
    if manifest.entries + manifest.missing + following != live.totals.entries:
        raise RatingError(
            f"The log no longer has {manifest.last_id}, the last entry in {archive.directory}, so "
            "it was trimmed, rolled back or replaced, or this is another realm's archive. "
            "Check the folder, or go on across the gap with --force."
        )


def _trim(realm: Realm, manifest: Manifest, live: Checkpoint) -> tuple[int, list[str]]:
    # The last archived entry stays, as proof for the next run that nothing came between.
    keep_from = min(manifest.last_id, live.position, key=id_order)
    if keep_from == START:
        return 0, []
    server, log, group = realm.server, realm.log.key, realm.keys.group
    trimmed = 0
    while removed := trim.trim_step(server, log, keep_from, group):
        trimmed += removed
    if trimmed:
        # Only a safeguard for `replay --force`, so a Redis still out of memory may refuse it.
        server.ask("HSET", realm.keys.realm, "trimmed_by_archive", 1)
    return trimmed, trim.groups_holding(server, log, keep_from, group)
