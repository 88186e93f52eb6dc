"""Tells `status` that a worker lives, and the metrics what `status` would say.

Redis that has gone back in time looks whole from inside. Only a worker that remembers how far the
realm had come can tell, so it writes that down where everybody can see it.
"""

import time
from contextlib import suppress

import structlog

from rating_worker.errors import RedisFailure
from rating_worker.queries.survey import describe, leftovers, losses, survey
from rating_worker.store.state import trim, watch
from rating_worker.store.state.commit import fresh_token
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import Loss
from rating_worker.store.streams.dead import newest_letter_id
from rating_worker.wire.ids import START, id_order
from rating_worker.worker.monitor import Monitor

log = structlog.get_logger()

_SURVEY_SECONDS = 3.0
_RECENT_DAYS = 15 / (24 * 60)
_EVENTS = {
    "emptied": "realm_vanished",
    "rolled_back": "rolled_back",
    "restarted": "redis_restarted",
}


class Lookout:
    def __init__(self, realm: Realm, monitor: Monitor) -> None:
        # The position and the number of entries, when this worker last knew them.
        self.reached: tuple[str, int] | None = None
        self._realm = realm
        self._monitor = monitor
        self._name = fresh_token()
        self._server_run: str | None = None
        self._beaten_at: float | None = None
        self._reported = ""
        self._survey_at = 0.0

    def see(self) -> Head:
        """The realm's head, checked against what this worker remembers."""
        realm = self._realm
        run, live = watch.server_run(realm), realm.head()
        loss = self._rollback(live)
        # A worker that finds all that it knew can vouch for a restart.
        vouched = self.reached and id_order(self.reached[0]) <= id_order(live.position)
        may_have_restarted = run != self._server_run and not (loss or vouched)
        if may_have_restarted and watch.restarted_from_snapshot(realm, watch.read_watch(realm)):
            loss = Loss("restarted", live.position)
        if loss:
            watch.record_loss(realm, loss)
            log.error(_EVENTS[loss.kind], cure=describe(loss))
            self._survey_at = 0
        self._server_run, self.reached = run, (live.position, live.totals.entries)
        return live

    def _rollback(self, live: Head) -> Loss | None:
        position, entries = self.reached or (START, 0)
        # A replay may lower the count, and a new log the position, but only a loss lowers both.
        if id_order(live.position) >= id_order(position) or live.totals.entries >= entries:
            return None
        survivor = self._realm.log.newest_through(position)
        if survivor == position:
            return None
        if survivor is None and not live.totals.entries:
            return Loss("emptied", START, position)
        return Loss("rolled_back", survivor or live.position, position)

    def beat(self, failure: str = "") -> None:
        """Cheap enough for every turn of the loop, since it acts only when that is due."""
        realm, now = self._realm, time.monotonic()
        due = self._beaten_at is None or now - self._beaten_at >= watch.BEAT_SECONDS
        if due or failure != self._reported:
            if watch.server_run(realm) != self._server_run:
                self.see()
            watch.beat(realm, self._name, self._server_run or "", failure)
            self._beaten_at, self._reported = now, failure
        if now >= self._survey_at:
            self._survey_at = now + _SURVEY_SECONDS
            # What keeps this from working is no reason to stop rating.
            with suppress(RedisFailure):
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
