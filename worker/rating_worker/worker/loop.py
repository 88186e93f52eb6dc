"""One unbroken run of commits by one worker: read, parse, fold, commit, and again."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import structlog

from rating_worker.errors import Overtaken
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Rejection
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.damage import require_boards, require_tables
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.store.state.writing import write_accounts
from rating_worker.wire.ids import is_before
from rating_worker.worker.batch import Batch
from rating_worker.worker.feed import Feed
from rating_worker.worker.monitor import Monitor
from rating_worker.worker.relisting import RanksSettled, Relisting
from rating_worker.worker.timekeeper import Timekeeper
from rating_worker.worker.writing import announce_ranks, remember_ranks, write_batch

log = structlog.get_logger()

_PAUSE_POLL_SECONDS = 0.02
_RESEND = "have the game server resend recent games"


@dataclass(frozen=True)
class _Folded:
    """A batch that is ready to commit, with what to report once it has."""

    commit: Commit
    since: float
    position: str
    counts: dict[str, int]
    rejections: list[Rejection]
    adopted: Ruleset | None
    lost: int


class CommitLoop:
    """Its cached state is valid only until someone else commits. After any error, discard it."""

    def __init__(
        self, realm: Realm, head: Head, saved: SavedLog, monitor: Monitor, reads_stream: bool = True
    ) -> None:
        self._realm, self._saved = realm, saved
        self._feed = Feed(realm, saved, head.position, monitor, reads_stream)
        self._monitor = monitor
        self._stored = StoredState(realm, head, "token")
        assert head.origin
        self._state = WorkingState(head.origin, head.totals, self._stored)
        self._position, self._consumed = head.position, head.consumed
        self._lost = head.lost
        self._token = head.token
        self._counts_landed = dict(head.totals.counts)
        self._waiting: _Folded | None = None
        self._ahead: Batch | None = None
        self._at_the_end = False
        self._relisting = Relisting(realm, self._stored, self._state, head)
        self._timekeeper = Timekeeper(realm)
        self._is_relisting = False
        # The position and the number of entries that Redis has confirmed to this loop, if any.
        self.confirmed: tuple[str, int] | None = None

    def step(self, wait_seconds: float) -> bool:
        """False if there was nothing to do. Rating goes before relisting, where it can."""
        if self._relisting.goes_first or self._holds_up(self._ahead):
            if self._waiting:
                self._commit_and_report(self._waiting)
                self._waiting = None
            self._is_relisting = self._relist()
            return True
        applied = self._apply(0 if self._is_relisting else wait_seconds)
        # Just after a commit, a game is least likely to be waiting.
        self._feed.small_rows.join_if_due()
        if self._at_the_end and not self._waiting:
            applied |= self._timekeeper.step(self._state, self._position)
            self._is_relisting = self._relist()
        return applied or self._is_relisting

    def _holds_up(self, batch: Batch | None) -> bool:
        """New rules may announce ranks that no relisting has looked after so far."""
        return bool(batch and self._relisting.is_due and batch.adopts_rules)

    def _relist(self) -> bool:
        realm, state, done_before = self._realm, self._state, self._relisting.done
        if (found := self._relisting.step()) is None:
            return False
        commit = self._checks()
        if isinstance(found, RanksSettled):
            # Only a replay can make one position announce twice, and that raises the revision.
            at = self._position, f"#r{self._saved.head.revision}"
            remember_ranks(commit, realm, state.ruleset, [found.pool])
            announce_ranks(commit, realm, state.ruleset, [found.pool], *at)
        elif found.pools or self._relisting.done != done_before:
            remember_ranks(commit, realm, state.ruleset, found.pools)
            write_accounts(commit, realm.keys, found, state)
            realm.write_relisted(commit, self._relisting.done)
        self._token = commit.new_token
        self._run(commit)
        return True

    def _apply(self, wait_seconds: float) -> bool:
        """Under a backlog, Redis commits a batch while the next is folded and a third is parsed."""
        feed = self._feed
        batch = self._ahead or self._take(wait_seconds if self._at_the_end else 0)
        if self._holds_up(batch):
            self._ahead = batch
            return True
        earlier, self._ahead = self._waiting, None
        batch.open(self._state)
        if batch.rest:
            feed.put_back(batch.rest)
        backlog, self._at_the_end = feed.has_more, not feed.has_more
        is_news = batch.entries or (batch.consumed, batch.lost) != (self._consumed, self._lost)
        if not (earlier or is_news) and feed.is_mirrored:
            checks = self._checks()
            require_boards(checks, self._realm.keys, self._state.totals)
            self._run(checks)
            if not self._saved.is_current():
                raise Overtaken
            return False
        with ExitStack() as reading:
            if earlier and backlog:
                # Send the read before the commit, since Redis answers nobody while a commit runs.
                reading.enter_context(feed.reading_ahead())
            with self._landing(earlier) if earlier else nullcontext():
                self._waiting = self._fold(batch)
                reading.close()
                if earlier and backlog:
                    self._ahead = self._take()
        if not backlog:
            self._commit_and_report(self._waiting)
            self._waiting = None
        return True

    def _take(self, wait_seconds: float = 0) -> Batch:
        batch = self._feed.take(wait_seconds, keep_bounds=self._state.ruleset.announces_ranks)
        batch.parse()
        return batch

    def _fold(self, batch: Batch) -> _Folded:
        state, entries = self._state, batch.entries
        commit, ruleset = self._checks(), state.ruleset
        changes = fold(state, entries, batch.events)
        if entries:
            self._position = entries[-1][0]
            if batch.is_in_stream:
                commit.require_entry(self._realm.log.key, self._position)
        lost, self._consumed, self._lost = batch.lost - self._lost, batch.consumed, batch.lost
        adopted = None if state.ruleset is ruleset else state.ruleset
        if adopted:
            self._realm.write_ruleset(commit, adopted)
        write_batch(commit, self._realm, state, batch)
        self._relisting.note_written(changes)
        self._write_progress(commit)
        # Encode the commit now, while Redis is still busy with the previous batch.
        commit.seal()
        counts = dict(state.totals.counts)
        return _Folded(
            commit, batch.since, self._position, counts, changes.rejections, adopted, lost
        )

    def _write_progress(self, commit: Commit) -> None:
        totals = self._state.totals
        self._realm.write_progress(commit, totals, self._position, self._consumed, self._lost)
        self._token = commit.new_token

    def _commit_and_report(self, batch: _Folded) -> None:
        with self._landing(batch):
            pass

    @contextmanager
    def _landing(self, batch: _Folded) -> Iterator[None]:
        with self._underway(batch.commit):
            yield
        self._monitor.batch_seconds.observe(time.monotonic() - batch.since)
        self._monitor.count(self._counts_landed, batch.counts)
        self._counts_landed = batch.counts
        self.confirmed = batch.position, sum(batch.counts.values())
        log.debug("batch_committed", position=batch.position)
        if batch.adopted:
            log.info("ruleset_adopted", ruleset=batch.adopted.name)
        # A healing rejects again what was rejected before, and that is no news.
        if batch.rejections and is_before(self._saved.head.healed_through, batch.position):
            log_id, error = batch.rejections[0].entry[0], batch.rejections[0].error
            # An error quotes what was sent, which may be a player's id or name.
            error = f"{error.partition(':')[0]}: see `rating-worker dead list`"
            log.warning("entries_rejected", count=len(batch.rejections), first=log_id, error=error)
        if batch.lost > 0:
            self._monitor.lost_entries.inc(batch.lost)
            log.error("entries_lost", count=batch.lost, cure=_RESEND)

    def _checks(self) -> Commit:
        commit = Commit(self._realm.keys.realm, self._token)
        commit.unless_exists(self._realm.keys.pause)
        if not self._state.totals.entries:
            commit.unless_exists(self._realm.keys.restoring)
        require_tables(commit, self._realm.keys, self._state.totals)
        return commit

    def _run(self, commit: Commit) -> None:
        with self._underway(commit):
            pass
        self.confirmed = self._position, self._state.totals.entries

    @contextmanager
    def _underway(self, commit: Commit) -> Iterator[None]:
        self._stored.expected.add(commit.new_token)
        with commit.underway(self._realm.server):
            yield
        while not commit.landed:
            time.sleep(_PAUSE_POLL_SECONDS)
            commit.run(self._realm.server)
        self._stored.expected = {commit.new_token}
