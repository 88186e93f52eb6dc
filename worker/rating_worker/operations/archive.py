"""Copies the applied part of the log to disk, and trims what is safely there."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from msgspec.structs import replace

from rating_worker.errors import RatingError
from rating_worker.ledger.state import Origin
from rating_worker.operations.offload import require_shared_database
from rating_worker.progress import Progress, unwatched
from rating_worker.store.files import sole_use_of
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog, started
from rating_worker.store.history.handing_over import (
    beyond_archive,
    complete,
    is_erased_alike,
    open_archive,
    refuse_surplus,
)
from rating_worker.store.history.segments import MANIFEST, Archive, Manifest, Segment
from rating_worker.store.state import trim, watch
from rating_worker.store.state.claim import Claim
from rating_worker.store.state.live import state_bytes
from rating_worker.store.state.realm import Head, Realm
from rating_worker.wire.entries import Entry, Shortened
from rating_worker.wire.ids import id_before, is_before

_SEGMENT_ENTRIES = 100_000
# The database keeps only part of a huge entry. Up to this size, the archive takes the whole entry
# from the Redis stream instead.
WHOLE_BYTES = 8 * 2**20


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
        archive, history = _open_or_begin(realm, directory, fresh), FullLog(realm)
        refuse_surplus(history, archive, live)
        complete(realm, history, archive, live)
        history.archive = None
        if not force:
            _refuse_gap(history, archive, live)
        bring_up_to_erasure(archive, history, origin)
        manifest = archive.manifest
        before, shortened_before = manifest.entries, manifest.shortened
        # After a rollback, the archive may know of rules that the realm has yet to get back.
        if not is_before(live.position, manifest.last_id):
            manifest.origin, manifest.lost = origin, live.lost
            manifest.state_bytes = state_bytes(realm, live.totals.pools)
            manifest.offloaded = live.offloaded if live.offloaded.lineage else None
        archive.settle()

        def new_entries() -> Iterator[Entry]:
            done = 0
            for batch in history.between(manifest.last_id, live.position):
                for log_id, fields in batch:
                    whole = isinstance(fields, Shortened) and realm.log.entry(log_id, WHOLE_BYTES)
                    yield log_id, whole or fields
                done += len(batch)
                progress("Archiving", done, max(live.totals.entries - before, done))

        entries = new_entries()
        for first in entries:
            archive.append(chain([first], islice(entries, _SEGMENT_ENTRIES - 1)))
        if not is_before(live.position, manifest.last_id):
            manifest.missing = max(live.totals.entries - manifest.entries, 0)
        archive.save_manifest()
        watch.record(realm, archived=watch.ArchiveMark(manifest.last_id, manifest.entries))
        trimmed, held_back_by = _trim(realm, claim, history, live) if trim_log else (0, [])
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
    if (directory / MANIFEST).exists():
        return open_archive(realm, directory)
    if any(directory.glob("*.jsonl.gz")):
        raise RatingError(
            f"{directory} has segments but no {MANIFEST}. "
            "Put the manifest back from a backup, or give an empty folder."
        )
    return Archive(directory, fresh)


def _refuse_gap(history: FullLog, archive: Archive, live: Head) -> None:
    directory, manifest = archive.directory, archive.manifest
    if beyond_archive(history, archive, live) <= 0:
        return
    if live.database and not history.saved:
        raise history.gap()
    if not manifest.segments:
        if live.trimmed_by_archive:
            raise RatingError(
                f"The log's start is in an archive, but not in {directory} or the database. Give "
                "that archive's folder. If it is lost, begin a new one with --force."
            )
        return
    cure = (
        "A newer archive has those after it. Give that folder."
        if history.is_archived_elsewhere(archive)
        else "If this is the realm's newest archive, go on across the gap with --force."
    )
    raise RatingError(
        f"The log no longer has {manifest.last_id}, the last entry in {directory}, nor all that "
        f"followed it. {cure}"
    )


def bring_up_to_erasure(archive: Archive, history: FullLog, origin: Origin) -> int:
    """Rewrites the segments that an `erase` has made out of date. Returns the entries changed."""
    if is_erased_alike(archive, origin):
        return 0
    manifest, changed = archive.manifest, 0
    for index, segment in enumerate(manifest.segments):

        def entries(segment: Segment = segment) -> Iterator[Entry]:
            return chain.from_iterable(
                history.between(id_before(segment.first_id), segment.last_id)
            )

        pairs = zip_longest(archive.entries_of(segment), entries())
        if differing := sum(old != new for old, new in pairs):
            manifest.segments[index] = archive.write_segment(
                index + 1, entries(), origin.last_erasure
            )
            changed += differing
    manifest.origin = replace(manifest.origin, last_erasure=origin.last_erasure)
    archive.settle()
    return changed


def _trim(realm: Realm, claim: Claim, history: FullLog, live: Head) -> tuple[int, list[str]]:
    if live.database:
        require_shared_database(realm, attach(realm) if history.saved else None)
    # The last entry stays, as proof for the next run that nothing came between.
    trimmed = claim.trim_log(live.position, is_archived=True)
    held_back_by = trim.groups_holding(realm.server, realm.log.key, live.position, realm.keys.group)
    return trimmed, held_back_by
