"""All that a realm has applied, oldest first: an archive if there is one, then the log."""

from collections.abc import Iterator
from pathlib import Path

from rating_worker.errors import RatingError
from rating_worker.ledger.entries import START, Entry, id_order
from rating_worker.store.realm import Checkpoint, Realm
from rating_worker.store.segments import Archive


def open_archive(realm: Realm, directory: Path | None) -> Archive | None:
    if directory is None:
        return None
    archive = Archive.open(directory)
    manifest = archive.manifest
    first_id = manifest.segments[0].first_id if manifest.segments else None
    if manifest.realm != realm.name and first_id != realm.checkpoint().totals.first_log_id:
        raise RatingError(
            f"{directory} is an archive of the realm {manifest.realm!r}, not of {realm.name!r}. "
            "Check --realm and the folder."
        )
    archive.check()
    return archive


class FullLog:
    def __init__(self, realm: Realm, archive: Archive | None) -> None:
        self._realm = realm
        self._archive = archive
        self._archived = archive.batches() if archive else iter(())
        self._read_through = archive.manifest.last_id if archive else START
        self._anchored = False

    def through(self, position: str) -> Iterator[list[Entry]]:
        """What has not been handed out yet."""
        yield from self._archived
        for batch in self._realm.log.batches(self._read_through, position, self._anchored):
            self._read_through, self._anchored = batch[-1][0], True
            yield batch

    def start_is_gone(self, live: Checkpoint) -> bool:
        """A quick look. Only counting the entries shows every gap."""
        if self._archive or (live.position == START and not live.totals.entries):
            return False
        view = self._realm.log.view(START)
        if live.origin is None and view.added > view.length:
            return True
        known = live.totals.first_log_id or self._realm.announced(newest=False) or live.position
        return not view.first_id or id_order(view.first_id) > id_order(known)

    def gap(self, missing: int | None, otherwise: str = "") -> RatingError:
        what = (
            f"{missing:,} of the entries that this realm applied are" if missing else "The start is"
        )
        if self._archive:
            where = f"in neither the log nor {self._archive.directory}. Check that it is the newest"
            return RatingError(f"{what} {where} archive{otherwise}.")
        return RatingError(
            f"{what} gone from the log. Give its archive with --archive DIR{otherwise}."
        )
