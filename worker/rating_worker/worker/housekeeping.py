"""A worker's periodic upkeep: trimming streams, dropping old history, and saving bookmarks."""

import threading
import time
from collections.abc import Callable

import structlog

from rating_worker.errors import Overtaken, RatingError
from rating_worker.operations.offload import keep_only
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.state import trim, watch
from rating_worker.store.state.claim import ClaimHeld, ClaimLost
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.rejected import forget_old_rejections
from rating_worker.store.streams.answers import expire
from rating_worker.store.streams.bookmarks import Bookmarks, take_bookmarks, unpark_groups
from rating_worker.wire.ids import is_before
from rating_worker.worker.settings import Settings

log = structlog.get_logger()

_TRIM_EVERY_SECONDS = 5.0
_DROP_EVERY_SECONDS = 5.0


class _Stopped(Exception):
    """The worker is shutting down."""


class Housekeeping:
    def __init__(self, realm: Realm, settings: Settings, turn: Callable[[], None]) -> None:
        self._realm, self._settings, self._turn = realm, settings, turn
        self._trim_at = 0.0
        self._is_healing = True
        self._failure = ""

    def step(self, saved: SavedLog, position: str) -> None:
        """Saves bookmarks and trims streams when due. Cheap enough for every turn of the loop."""
        was_healing, self._is_healing = (
            self._is_healing,
            is_before(position, saved.head.healed_through),
        )
        if self._is_healing or not (was_healing or time.monotonic() >= self._trim_at):
            return
        self._keep_bookmarks(saved)
        self._trim_at = 0 if self._trim() else time.monotonic() + _TRIM_EVERY_SECONDS

    def finish(self, saved: SavedLog) -> None:
        """Does all outstanding upkeep, before a draining worker exits."""
        self._keep_bookmarks(saved)
        self.trim_all()
        self.drop_now()
        self._keep_bookmarks(saved)

    def drop_now(self) -> None:
        if self._settings.keep_days is not None:
            keep_only(self._realm, self._settings.keep_days, lambda *_: self._turn())

    def trim_all(self) -> None:
        while self._trim():
            self._turn()

    def drop_old_history(self, stop: threading.Event, is_due: Callable[[], bool]) -> None:
        """Applies `--keep-days` until stopped. Runs in its own thread, so games need not wait."""
        assert self._settings.keep_days is not None

        def check(*_: object) -> None:
            if stop.is_set():
                raise _Stopped

        pause = 1.0
        while not stop.wait(pause):
            if not is_due() or self._is_healing:
                continue
            pause = _DROP_EVERY_SECONDS
            try:
                trimmed, moved = keep_only(self._realm, self._settings.keep_days, check)
                log.debug("history_dropped", entries=trimmed, records=moved.offloaded)
                self._failure = ""
            except (ClaimHeld, ClaimLost, Overtaken, _Stopped):
                continue
            except RatingError as failure:
                if str(failure) != self._failure:
                    self._failure = str(failure)
                    log.warning("history_kept", detail=self._failure)

    def _keep_bookmarks(self, saved: SavedLog) -> None:
        realm, head = self._realm, self._realm.head()
        # Healing needs the saved bookmarks, so do not overwrite them from an emptied Redis.
        if head.origin is None or is_before(head.position, saved.head.healed_through):
            return
        unpark_groups(realm, Bookmarks.decode(saved.head.bookmarks_json))
        bookmarks = take_bookmarks(realm, head, self._settings.keep_changes_days)
        if realm.head().generation == head.generation:
            beat = 0 if self._settings.drain else int(time.time() * 1000)
            redis = realm.server.address.without_login
            saved.set(bookmarks_json=bookmarks.encode(), redis=redis, beat=beat)
        if now := SavedLog.open(saved.database):
            watch.record(realm, unarchived=now.head.missing)

    def _trim(self) -> int:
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
