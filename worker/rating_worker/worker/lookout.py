"""Sends the worker's heartbeat for `status`, and shows the warnings of `status` as metrics."""

import time
from contextlib import suppress

import structlog

from rating_worker.errors import Overtaken, RedisFailure
from rating_worker.queries.survey import describe, leftovers, losses, survey
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.state import trim, watch
from rating_worker.store.state.commit import fresh_token
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.watch import Loss
from rating_worker.store.streams.dead import newest_letter_id
from rating_worker.wire.ids import START, id_order, is_before
from rating_worker.worker.monitor import Monitor

log = structlog.get_logger()

_SURVEY_SECONDS = 3.0
_RECENT_DAYS = 15 / (24 * 60)


class Lookout:
    def __init__(self, realm: Realm, monitor: Monitor) -> None:
        # The position and the number of entries, when this worker last knew them.
        self.reached: tuple[str, int] | None = None
        self._realm = realm
        self._monitor = monitor
        self._name = fresh_token()
        # The id of the database that this worker reaches, if any.
        self.database = ""
        self._beaten_at: float | None = None
        self._reported = ("", "")
        self._last = ("", "")
        self._survey_at = 0.0

    def notice_loss(self, saved: SavedLog) -> None:
        """Records a loss if the database is behind the position that this worker had reached.

        If Redis has lost the same entries, only a running worker can still notice.
        """
        known, (position, entries) = saved.head, self.reached or (START, 0)
        self.reached = None
        if is_before(known.last_id, position) and known.entries + known.missing < entries:
            loss = Loss("rolled_back" if known.entries else "emptied", known.last_id, position)
            watch.record_loss(self._realm, loss)
            log.error("rolled_back" if known.entries else "realm_vanished", cure=describe(loss))
            self._survey_at = 0

    def reaches(self, database: str) -> None:
        if database != self.database:
            self.database = database
            self.beat(*self._last)

    def beat(self, failure: str = "", kind: str = "") -> None:
        """Sends a heartbeat and updates the metrics when due. Cheap enough for every loop turn."""
        now, self._last = time.monotonic(), (failure, kind)
        due = self._beaten_at is None or now - self._beaten_at >= watch.BEAT_SECONDS
        if due or (kind, self.database) != self._reported:
            watch.beat(self._realm, self._name, failure, kind, self.database)
            self._beaten_at, self._reported = now, (kind, self.database)
        if now >= self._survey_at:
            self._survey_at = now + _SURVEY_SECONDS
            # A failed survey is no reason to stop rating.
            with suppress(RedisFailure, Overtaken):
                self._survey()

    def _survey(self) -> None:
        realm = self._realm
        found = survey(realm)
        watch.forget_workers(realm, found.watch.dead_workers)
        problems = [*losses(realm, found), *leftovers(realm, found)]
        self._monitor.show_problems({problem.kind for problem in problems})
        recently = trim.id_days_ago(realm.server, _RECENT_DAYS)
        self._monitor.rejecting.set(id_order(newest_letter_id(realm)) > id_order(recently))

    def sign_off(self) -> None:
        if self._beaten_at is not None:
            with suppress(RedisFailure):
                watch.forget_workers(self._realm, [self._name])
