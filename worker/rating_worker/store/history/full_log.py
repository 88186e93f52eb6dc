"""All that a realm has applied, oldest first: an archive if there is one, then the log."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rating_worker.errors import NotFound, RatingError
from rating_worker.ledger.state import Origin
from rating_worker.store.history.segments import MANIFEST, NEXT_MANIFEST, Archive
from rating_worker.store.state.commit import Overtaken
from rating_worker.store.state.log import TrimmedMeanwhile
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import read_watch
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, id_order


def open_archive(realm: Realm, directory: Path | None, force: bool = False) -> Archive | None:
    """`force` accepts one that is from before the realm's latest `erase`, or from after it."""
    if directory is None:
        return None
    archive, live = Archive.open(directory), realm.head()
    if archive.awaits_settling:
        # `erase` may be removing it just now.
        with suppress(NotFound):
            made_ready = Archive.open(directory, NEXT_MANIFEST)
            archive = made_ready if _erased_alike(made_ready, live) else archive
    manifest = archive.manifest
    first_id = manifest.segments[0].first_id if manifest.segments else None
    if manifest.realm != realm.name and first_id != live.totals.first_log_id:
        raise RatingError(
            f"{directory} is an archive of the realm {manifest.realm!r}, not of {realm.name!r}. "
            "Check --realm and the folder."
        )
    if live.origin and not (
        force or _erased_alike(archive, live) or recoverable(realm, archive, live)
    ):
        raise RatingError(
            f"{directory} and this realm differ by an `erase`, so they name some player "
            "differently. Give the archive that the latest `erase` rewrote. If this one is all "
            'that is left, or Redis was rolled back, see "If they differ" in docs/erase.md.'
        )
    archive.check()
    return archive


def _erased_alike(archive: Archive, live: Head) -> bool:
    erasure = archive.manifest.origin.last_erasure
    return live.origin is not None and live.origin.last_erasure == erasure


def started(realm: Realm, directory: Path | None) -> tuple[Head, Origin]:
    """As `Realm.started`, whose advice to start a worker is wrong beside an archive."""
    try:
        return realm.started()
    except NotFound:
        if directory is None or not (directory / MANIFEST).exists():
            raise
        raise NotFound(
            f"This realm has no ratings, though {directory} holds an archive. Check --realm and "
            f"--redis. If Redis was emptied, run `rating-worker restore {directory}`."
        ) from None


@dataclass(frozen=True)
class Recoverable:
    """Entries that an archive has and the realm lacks, since Redis was emptied or rolled back."""

    entries: int
    # The last entry that both have.
    after: str
    through: str

    def includes(self, log_id: str) -> bool:
        return id_order(self.after) < id_order(log_id) <= id_order(self.through)

    def refusal(self, archive: Archive) -> RatingError:
        return RatingError(
            f"{archive.directory} has {self.entries:,} entries that this realm lacks, so Redis "
            "was emptied or rolled back. If that is this realm's archive, bring them back with "
            f"`rating-worker replay --archive {archive.directory}`."
        )


def beyond_archive(realm: Realm, archive: Archive, live: Head) -> int:
    """How many more entries the realm has applied than the archive and the log account for."""
    manifest = archive.manifest
    following = realm.log.count(manifest.last_id, live.position)
    return live.totals.entries - manifest.entries - manifest.missing - following


def recoverable(realm: Realm, archive: Archive | None, live: Head) -> Recoverable | None:
    # While the log has the archive's last entry, it has had all before it too.
    if not archive or not archive.manifest.segments or realm.log.entry(archive.manifest.last_id):
        return None
    if (lacking := -beyond_archive(realm, archive, live)) <= 0:
        return None
    through = archive.manifest.last_id
    after = realm.log.newest_through(min(through, live.position, key=id_order))
    return Recoverable(lacking, after or START, through)


