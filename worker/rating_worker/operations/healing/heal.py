"""Recovers from any loss in Redis. Workers, `replay`, `erase` and `restore` all use this."""

from typing import NamedTuple

from rating_worker.operations.healing import stream
from rating_worker.operations.healing.state import (
    HistoryMissing,
    Rebuilding,
    why_behind,
    why_damaged,
)
from rating_worker.progress import Progress, unwatched
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.segments import Archive
from rating_worker.store.history.staging import Staging
from rating_worker.store.state import watch
from rating_worker.store.state.realm import Head, Realm
from rating_worker.words import counted


class Healed(NamedTuple):
    in_words: str
    stream_was_deleted: bool


def heal(
    realm: Realm, saved: SavedLog, progress: Progress = unwatched, damage_too: bool = True
) -> Healed | None:
    """Heals Redis if needed, and returns what it did, or None.

    A worker then applies the entries that only the database has. With `damage_too` off, damaged
    state is left to a caller that is about to rebuild it anyway.
    """
    head = _latest(realm, saved)
    if not (_why_rebuild(realm, head, saved, damage_too) or stream.examine(realm, head, saved)):
        return None
    with Staging(realm, "heal") as staging:
        return heal_with(realm, saved, staging, progress, damage_too)


def heal_with(
    realm: Realm,
    saved: SavedLog,
    staging: Staging,
    progress: Progress,
    damage_too: bool = True,
    restoring: Archive | None = None,
) -> Healed | None:
    head = _latest(realm, saved)
    why, harm = _why_rebuild(realm, head, saved, damage_too), stream.examine(realm, head, saved)
    if not (why or harm):
        return None
    if why and saved.head.missing:
        raise HistoryMissing(why, saved)
    progress("Healing", 0, None)
    if why and saved.head.awaits_replay:
        # This rebuild serves as the awaited replay, so its ratings may differ from those announced.
        saved.set(revised_through=saved.head.last_id, awaits_replay=0)
    rebuilding = Rebuilding(realm, head, saved, restoring)
    saved.set(healed_through=saved.head.last_id)
    if harm.was_deleted:
        # Record the loss before its evidence is gone.
        watch.record_loss(realm, watch.Loss("log_recreated", saved.head.last_id))
    if harm:
        stream.mend(realm, head, saved, staging, harm)
    if why:
        rebuilding.run(staging, progress)
        what = f"{why}. The state was built again from {counted(saved.head.entries, 'entry')}."
    else:
        cause = "The log's stream was deleted" if harm.was_deleted else "Redis was rolled back"
        entries = max(harm.forgotten, saved.table.count(head.position, saved.head.last_id))
        what = f"{cause}. The database brought {counted(entries, 'entry')} back."
    watch.record_exit_reason(realm, None)
    if not restoring:
        watch.record_healing(realm, what)
    return Healed(what, harm.was_deleted)


def _latest(realm: Realm, saved: SavedLog) -> Head:
    """Reads Redis's head, then the database's, so a busy worker cannot make Redis seem ahead."""
    head = realm.head()
    saved.refresh()
    return head


def _why_rebuild(realm: Realm, head: Head, saved: SavedLog, damage_too: bool) -> str | None:
    return why_behind(head, saved) or (why_damaged(realm, head, saved) if damage_too else None)
