"""The long-running worker. It stands by while another worker commits, and waits out faults."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import itemgetter

import structlog

from rating_worker.errors import (
    DatabaseFailure,
    Overtaken,
    RatingError,
    RedisFailure,
    StateDamaged,
    Unavailable,
    WrongPassword,
)
from rating_worker.operations.healing.heal import heal
from rating_worker.operations.healing.state import HistoryMissing
from rating_worker.operations.offload import require_named_database
from rating_worker.store.connection.failures import OnReplica
from rating_worker.store.connection.health import Health
from rating_worker.store.connection.server import backoff
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.formats import FORMAT_VERSION
from rating_worker.store.history.attaching import DatabaseElsewhere, attach
from rating_worker.store.history.handing_over import open_archive, whole_history
from rating_worker.store.state import trim
from rating_worker.store.state.claim import ClaimHeld, ClaimLost
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import record_exit_reason
from rating_worker.wire.ids import START, is_before
from rating_worker.worker.housekeeping import Housekeeping
from rating_worker.worker.lookout import Lookout
from rating_worker.worker.loop import CommitLoop
from rating_worker.worker.monitor import Monitor
from rating_worker.worker.relisting import MOST_SECONDS_BETWEEN_LOOKS
from rating_worker.worker.settings import Settings

log = structlog.get_logger()

_READ_WAIT_SECONDS = 0.5
_STANDBY_POLL_SECONDS = 0.2
# Lag with no commit for this long means that nobody is working on it.
_TAKEOVER_SECONDS = 1.0
_DRAIN_PATIENCE_SECONDS = 10.0
_PROGRESS_EVERY_SECONDS = 5.0
_WELL_AGAIN_SECONDS = 3.0


class _Stopped(Exception):
    """The worker was told to stop during a healing. The next worker starts the healing again."""


class Worker:
    def __init__(self, realm: Realm, settings: Settings) -> None:
        self.monitor = Monitor(realm.name)
        self.stop = threading.Event()
        self._realm = realm
        self._settings = settings
        self._lookout = Lookout(realm, self.monitor)
        self._housekeeping = Housekeeping(realm, settings, self.monitor.turn)
        self._seen: Head | None = None
        self._saved: SavedLog | None = None
        self._unchecked_ruleset = settings.ruleset
        self._is_active = False
        self._failing_since: float | None = None
        self._failure = self._failed_store = ""
        # What `status` should say of this worker, and the kind of problem that this is.
        self._complaint = ("", "")
        self._failed_at = self._progress_at = 0.0
        self._delays = backoff()
        # The last damage found. If it recurs before any commit, rebuilding did not help, so exit.
        self._last_damage = ""

    def run(self) -> None:
        """Until `stop` is set or, when draining, until it has caught up."""
        dropping, is_over = None, threading.Event()
        if self._settings.keep_days is not None and not self._settings.drain:
            job = self._housekeeping.drop_old_history
            dropping = threading.Thread(target=job, args=[is_over, lambda: self._is_active])
            dropping.start()
        try:
            self._run()
        except StateDamaged as damage:
            with suppress(RedisFailure):
                record_exit_reason(self._realm, str(damage))
            raise
        finally:
            is_over.set()
            if dropping:
                dropping.join()
            self._lookout.sign_off()

    def _run(self) -> None:
        next_step: Callable[[], None] | None = None
        while not self.stop.is_set():
            self.monitor.turn()
            try:
                step, next_step = next_step, None
                if step:
                    step()
                self._work()
                return
            except _Stopped:
                return
            except (Overtaken, ClaimLost):
                next_step = self._stand_by
                self.monitor.lost_races.inc()
            except StateDamaged as damage:
                if isinstance(damage, HistoryMissing) or damage.what == self._last_damage:
                    raise
                self._last_damage, next_step = damage.what, partial(self._give_state_up, damage)
            except ClaimHeld as held:
                self._wait_for_claim(held)
            except RedisFailure as failure:
                self._wait_for_redis(failure)
            except DatabaseFailure as failure:
                self._wait_for_database(failure)
            finally:
                self._is_active = False
                self.monitor.active.set(0)

    def _work(self) -> None:
        head, saved = self._load()
        loop, working = CommitLoop(self._realm, head, saved, self.monitor), False
        self.monitor.active.set(1)
        self._lookout.beat(*self._complaint)
        while not self.stop.is_set():
            busy = loop.step(0 if self._settings.drain else _READ_WAIT_SECONDS)
            # A batch that is only folded proves nothing: a full Redis may yet refuse its commit.
            if not loop.confirmed:
                continue
            self._lookout.reached = position, entries = loop.confirmed
            self._is_active = True
            if not working:
                working, self._last_damage = True, ""
                record_exit_reason(self._realm, None)
            if is_before(position, saved.head.healed_through):
                self._report_healing("Applying the log again", entries, saved.head.entries)
            else:
                self._check_ruleset()
                self._all_is_well()
            if self._settings.drain and not busy:
                self._housekeeping.finish(saved)
                return
            self._housekeeping.step(saved, position)

    def _load(self) -> tuple[Head, SavedLog]:
        realm, settings, seen = self._realm, self._settings, self._seen
        if seen is None:
            self._check_set_up()
        if settings.archive_dir and not self._saved:
            archive = open_archive(realm, settings.archive_dir)
            attach(realm, settings.ruleset, archive.manifest, self._lookout.reaches)
            whole_history(realm, settings.archive_dir)
        saved = attach(
            realm, seen.ruleset if seen else settings.ruleset, None, self._lookout.reaches
        )
        self._saved = saved
        self._lookout.notice_loss(saved)
        if healed := heal(realm, saved, self._report_healing):
            self.monitor.healings.inc()
            self.monitor.log_restarts.inc(healed.stream_was_deleted)
            log.warning("healed", detail=healed.in_words)
        head = realm.head()
        saved.refresh()
        if head.revision != saved.head.revision or head.torn or not head.origin:
            raise Overtaken
        if not is_before(head.position, saved.head.healed_through):
            self._check_ruleset()
        if seen is None:
            log.info(
                "worker_started",
                realm=realm.name,
                ruleset=head.ruleset.name,
                position=head.position,
                database=saved.database.location.without_password,
            )
        self._seen = head
        if head.keep_changes_days != settings.keep_changes_days:
            trim.record_keep_days(realm.server, realm.keys.realm, settings.keep_changes_days)
        return head, saved

    def _check_set_up(self) -> None:
        health = Health.of(self._realm.server)
        if health.eviction_warning and not self._settings.allow_eviction:
            raise RatingError(f"{health.eviction_warning} Or accept that with --allow-eviction.")
        for warning in health.warnings:
            log.warning("redis_unsafe", detail=warning)
        # Before the realm's format is raised, so that a refusal leaves older workers at work.
        if (head := self._realm.head()).format < FORMAT_VERSION:
            head.check_ruleset(self._settings.ruleset)
        if self._settings.keep_days is not None:
            require_named_database(self._realm, "--keep-days")

    def _check_ruleset(self) -> None:
        """Checks `--ruleset` once. Call it after healing, when all adoptions are applied again."""
        wanted = self._unchecked_ruleset
        if wanted and (warning := self._realm.head().check_ruleset(wanted)):
            log.warning("ruleset_outdated", detail=warning)
        self._unchecked_ruleset = None

    def _give_state_up(self, damage: StateDamaged) -> None:
        """Marks the state as damaged, so that no worker uses it until it has been rebuilt."""
        head = self._realm.head()
        if self._seen and head.generation == self._seen.generation:
            log.error("state_damaged", detail=damage.what)
            self._realm.mark_as_damaged(head)

    def _stand_by(self) -> None:
        token, waiting_since, announced = None, time.monotonic(), False
        look_at = math.inf
        while not self.stop.is_set():
            now, seen = self._realm.head(), self._seen
            saved = self._saved and SavedLog.open(self._saved.database)
            # A switch of generation interrupts all workers, so none is active: go back to work.
            if not (seen and saved) or now.generation != seen.generation or now.torn:
                return
            if now.database != seen.database or now.revision != saved.head.revision:
                return
            if not announced:
                announced = True
                log.info("standing_by")
            self._lookout.reached = max(
                (now.position, now.totals.entries),
                self._lookout.reached or (START, 0),
                key=itemgetter(1),
            )
            view = self._realm.log.view(now.position)
            self.monitor.lag_entries.set(view.lag(now.consumed))
            self.monitor.lag_seconds.set(view.lag_seconds(time.time()))
            self._all_is_well()
            work_waits = view.unread or view.added != now.consumed or not view.mirrored
            work_waits = work_waits or now.is_relisting or saved.head.last_id != now.position
            # Idle-player checks and `--keep-days` need an active worker. With no new entries, a
            # dead one causes no lag, so take over after a long time without commits.
            is_looked_after = now.ruleset.tracks_inactivity or self._settings.keep_days is not None
            if is_looked_after and time.monotonic() >= look_at:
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

    def _report_healing(self, stage: str, done: int, total: int | None) -> None:
        if self.stop.is_set():
            raise _Stopped
        self.monitor.turn()
        so_far = f" {stage}: {done:,} of {total:,} entries." if total else ""
        text = f"A worker is healing Redis from the database, and new games wait.{so_far}"
        self.monitor.ready, self.monitor.failure = False, text
        self._lookout.beat(text, "healing")
        if time.monotonic() >= self._progress_at:
            self._progress_at = time.monotonic() + _PROGRESS_EVERY_SECONDS
            log.info("healing", done=done, total=total)

    def _wait_for_claim(self, held: ClaimHeld) -> None:
        """The claim's holder is healing Redis, or will soon find that it must stop, so wait."""
        self.monitor.ready, self.monitor.failure = False, str(held)
        with suppress(RedisFailure):
            self._lookout.beat()
        self.stop.wait(_STANDBY_POLL_SECONDS)

    def _wait_for_redis(self, failure: RedisFailure) -> None:
        monitor, on_replica = self.monitor, isinstance(failure, OnReplica)
        now = time.monotonic()
        monitor.on_replica_since = (monitor.on_replica_since or now) if on_replica else None
        monitor.redis_failures.inc()
        if isinstance(failure, WrongPassword) and not self._seen:
            raise failure
        # Do not report an outage in the heartbeat: by the time `status` can read that, it is over.
        is_outage = isinstance(failure, Unavailable)
        if not is_outage:
            # If Redis is full, trimming may free enough memory for rating to go on.
            with suppress(RatingError):
                self._housekeeping.trim_all()
                self._housekeeping.drop_now()
        self._wait_out(failure, "redis", ("", "") if is_outage else (str(failure), "redis_refuses"))

    def _wait_for_database(self, failure: DatabaseFailure) -> None:
        self._lookout.database = ""
        if isinstance(failure, DatabaseElsewhere):
            complaint = f"A worker stands by. {failure}", "database_elsewhere"
        else:
            complaint = f"Rating waits for the database. {failure}", "waiting_for_database"
        self._wait_out(failure, "database", complaint)

    def _wait_out(self, failure: RatingError, store: str, complaint: tuple[str, str]) -> None:
        now = time.monotonic()
        self.monitor.ready, self.monitor.failure = False, str(failure)
        # A Redis at the edge of its memory lets a commit through now and then. Keep backing off.
        if now - self._failed_at > _WELL_AGAIN_SECONDS and self._failing_since is None:
            self._delays = backoff()
        self._failed_at, self._failing_since = now, self._failing_since or now
        if self._settings.drain and now - self._failing_since >= _DRAIN_PATIENCE_SECONDS:
            raise failure
        if str(failure) != self._failure:
            self._failure, self._failed_store = str(failure), store
            log.error(f"{store}_failed", detail=self._failure)
        self._complaint = complaint
        with suppress(RedisFailure):
            self._lookout.beat(*complaint)
        self.stop.wait(next(self._delays))

    def _all_is_well(self) -> None:
        self.monitor.turn()
        self._lookout.beat()
        self.monitor.ready, self.monitor.on_replica_since = True, None
        if self._failing_since is not None:
            seconds = round(time.monotonic() - self._failing_since, 1)
            log.info(f"{self._failed_store}_recovered", seconds=seconds)
            self._failing_since, self._failure, self._complaint = None, "", ("", "")
