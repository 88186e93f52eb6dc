"""One unbroken run of commits by one worker: read, parse, fold, commit, and again."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import structlog

from rating_worker.errors import DatabaseFailure
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Rejection
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.commit import Commit, Overtaken
from rating_worker.store.state.damage import require_tables
from rating_worker.store.state.log import LogView
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.store.state.watch import Loss, record_loss
from rating_worker.store.state.writing import write_accounts
from rating_worker.wire.ids import START
from rating_worker.worker.batch import Batch
from rating_worker.worker.monitor import Monitor
from rating_worker.worker.pace import Pace
from rating_worker.worker.relisting import Relisting
from rating_worker.worker.timekeeper import Timekeeper
from rating_worker.worker.writing import announcing_ranks, write_batch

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


def report_lag(monitor: Monitor, view: LogView, consumed: int) -> None:
    monitor.lag_entries.set(view.lag(consumed))
    monitor.lag_seconds.set(view.lag_seconds(time.time()))


class CommitLoop:
    """Its memory of the state holds only while the token is its own. After any error, drop it."""

    def __init__(
        self, realm: Realm, head: Head, monitor: Monitor, pace: Pace | None = None
    ) -> None:
        self._realm = realm
        self._pace = pace or Pace()
        self._log = realm.log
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
        """False if there was nothing to do. Rating goes before relisting."""
        applied = self._apply(0 if self._is_relisting else wait_seconds)
        if self._at_the_end and not self._waiting:
            applied |= self._timekeeper.step(self._state, self._position)
            try:
                self._is_relisting = self._relist()
            except DatabaseFailure as failure:
                self._is_relisting = False
                self._relisting.put_off(failure)
        return applied or self._is_relisting

    @property
    def obstacle(self) -> DatabaseFailure | None:
        """What holds relisting up."""
        return self._relisting.obstacle

    def _relist(self) -> bool:
        realm, state, done_before = self._realm, self._state, self._relisting.done
        if (changes := self._relisting.step()) is None:
            return False
        if changes.pools or self._relisting.done != done_before:
            commit = self._checks()
            with announcing_ranks(commit, realm, state, changes, self._position, quiet=False):
                write_accounts(commit, realm.keys, changes, state)
            realm.write_relisted(commit, self._relisting.done)
            self._token = commit.new_token
            self._run(commit)
        return True

    def _apply(self, wait_seconds: float) -> bool:
        """Under a backlog, Redis commits a batch while the next is folded and a third is parsed."""
        batch = self._ahead or self._read(self._position, wait_seconds if self._at_the_end else 0)
        batch.parse()
        earlier, self._ahead = self._waiting, None
        report_lag(self._monitor, batch.view, self._consumed)
        if batch.view.was_made_again(self._position, self._consumed):
            self._at_the_end = False
            self._restart_log()
            return True
        batch.open(self._state)
        view = batch.view
        self._at_the_end = not view.has_more
        # A failure drops the batch that waits, so near one, each lands before the next is read.
        backlog = view.has_more and self._pace.is_full
        lost = view.lost(self._position, self._consumed)
        if not (earlier or view.unread or lost) and view.mirrored:
            self._run(self._checks())
            return False
        with ExitStack() as reading:
            next_view = []
            if earlier and backlog:
                # Asked for first, since Redis answers nobody during a commit.
                after = view.unread[-1][0]
                next_view = reading.enter_context(self._log.reading(after, self._pace.entries))
            with self._landing(earlier) if earlier else nullcontext():
                self._waiting = self._fold(batch)
                reading.close()
                if next_view:
                    self._ahead = Batch(next_view[0])
                    self._ahead.parse()
        if not backlog:
            self._land(self._waiting)
            self._waiting = None
            self._pace.speed_up()
        return True

    def _read(self, position: str, wait_seconds: float = 0) -> Batch:
        return Batch(self._log.read(position, self._pace.entries, wait_seconds))

    def _fold(self, batch: Batch) -> _Folded:
        state, view, entries = self._state, batch.view, batch.view.unread
        commit, ruleset = self._checks(), state.ruleset
        lost = view.lost(self._position, self._consumed)
        changes = fold(state, entries, batch.events)
        if entries:
            self._position = entries[-1][0]
            commit.require_entry(self._log.key, self._position)
        self._consumed += len(entries) + lost
        self._lost += lost
        adopted = None if state.ruleset is ruleset else state.ruleset
        if adopted:
            self._realm.write_ruleset(commit, adopted)
        write_batch(commit, self._realm, state, batch)
        self._write_progress(commit)
        # While Redis is still busy with the batch before.
        commit.seal()
        counts = dict(state.totals.counts)
        return _Folded(
            commit, batch.since, self._position, counts, changes.rejections, adopted, lost
        )

    def _write_progress(self, commit: Commit) -> None:
        totals = self._state.totals
        self._realm.write_progress(commit, totals, self._position, self._consumed, self._lost)
        self._token = commit.new_token

    def _land(self, batch: _Folded) -> None:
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
        if batch.rejections:
            log_id, error = batch.rejections[0].entry[0], batch.rejections[0].error
            # An error quotes what was sent, which may be a player's id or name.
            error = f"{error.partition(':')[0]}: see `rating-worker dead list`"
            log.warning("entries_rejected", count=len(batch.rejections), first=log_id, error=error)
        if batch.lost:
            self._monitor.lost_entries.inc(batch.lost)
            log.error("entries_lost", count=batch.lost, cure=_RESEND)

    def _restart_log(self) -> None:
        if self._waiting:
            # Its entries are gone with the log, so it can never land.
            raise Overtaken
        commit = self._checks()
        former_position, self._position, self._consumed = self._position, START, 0
        self._write_progress(commit)
        self._run(commit)
        record_loss(self._realm, Loss("log_recreated", former_position))
        self._monitor.log_restarts.inc()
        log.error("log_recreated", former_position=former_position, cure=_RESEND)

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
