"""Rates old games at their own time: appends them as a back-fill, then recomputes all history."""

from collections.abc import Callable, Iterable, Iterator

from rating_worker.errors import RatingError
from rating_worker.operations.recovery import FinishHealing, recover
from rating_worker.operations.replay import Replayed, Request, replay
from rating_worker.progress import Progress
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import BACKFILL, Entry, Fields
from rating_worker.wire.ids import START

# A function that reads the games in batches, from the beginning each time it is called.
Games = Callable[[], Iterable[list[Entry]]]


def preview(realm: Realm, games: Games, progress: Progress) -> Replayed:
    def marked() -> Iterator[list[Entry]]:
        return ([(id_, fields + BACKFILL) for id_, fields in batch] for batch in games())

    return replay(realm, Request(dry_run=True, recompute=True, unsent=marked), progress)


def backfill(
    realm: Realm,
    games: Games,
    progress: Progress,
    append: Callable[[Iterable[list[Fields]]], None],
    finish_healing: FinishHealing,
    apply_through: Callable[[Realm, SavedLog, str], None],
) -> Replayed:
    """Appends the games and recomputes. Safe to kill: no rating moves until the final switch.

    The last two arguments come from `worker.catching_up`, which this package may not import.
    """
    # Attaching also raises the stored format's version. That locks out older workers, which would
    # rate these games as if they were new.
    attach(realm)
    recover(realm, None, False, progress, finish_healing)
    saved = attach(realm)
    if (history := FullLog(realm, saved)).surely_has_a_gap(realm.head()):
        raise history.gap()
    append([fields + BACKFILL for _, fields in batch] for batch in games())
    apply_through(realm, saved, realm.log.view(START).last_id)
    result = replay(realm, Request(recompute=True), progress)
    if not result.switched:
        raise RatingError(
            "The games are in the log, but rating history again would accept or reject other "
            "entries anew, as after an upgrade. See which with `rating-worker replay --dry-run`. "
            "`rating-worker replay --force` then finishes the back-fill."
        )
    return result
