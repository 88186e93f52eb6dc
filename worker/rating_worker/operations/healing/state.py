"""Finds out whether the state in Redis is still usable, and rebuilds it if not."""

from collections import deque
from datetime import UTC, datetime

from msgspec.structs import replace

from rating_schemas import RatingsRebuilt
from rating_worker.errors import StateDamaged
from rating_worker.ledger.state import Changes, Rejection, Totals
from rating_worker.operations.erase.announcing import announce_erased
from rating_worker.operations.rebuilding.refold import Refold
from rating_worker.progress import Progress
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.tables import HistoryLacking, Tables
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.ownership import is_from_before_erasure
from rating_worker.store.history.segments import Archive
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.state import watch
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.damage import find_damage
from rating_worker.store.state.live import pools_with_keys, stream_length
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.store.streams.bookmarks import Bookmarks, bring_groups_back
from rating_worker.store.streams.dead import KEPT, append_dead_letters
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, earliest, id_before, is_before, latest


def why_behind(head: Head, saved: SavedLog) -> str | None:
    """Why the state in Redis is missing or outdated compared with the database. None if not."""
    known = saved.head
    if head.origin is None:
        return "Redis was emptied"
    is_revised = head.revision <= known.revision and head.origin != known.origin
    if (
        is_revised
        or head.revision < known.revision
        or is_before(head.position, known.revised_through)
    ):
        return "Redis was from before a replay, an erasure or an upgrade"
    return None


def why_damaged(realm: Realm, head: Head, saved: SavedLog) -> str | None:
    if head.torn:
        return "Redis held half a commit, or unreadable state"
    # Look only for missing keys. A key of the wrong type is somebody else's, and theirs to remove.
    for damage in find_damage(realm.server, realm.keys, head.totals, head.offloaded, True):
        return damage.what
    try:
        if not head.offloaded.is_empty:
            Tables(saved.database, head.offloaded).check()
    except HistoryLacking:
        return "The database and Redis disagreed about offloaded history"
    return None


