"""The long-running worker: works while it wins, stands by when it loses, and outlasts faults."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import structlog

from rating_worker.errors import (
    DatabaseFailure,
    RatingError,
    RedisFailure,
    StateDamaged,
    Unavailable,
    WrongPassword,
)
from rating_worker.queries.history_database import BOARDS_WAIT, ENTRY_WAITS, database_problems
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.connection.failures import OnReplica
from rating_worker.store.connection.health import Health
from rating_worker.store.connection.server import backoff
from rating_worker.store.state import trim
from rating_worker.store.state.commit import Overtaken
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.rejected import forget_old_rejections
from rating_worker.store.state.watch import record_last_words
from rating_worker.store.streams.answers import expire
from rating_worker.worker.lookout import Lookout
from rating_worker.worker.loop import CommitLoop, report_lag
from rating_worker.worker.monitor import Monitor
from rating_worker.worker.pace import Pace
from rating_worker.worker.relisting import MOST_SECONDS_BETWEEN_LOOKS

log = structlog.get_logger()

_READ_WAIT_SECONDS = 0.5
_STANDBY_POLL_SECONDS = 0.2
# Lag with no commit for this long means that nobody is working on it.
_TAKEOVER_SECONDS = 1.0
_DRAIN_PATIENCE_SECONDS = 10.0
_TRIM_EVERY_SECONDS = 5.0
_WELL_AGAIN_SECONDS = 3.0


@dataclass(frozen=True)
class Settings:
    ruleset: Ruleset | None = None
    drain: bool = False
    allow_eviction: bool = False
    keep_changes_days: float = trim.DEFAULT_KEEP_CHANGES_DAYS
    max_changes: int | None = None


class Worker:
    def __init__(self, realm: Realm, settings: Settings) -> None:
        self.monitor = Monitor(realm.name)
        self.stop = threading.Event()
        self._realm = realm
        self._settings = settings
        self._lookout = Lookout(realm, self.monitor)
        self._seen: Head | None = None
        self._failing_since: float | None = None
        self._failure = ""
        # The failure, if `status` should repeat it. Where that can reach Redis, an outage is over.
        self._refusal = ""
        self._failed_at = 0.0
        self._delays = backoff()
        self._trim_at = 0.0
        self._pace = Pace()

    def run(self) -> None:
        """Until `stop` is set or, when draining, until it has caught up."""
        try:
            self._run()
        except StateDamaged as damage:
            with suppress(RedisFailure):
                record_last_words(self._realm, str(damage))
            raise
        finally:
            self._lookout.sign_off()

    def _run(self) -> None:
        overtaken = False
        while not self.stop.is_set():
            self.monitor.turn()
            try:
                if overtaken:
                    overtaken = False
                    self._stand_by()
                self._work()
                return
            except Overtaken:
                overtaken = True
                self.monitor.lost_races.inc()
            except RedisFailure as failure:
                self._wait_out(failure)
            except DatabaseFailure as failure:
                if not self._pace.slow_down():
                    self._wait_for_database(failure)
            finally:
                self.monitor.active.set(0)

    def _work(self) -> None:
        loop = CommitLoop(self._realm, self._load(), self.monitor, self._pace)
        self.monitor.active.set(1)
        self._lookout.beat(self._refusal)
        working = False
        while not self.stop.is_set():
            busy = loop.step(0 if self._settings.drain else _READ_WAIT_SECONDS)
            # A batch that is only folded proves nothing: a full Redis may yet refuse its commit.
            if loop.confirmed:
                self._lookout.reached = loop.confirmed
                if not working:
                    working = True
                    record_last_words(self._realm, None)
                self._all_is_well(f"{BOARDS_WAIT} {loop.obstacle}" if loop.obstacle else "")
            if self._settings.drain and not busy:
                self._trim_all_changes()
                if loop.obstacle:
                    raise RatingError(f"{BOARDS_WAIT} {loop.obstacle}")
                return
            if time.monotonic() >= self._trim_at:
                self._trim_at = time.monotonic() + _TRIM_EVERY_SECONDS
                if self._trim_changes():
                    self._trim_at = 0

    def _load(self) -> Head:
        realm, settings, seen = self._realm, self._settings, self._seen
        if seen is None:
            self._check_server()
        self._lookout.see()
        head = realm.start(seen.ruleset if seen else settings.ruleset)
        if seen is None:
            if warning := head.check_ruleset(settings.ruleset):
                log.warning("ruleset_outdated", detail=warning)
            # A drain says so itself, if it comes to need the database.
            if head.offloaded.lineage and not settings.drain:
                for problem in database_problems(realm):
                    log.warning("database_unusable", detail=problem.text)
            ruleset, position = head.ruleset.name, head.position
            log.info("worker_started", realm=realm.name, ruleset=ruleset, position=position)
        self._seen = head = realm.in_newest_format(head)
        if head.keep_changes_days != settings.keep_changes_days:
            trim.record_keep_days(realm.server, realm.keys.realm, settings.keep_changes_days)
        return head

    def _check_server(self) -> None:
        health = Health.of(self._realm.server)
        if health.eviction_warning and not self._settings.allow_eviction:
            raise RatingError(f"{health.eviction_warning} Or accept that with --allow-eviction.")
        for warning in health.warnings:
            log.warning("redis_unsafe", detail=warning)

    def _stand_by(self) -> None:
        token, waiting_since, announced = None, time.monotonic(), False
        look_at = math.inf
        while not self.stop.is_set():
            now = self._lookout.see()
            # After a switch every worker is overtaken, and by nobody who will go on working.
            if self._seen is None or now.generation != self._seen.generation or now.torn:
                return
            if not announced:
                announced = True
                log.info("standing_by")
            view = self._realm.log.view(now.position)
            report_lag(self.monitor, view, now.consumed)
            self._all_is_well()
            work_waits = view.unread or view.added != now.consumed or not view.mirrored
            work_waits = work_waits or now.is_relisting
            # On a quiet realm nothing else would show that nobody looks for idle players.
            if now.ruleset.tracks_inactivity and time.monotonic() >= look_at:
                return
            if self._settings.drain and not work_waits:
                return
            if now.token != token:
                look_at = time.monotonic() + MOST_SECONDS_BETWEEN_LOOKS
            if now.token != token or not work_waits:
                token, waiting_since = now.token, time.monotonic()
            elif time.monotonic() - waiting_since >= _TAKEOVER_SECONDS:
                log.info("taking_over", position=now.position)
                return
            self.stop.wait(_STANDBY_POLL_SECONDS)

    def _wait_out(self, failure: RedisFailure) -> None:
        monitor, now = self.monitor, time.monotonic()
        monitor.ready, monitor.failure = False, str(failure)
        on_replica = isinstance(failure, OnReplica)
        monitor.on_replica_since = (monitor.on_replica_since or now) if on_replica else None
        monitor.redis_failures.inc()
        self._refusal = "" if isinstance(failure, Unavailable) else str(failure)
        # A Redis at the edge of its memory lets a commit through now and then. Keep backing off.
        if now - self._failed_at > _WELL_AGAIN_SECONDS and self._failing_since is None:
            self._delays = backoff()
        self._failed_at, self._failing_since = now, self._failing_since or now
        out_of_patience = now - self._failing_since >= _DRAIN_PATIENCE_SECONDS
        if (isinstance(failure, WrongPassword) and not self._seen) or (
            self._settings.drain and out_of_patience
        ):
            raise failure
        if str(failure) != self._failure:
            self._failure = str(failure)
            log.error("redis_failed", detail=self._failure)
        if not isinstance(failure, Unavailable):
            # If Redis is full, this may be just what lets rating go on.
            with suppress(RedisFailure):
                self._trim_all_changes()
        with suppress(RedisFailure):
            self._lookout.beat(self._refusal)
        self.stop.wait(next(self._delays))

    def _wait_for_database(self, failure: DatabaseFailure) -> None:
        """The next entry needs it, and the log's order allows no other to go first."""
        now, text = time.monotonic(), f"{ENTRY_WAITS} {failure}"
        if self._failing_since is None:
            self._failing_since, self._delays = now, backoff()
        out_of_patience = now - self._failing_since >= _DRAIN_PATIENCE_SECONDS
        if self._settings.drain and (out_of_patience or not self._realm.has_database):
            raise DatabaseFailure(text)
        if text != self._failure:
            log.error("database_failed", detail=text)
        self._failure = self._refusal = self.monitor.failure = text
        self.monitor.ready = False
        with suppress(RedisFailure):
            self._lookout.beat(text)
        self.stop.wait(next(self._delays))

    def _all_is_well(self, but: str = "") -> None:
        self.monitor.turn()
        self._lookout.beat(but)
        self.monitor.ready, self.monitor.on_replica_since = True, None
        if self._failing_since is not None:
            store = "database" if self._failure.startswith(ENTRY_WAITS) else "redis"
            log.info(f"{store}_recovered", seconds=round(time.monotonic() - self._failing_since, 1))
            self._failing_since, self._failure, self._refusal = None, "", ""

    def _trim_all_changes(self) -> None:
        while self._trim_changes():
            self.monitor.turn()

    def _trim_changes(self) -> int:
        server, changes, settings = self._realm.server, self._realm.changes, self._settings
        forget_old_rejections(self._realm)
        removed = trim.trim_step(
            server, changes, trim.id_days_ago(server, settings.keep_changes_days)
        )
        for stream in (self._realm.keys.answers, self._realm.keys.receipts):
            removed += expire(server, stream)
        if settings.max_changes is not None:
            removed += trim.cap_step(server, changes, settings.max_changes)
        return removed
