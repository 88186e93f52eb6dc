"""The part of `import --backfill` that follows the reading of the file."""

from collections.abc import Iterator

from rating_worker.cli.interrupts import Tally
from rating_worker.cli.ops import make_whole
from rating_worker.cli.output import progress_bars
from rating_worker.errors import RatingError
from rating_worker.importers.spool import Spool
from rating_worker.operations.replay import Replayed, Request, replay
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import BACKFILL, Entry
from rating_worker.wire.ids import START
from rating_worker.worker.catching_up import apply_through


def backfill(realm: Realm, spool: Spool, dry_run: bool, tally: Tally) -> Replayed:
    """The games move nothing until the recompute switches, so this can be killed at any point."""

    def marked() -> Iterator[list[Entry]]:
        for batch in spool.batches():
            yield [(entry_id, fields + BACKFILL) for entry_id, fields in batch]

    with progress_bars() as progress:
        if dry_run:
            return replay(realm, Request(dry_run=True, recompute=True, unsent=marked), progress)
        # That also raises the format, so that no older worker rates the games late.
        attach(realm)
        make_whole(realm, None, False, progress)
        saved = attach(realm)
        if (history := FullLog(realm, saved)).surely_has_a_gap(realm.head()):
            raise history.gap()
        tally.rest = "Back-filled games count only once their recompute has finished. "
        batches = ([fields for _, fields in batch] for batch in marked())
        tally.append(realm, batches, spool.valid, progress)
        apply_through(realm, saved, realm.log.view(START).last_id)
        result = replay(realm, Request(recompute=True), progress)
    if not result.switched:
        raise RatingError(
            "The games are in the log, but rating history again would accept or reject other "
            "entries anew, as after an upgrade. See which with `rating-worker replay --dry-run`. "
            "`rating-worker replay --force` then finishes the back-fill."
        )
    return result
