"""Applies entries for a command, which cannot count on a worker being there."""

from contextlib import suppress

from rating_worker.errors import Overtaken
from rating_worker.operations.waiting import wait_until_applied
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.watch import any_worker_lives
from rating_worker.store.streams.bookmarks import Bookmarks, unpark_groups
from rating_worker.wire.ids import is_before
from rating_worker.worker.loop import CommitLoop
from rating_worker.worker.monitor import Monitor

_PATIENCE_SECONDS = 1


def finish_healing(realm: Realm, saved: SavedLog) -> None:
    """Applies and announces the entries up to `healed_through`, as a worker would after `heal`."""
    through = saved.head.healed_through
    while is_before((head := realm.head()).position, through):
        saved.refresh()
        try:
            loop = CommitLoop(realm, head, saved, Monitor(realm.name), reads_stream=False)
            while not loop.confirmed or is_before(loop.confirmed[0], through):
                loop.step(0)
            unpark_groups(realm, Bookmarks.decode(saved.head.bookmarks_json))
        except Overtaken:
            wait_until_applied(realm, through, _PATIENCE_SECONDS)


def apply_through(realm: Realm, saved: SavedLog, through: str) -> None:
    """Waits until the log is applied up to `through`. Applies it here if no worker is healthy."""
    while is_before((head := realm.head()).position, through):
        with suppress(Overtaken):
            if not any_worker_lives(realm, lambda beat: not beat.failure):
                saved.refresh()
                loop = CommitLoop(realm, head, saved, Monitor(realm.name))
                while not loop.confirmed or is_before(loop.confirmed[0], through):
                    loop.step(0)
        wait_until_applied(realm, through, _PATIENCE_SECONDS)
