"""The part of `import --backfill` that follows the reading of the file."""

from collections.abc import Iterator

from rating_worker.cli.interrupts import Tally
from rating_worker.cli.ops import make_whole
from rating_worker.cli.output import note, progress_bars
from rating_worker.errors import RatingError
from rating_worker.importers.spool import Spool
from rating_worker.operations.replay import Replayed, Request, replay
from rating_worker.queries.reader import Reader, look
from rating_worker.rules.match import Match
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import BACKFILL, Entry, parse_all
from rating_worker.wire.ids import START
from rating_worker.words import counted
from rating_worker.worker.catching_up import apply_through

_BANNED_SHOWN = 20


def backfill(realm: Realm, spool: Spool, dry_run: bool, tally: Tally) -> Replayed:
    """The games move nothing until the recompute switches, so this can be killed at any point."""

    def marked() -> Iterator[list[Entry]]:
        for batch in spool.batches():
            yield [(entry_id, fields + BACKFILL) for entry_id, fields in batch]

    if realm.head().totals.bans and (banned := look(realm, lambda it: _banned_in(it, spool))):
        note(
            f"The file has games of {counted(len(banned), 'banned player')}: "
            f"{', '.join(banned[:_BANNED_SHOWN])}. Games from before a ban count. To refund those "
            "too, run `rating-worker ban ID --refund` again after the back-fill."
        )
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


def _banned_in(reader: Reader, spool: Spool) -> list[str]:
    state, players = reader.state(), set[str | None]()
    for batch in spool.batches():
        players.update(*(game.accounts for game in parse_all(batch) if type(game) is Match))
    accounts = state.peek(list(filter(None, players)))
    holders = {state.holder(id_) if it.merged_into else id_ for id_, it in accounts.items()}
    return sorted(id_ for id_, account in state.peek(list(holders)).items() if account.banned)
