"""One unbroken run of commits by one worker: read, parse, fold, commit, and again."""

import time
from dataclasses import dataclass

import structlog

from rating_worker.jobs.monitor import Monitor
from rating_worker.ledger.books import Books
from rating_worker.ledger.entries import START, Parsed, parse
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Changes
from rating_worker.store.commit import Commit
from rating_worker.store.dead import write_dead_letters
from rating_worker.store.log import BATCH, LogView
from rating_worker.store.realm import Realm, Snapshot
from rating_worker.store.tables import (
    Tables,
    encode_json,
    require_tables,
    write_accounts,
    write_records,
)

log = structlog.get_logger()

_PAUSE_POLL_SECONDS = 0.02


@dataclass
class _Batch:
    view: LogView
    events: list[Parsed]

    def parse(self) -> None:
        self.events = [parse(fields) for _, fields in self.view.unread]


def report_lag(monitor: Monitor, view: LogView, consumed: int) -> None:
    monitor.lag_entries.set(view.lag(consumed))
    monitor.lag_seconds.set(view.lag_seconds(time.time()))


class Shift:
    """Its memory of the state holds only while the token is its own. After any error, drop it."""

    def __init__(self, realm: Realm, snapshot: Snapshot, monitor: Monitor) -> None:
        self._realm = realm
        self._log = realm.log
        self._monitor = monitor
        self._tables = Tables(realm.server, realm.keys, "token", snapshot.token)
        self._books = Books(snapshot.ruleset, snapshot.totals, self._tables, announcing=True)
        self._position, self._consumed = snapshot.position, snapshot.consumed
        self._lost = snapshot.lost
        self._read_ahead: _Batch | None = None

    def step(self, wait_seconds: float) -> bool:
        """False if there was nothing to do."""
        batch, self._read_ahead = self._read_ahead, None
        if batch is None:
            batch = _Batch(self._log.view(self._position, BATCH, wait_seconds), [])
            batch.parse()
        view = batch.view
        report_lag(self._monitor, view, self._consumed)
        if view.was_made_again(self._position, self._consumed):
            self._restart_log()
        elif view.unread or not view.mirrored or view.lost(self._position, self._consumed):
            with self._monitor.batch_seconds.time():
                self._apply(batch)
        else:
            self._land(self._checks())
            return False
        return True

    def _apply(self, batch: _Batch) -> None:
        books, entries = self._books, batch.view.unread
        commit = self._checks()
        lost = batch.view.lost(self._position, self._consumed)
        counts, ruleset = dict(books.totals.counts), books.ruleset
        changes = fold(books, entries, batch.events)
        if entries:
            self._position = entries[-1][0]
            commit.require_entry(self._log.key, self._position)
        self._consumed += len(entries) + lost
        self._lost += lost
        if books.ruleset is not ruleset:
            self._realm.write_ruleset(commit, books.ruleset)
        self._write(commit, changes)
        if len(entries) == BATCH:
            # Parsing needs no state, so the next batch can be parsed while Redis commits this one.
            self._read_ahead = _Batch(self._log.view(self._position, BATCH), [])
        self._land(commit)

        self._monitor.count(counts, books.totals.counts)
        log.debug("batch_committed", entries=len(entries), position=self._position)
        if books.ruleset is not ruleset:
            log.info("ruleset_adopted", ruleset=books.ruleset.name)
        if rejections := changes.rejections:
            log_id, error = rejections[0].entry[0], rejections[0].error
            log.warning("entries_rejected", count=len(rejections), first=log_id, error=error)
        if lost:
            self._monitor.lost_entries.inc(lost)
            log.error("entries_lost", count=lost, cure="have the game server resend recent games")

    def _write(self, commit: Commit, changes: Changes) -> None:
        realm = self._realm
        write_records(commit, realm.keys, changes)
        write_accounts(commit, realm.keys, changes)
        # Announcements go last. If a commit is torn before them, the batch can be made again.
        write_dead_letters(commit, realm.keys.dead, changes.rejections)
        if changes.announcements:
            bodies = list(map(encode_json, changes.announcements))
            commit.publish(realm.changes, "rating.changed", bodies)
        realm.write_progress(commit, self._books.totals, self._position, self._consumed, self._lost)

    def _restart_log(self) -> None:
        commit = self._checks()
        former_position, self._position, self._consumed = self._position, START, 0
        self._write(commit, Changes())
        self._land(commit)
        self._monitor.log_restarts.inc()
        log.error(
            "log_recreated",
            former_position=former_position,
            cure="rating goes on; have the game server resend recent games",
        )

    def _checks(self) -> Commit:
        commit = Commit(self._realm.keys.realm, self._tables.expected)
        commit.unless_exists(self._realm.keys.pause)
        require_tables(commit, self._realm.keys, self._books.totals)
        return commit

    def _land(self, commit: Commit) -> None:
        meanwhile = self._read_ahead.parse if self._read_ahead else None
        while not commit.run(self._realm.server, meanwhile):
            meanwhile = None
            time.sleep(_PAUSE_POLL_SECONDS)
        self._tables.expected = commit.new_token
