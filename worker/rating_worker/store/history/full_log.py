"""Reads all entries that a realm has applied, oldest first, wherever they are kept."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rating_worker.errors import DatabaseFailure, NotFound, Overtaken, RatingError, SettingError
from rating_worker.ledger.state import Origin
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.ownership import require_own
from rating_worker.store.history.segments import MANIFEST, Archive
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import read_watch
from rating_worker.wire.entries import Entry, Fields
from rating_worker.wire.ids import START, earliest, id_before, is_before, latest


def saved_log_of(realm: Realm) -> SavedLog | None:
    """Opens the saved log for reading. It creates no database, and refuses another realm's."""
    head = realm.head()
    saved = SavedLog.open(realm.database)
    if saved and not (head.database and head.database.id == saved.head.id):
        require_own(realm, head, saved)
    return saved


def started(realm: Realm, directory: Path | None = None) -> tuple[Head, Origin]:
    """Like `Realm.started`, with better advice if the database or an archive has the realm."""
    try:
        return realm.started()
    except NotFound:
        if saved_log_of(realm):
            raise NotFound(
                "Redis has lost this realm, and its database has it. Start a worker with "
                "`rating-worker run`, which heals it, then run this again."
            ) from None
        if directory is None or not (directory / MANIFEST).exists():
            raise
        raise NotFound(
            f"This realm has no ratings, though {directory} holds an archive. Check --realm and "
            f"--redis. If Redis was emptied, run `rating-worker restore {directory}`."
        ) from None


class FullLog:
    """Reads from the archive, if one is set, then from the database, then from the stream."""

    def __init__(self, realm: Realm, saved: SavedLog | None = None) -> None:
        self.archive: Archive | None = None
        self.saved, self._failure = saved, ""
        self._realm = realm
        self._read_through = START
        # Lets a dry run read past the realm's position, into entries that only an archive has.
        self.at_least_through = START
        if saved is None:
            try:
                self.saved = saved_log_of(realm)
            except (DatabaseFailure, SettingError) as failure:
                self._failure = str(failure)

    def through(self, position: str) -> Iterator[list[Entry]]:
        """Yields the entries up to `position` that earlier calls have not yielded."""
        for entries in self.between(self._read_through, latest(position, self.at_least_through)):
            self._read_through = entries[-1][0]
            yield entries

    def between(self, after: str, through: str) -> Iterator[list[Entry]]:
        for source in (self._archived, self._saved, self._realm.log.batches):
            for entries in source(after, through) if is_before(after, through) else ():
                after = entries[-1][0]
                yield entries

    def entry(self, log_id: str) -> Fields | None:
        found = self.between(id_before(log_id), log_id)
        return self._realm.log.entry(log_id) or next((entries[0][1] for entries in found), None)

    def count(self, after: str, through: str) -> int:
        """Counts the entries in the database and the stream, but not those in the archive."""
        if not self.saved:
            return self._realm.log.count(after, through)
        last_id = self.saved.head.last_id
        in_database = self.saved.table.count(after, earliest(through, last_id))
        return in_database + self._realm.log.count(latest(after, last_id), through)

    def _archived(self, after: str, through: str) -> Iterator[list[Entry]]:
        try:
            for entries in self.archive.batches(after) if self.archive else ():
                if is_before(through, entries[-1][0]):
                    if entries := [it for it in entries if not is_before(through, it[0])]:
                        yield entries
                    return
                yield entries
        except FileNotFoundError:
            raise Overtaken from None  # by `erase`, which has replaced that segment

    def _saved(self, after: str, through: str) -> Iterator[list[Entry]]:
        if self.saved:
            try:
                yield from self.saved.table.batches(after, through)
            except DatabaseFailure:
                # An `erase` drops the table. If that is the cause, `refresh` raises `Overtaken`.
                with suppress(DatabaseFailure):
                    self.saved.refresh()
                raise

    def surely_has_a_gap(self, live: Head) -> bool:
        """A quick check that can miss a gap. Only counting the entries shows every gap."""
        if self.archive or (live.position == START and not live.totals.entries):
            return False
        if self.saved:
            return self.saved.head.missing > 0
        view = self._realm.log.view(START)
        known = live.totals.first_log_id or self._realm.announced(newest=False) or live.position
        return view.added - live.lost > view.length or is_before(known, view.first_id or known)

    def is_archived_elsewhere(self, given: Archive | None) -> bool:
        """Whether the realm knows of an archive that has more than the one given, if any."""
        if mark := read_watch(self._realm).archived:
            return is_before(given.manifest.last_id if given else START, mark.through)
        return not given and self._realm.head().trimmed_by_archive

    def gap(self, missing: int | None = None, last_resort: str = "") -> RatingError:
        """The error for missing entries. It adds `last_resort` unless a newer archive is known."""
        realm, note = self._realm, self._realm.databases.remembered
        missing = missing or (self.saved.head.missing if self.saved else None)
        what = f"{f'{missing:,}' if missing else 'Some'} of the entries that this realm applied are"
        if note and not self.saved:
            why = self._failure or f"The {realm.database} is on {note.host}: run this there."
            return DatabaseFailure(f"{what} only in its database. {why}")
        if self.is_archived_elsewhere(self.archive):
            last_resort = ""
        return RatingError(
            f"{what} gone from the log, and are not in its database. Give the newest archive "
            f"with --archive DIR{last_resort}."
        )