class Rebuilding:
    """Rebuilds the state up to the last entry that need not be announced again.

    The worker then applies and announces the remaining entries.
    """

    def __init__(
        self, realm: Realm, head: Head, saved: SavedLog, restoring: Archive | None
    ) -> None:
        self._realm, self._head, self._saved, self._restoring = realm, head, saved, restoring
        self._bookmarks = Bookmarks.decode(saved.head.bookmarks_json)
        self._was_erased = is_from_before_erasure(head, saved)
        self._has_lost_changes = not (head.origin or restoring or realm.announced(newest=True))
        self._rejections: deque[Rejection] = deque(maxlen=KEPT)
        self._position = START

    def run(self, staging: Staging, progress: Progress) -> None:
        realm, saved, known = self._realm, self._saved, self._saved.head
        through = latest(self._announced(), known.revised_through, known.origin.recomputed_through)
        through = earliest(through, known.last_id)
        entries = known.entries - saved.table.count(through, known.last_id)
        staging.follow_offloads(self._restoring)
        check_memory(realm, staging.bytes_for(entries, self._restoring))
        refold = Refold(FullLog(realm, saved), known.origin, staging, progress, self._observe)
        refold.advance(Head(position=through, totals=Totals(counts={"saved": entries})))
        state = refold.state
        staging.save_accounts(state, dict.fromkeys(state.accounts))
        position = latest(self._position, known.revised_through)
        position = through if through == known.last_id else position
        commit = staging.switch(realm.head(), state, pools_with_keys(realm))
        realm.write_generation(commit, known.origin, state.ruleset, known.revision)
        consumed = known.consumed - saved.table.count(position, known.last_id)
        realm.write_progress(commit, state.totals, position, max(consumed, 0), known.lost)
        self._bring_dead_letters_back(commit)
        if self._was_erased:
            self._forget_the_erased(commit, set(state.accounts), position)
        if self._was_erased or self._has_stale_ranks(position):
            for pool in pools_with_keys(realm, [realm.keys.ranks("")]):
                commit.write("UNLINK", realm.keys.ranks(pool))
        skips_changes = self._skips_changes()
        if self._has_lost_changes:
            bring_groups_back(realm, self._bookmarks, parked=not skips_changes)
        if skips_changes:
            event = RatingsRebuilt(
                event_id=f"rebuilt:{commit.new_token}",
                log_id=position,
                players_changed=len(state.accounts),
                occurred_at=datetime.now(UTC),
            )
            commit.publish(realm.changes, event.type, event.model_dump_json().encode())
        commit.run(realm.server)

    def _announced(self) -> str:
        """The last entry whose changes need not be published again."""
        if self._restoring:
            return self._restoring.manifest.last_id
        if self._has_lost_changes:
            # Ranks are announced once a batch, so beginning within one would announce other moves.
            table, last_id = self._saved.table, self._saved.head.last_id
            return id_before(table.first_of_chunk(self._bookmarks.changes, last_id))
        return self._head.position if self._head.origin else self._realm.announced_through()

    def _skips_changes(self) -> bool:
        """Whether a consumer may lack changes of an earlier revision, which are gone for good."""
        known, marks = self._saved.head, self._bookmarks
        if self._restoring or known.revised_through == START:
            return False
        if self._has_lost_changes:
            needed = earliest(*marks.groups.values()) if marks.groups else marks.changes
            return not is_before(known.revised_through, needed)
        if self._head.origin and replace(self._head.origin, last_erasure="") != replace(
            known.origin, last_erasure=""
        ):
            return True
        was_replayed = self._head.revision + self._was_erased < known.revision
        was_replayed |= (
            self._head.totals.sets_are_unnoted and known.revised_through == known.last_id
        )
        return (bool(self._head.origin) and was_replayed) or is_before(
            self._announced(), known.revised_through
        )

    def _has_stale_ranks(self, position: str) -> bool:
        """Whether consumers may have heard later ranks than Redis remembers.

        Those moves cannot be repeated under their ids, so announcing begins anew from the boards.
        """
        head = self._head
        is_revised = head.revision < self._saved.head.revision
        return bool(head.origin) and (is_revised or is_before(head.position, position))

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        self._position = entries[-1][0] if entries else self._position
        self._rejections += changes.rejections

    def _bring_dead_letters_back(self, commit: Commit) -> None:
        keys = self._realm.keys
        if self._was_erased or not (self._head.origin or stream_length(self._realm, keys.dead)):
            append_dead_letters(self._realm, self._rejections, keys.staged_streams["dead"])
            commit.move(keys.staged_streams["dead"], keys.dead)

    def _forget_the_erased(self, commit: Commit, accounts: set[str], position: str) -> None:
        realm, head, keys = self._realm, self._head, self._realm.keys
        gone = dict.fromkeys(watch.read_watch(realm).erasing)
        # After a replay, an account may be gone for another reason.
        if head.origin and head.revision + 1 == self._saved.head.revision and not gone:
            for some in StoredState(realm, head).account_ids(BATCH):
                gone |= dict.fromkeys(set(some) - accounts)
        for key in (keys.answers, keys.receipts, keys.digests):
            commit.write("UNLINK", key)
        if not gone and self._bookmarks.groups and self._skips_changes():
            watch.record_loss(realm, watch.Loss("erasure_unannounced", position))
        announce_erased(commit, realm, list(gone), self._saved.head.origin.last_erasure, position)


class HistoryMissing(StateDamaged):
    def __init__(self, why: str, saved: SavedLog) -> None:
        super().__init__(why)
        self.args = (
            f"{why}, and the {saved.database} lacks {saved.head.missing:,} of the entries that "
            "this realm had applied, so its ratings cannot be brought back. Give the archive with "
            "`rating-worker replay --archive DIR`. If none has them, `rating-worker replay "
            "--force` rebuilds from what is left.",
        )