def check_log_is_archived(realm: Realm, archive: Archive) -> None:
    """A recovery takes its period from the archive, and must not drop what only the log has."""
    if archive.manifest.missing:
        return
    archived = (log_id for batch in archive.batches() for log_id, _ in batch)
    for entries in realm.log.batches(START, archive.manifest.last_id):
        for log_id, _ in entries:
            # Both are in order, so each search goes on where the last one stopped.
            if log_id not in archived:
                raise RatingError(
                    f"The log has {log_id}, which {archive.directory} lacks though it covers that "
                    "time. Check that it is this realm's archive. If so, Redis's clock went back: "
                    "restore it into an empty Redis, and have the game server resend its games."
                )


class FullLog:
    """It follows the archive if `archive --trim` moves entries there while they are being read."""

    def __init__(self, realm: Realm, archive: Archive | None) -> None:
        self.archive = archive
        self._realm = realm
        self._read_through = START
        # Whether the log had that entry. If it goes, so may those after it.
        self._anchored = False
        # The realm's position says nothing about archived entries that the log no longer has.
        last_id = self._archived_through
        self._at_least_through = START if realm.log.entry(last_id) else last_id

    @property
    def _archived_through(self) -> str:
        return self.archive.manifest.last_id if self.archive else START

    def through(self, position: str) -> Iterator[list[Entry]]:
        """What has not been handed out yet."""
        position = max(position, self._at_least_through, key=id_order)
        while id_order(self._read_through) < id_order(position):
            try:
                yield from self._from_archive(position)
                yield from self._from_log(position)
                return
            except FileNotFoundError:
                raise Overtaken from None  # by `erase`, which has replaced that segment
            except TrimmedMeanwhile:
                if not self._archive_has_grown():
                    raise

    def _from_archive(self, position: str) -> Iterator[list[Entry]]:
        for batch in self.archive.batches(self._read_through) if self.archive else ():
            if id_order(batch[-1][0]) > id_order(position):
                batch = [entry for entry in batch if id_order(entry[0]) <= id_order(position)]
            if not batch:
                return
            self._read_through, self._anchored = batch[-1][0], False
            yield batch

    def _from_log(self, position: str) -> Iterator[list[Entry]]:
        log = self._realm.log
        if self.archive and not self._anchored:
            self._anchored = log.entry(self._read_through) is not None
            if not self._anchored and self._archive_has_grown():
                yield from self.through(position)
        for batch in log.batches(self._read_through, position, self._anchored):
            self._read_through, self._anchored = batch[-1][0], True
            yield batch

    def _archive_has_grown(self) -> bool:
        if not self.archive:
            return False
        now = Archive.open(self.archive.directory)
        if now.manifest.entries <= self.archive.manifest.entries:
            return False
        now.check()
        self.archive = now
        return True

    def start_is_gone(self, live: Head) -> bool:
        """A quick look. Only counting the entries shows every gap."""
        if self.archive or (live.position == START and not live.totals.entries):
            return False
        view = self._realm.log.view(START)
        if live.origin is None and view.added > view.length:
            return True
        known = live.totals.first_log_id or self._realm.announced(newest=False) or live.position
        return not view.first_id or id_order(view.first_id) > id_order(known)

    def is_archived_elsewhere(self) -> bool:
        """Whether the realm knows of an archive that has more than the one given, if any."""
        if mark := read_watch(self._realm).archived:
            return id_order(mark.through) > id_order(self._archived_through)
        return not self.archive and self._realm.head().trimmed_by_archive

    def gap(self, missing: int | None, last_resort: str = "") -> RatingError:
        """`last_resort` is offered only where no archive is known to have the entries."""
        what = (
            f"{missing:,} of the entries that this realm applied are" if missing else "The start is"
        )
        if self.is_archived_elsewhere():
            last_resort = ""
        if self.archive:
            where = f"in neither the log nor {self.archive.directory}. Check that it is the newest"
            return RatingError(f"{what} {where} archive{last_resort}.")
        return RatingError(
            f"{what} gone from the log. Give its archive with --archive DIR{last_resort}."
        )
