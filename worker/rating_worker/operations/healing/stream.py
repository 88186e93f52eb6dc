"""Finds and mends what the log's stream lacks, or has in the wrong place."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from rating_worker.errors import RedisFailure
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.ownership import is_from_before_erasure, unsaved
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.history.stream_copy import StreamCopy
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.streams.bookmarks import Bookmarks
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, id_after, id_before, id_order, is_before, latest

# Putting lost entries back means copying the whole stream. A stream longer than this is copied only
# if it lost a good part of its entries, so that healing takes time in proportion to the loss.
_ALWAYS_COPIED = 20_000
_MOST_COPIED_FOR_EACH_LOST = 4
_BYTES_AN_ENTRY = 300


@dataclass(frozen=True)
class StreamHarm:
    # How many entries the database has read from the stream that the stream no longer counts.
    forgotten: int = 0
    # The id after which the stream may differ from the database.
    after: str = START
    # Strays are new entries with ids at or below the database's last id. While the stream's last id
    # is below that one (`ids_went_back`), more strays can arrive.
    has_strays: bool = False
    ids_went_back: bool = False
    names_the_erased: bool = False
    was_deleted: bool = False

    def __bool__(self) -> bool:
        return bool(
            self.forgotten or self.has_strays or self.ids_went_back or self.names_the_erased
        )


def examine(realm: Realm, head: Head, saved: SavedLog) -> StreamHarm:
    """Compares the stream with the database. Usually reads only entries after Redis's position."""
    known, at_position = saved.head, realm.log.view(head.position)
    is_new = not head.origin or at_position.was_made_again(head.position, head.consumed)
    after = START if is_new else head.position
    view = realm.log.view(known.last_id)
    has_strays = any(True for _ in unsaved(realm, head, saved, after, known.last_id))
    is_doubtful = not view.has_position or view.added < known.consumed
    is_doubtful |= realm.log.count(after, known.last_id) < saved.table.count(after, known.last_id)
    return StreamHarm(
        forgotten=_forgotten(realm, saved) if is_doubtful else 0,
        after=after,
        has_strays=has_strays,
        ids_went_back=is_before(view.last_id, known.last_id),
        names_the_erased=is_from_before_erasure(head, saved) and known.last_id != START,
        was_deleted=is_new and head.consumed > 0 and not view.mirrored,
    )


def _forgotten(realm: Realm, saved: SavedLog) -> int:
    view, known = realm.log.view(START), saved.head
    # Counting reads every entry, so use the stream's length if all are newer than the database's.
    all_wait = not view.first_id or is_before(known.last_id, view.first_id)
    waiting = view.length if all_wait else realm.log.count(known.last_id, view.last_id)
    return max(known.consumed - (view.added - waiting), 0)


def mend(realm: Realm, head: Head, saved: SavedLog, staging: Staging, harm: StreamHarm) -> None:
    staging.claim.skip_in_log(saved.head.last_id)
    # Check for strays again: only after the ids have skipped ahead can no more arrive.
    has_strays = any(True for _ in unsaved(realm, head, saved, harm.after, saved.head.last_id))
    if has_strays:
        _adopt_strays(realm, head, saved, staging, harm.after)
    staging.claim.skip_in_log(saved.head.last_id, _forgotten(realm, saved))
    start = Bookmarks.decode(saved.head.bookmarks_json).log
    if harm.after != START:
        start = realm.log.view(START).first_id or start
    entries = saved.table.count(id_before(start), saved.head.last_id)
    if has_strays or harm.names_the_erased:
        _refill(realm, saved, staging, start)
    elif entries <= max(_ALWAYS_COPIED, _MOST_COPIED_FOR_EACH_LOST * harm.forgotten):
        # Ratings do not depend on the refill, so its failure must not stop the healing.
        with suppress(RedisFailure):
            check_memory(realm, 2 * entries * _BYTES_AN_ENTRY)
            _refill(realm, saved, staging, start)


def _adopt_strays(realm: Realm, head: Head, saved: SavedLog, staging: Staging, after: str) -> None:
    """Saves the strays and all later entries to the database, in arrival order, under free ids."""
    known = saved.head
    newest = latest(realm.log.view(START).last_id, known.last_id)
    # Make producers skip to the next millisecond, which reserves the ids before it for renumbering.
    through = f"{id_order(newest)[0] + 1}-0"
    staging.claim.skip_in_log(through)
    followers = chain.from_iterable(realm.log.batches(known.last_id, through))
    strays = unsaved(realm, head, saved, after, known.last_id)
    entries = list(_renumbered(chain(strays, followers), known.last_id))
    chunks = [entries[start : start + BATCH] for start in range(0, len(entries), BATCH)]
    saved.append(chunks, consumed=known.consumed + len(entries))


def _renumbered(entries: Iterator[Entry], last_id: str) -> Iterator[Entry]:
    for log_id, fields in entries:
        last_id = latest(log_id, id_after(last_id))
        yield last_id, fields


def _refill(realm: Realm, saved: SavedLog, staging: Staging, start: str) -> None:
    copy, last_id = StreamCopy(realm, "events"), saved.head.last_id
    copy.begin_with(staging, saved.table.batches(id_before(start), last_id), last_id)
    while True:
        copy.catch_up(staging)
        commit = Commit(realm.keys.realm, realm.head().token)
        staging.claim.require(commit)
        copy.switch(commit)
        if commit.run(realm.server):
            return
