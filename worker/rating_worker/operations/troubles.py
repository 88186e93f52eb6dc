"""Dealing with what `status` shows: retrying rejected entries, and acknowledging losses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rating_worker.errors import RatingError, SettingError
from rating_worker.operations.sending import Effect, Sender
from rating_worker.queries.reader import look
from rating_worker.queries.rejections import open_rejections
from rating_worker.queries.survey import Problem, losses, shared_pool, survey
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state import watch
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.dead import dead_letters, find_dead_letters, original_entry
from rating_worker.wire.entries import read_event


@dataclass
class Retried:
    appended: int = 0
    # Entries that could not be retried, because they had been too large to keep whole.
    skipped: int = 0


def retry(realm: Realm, ids: Sequence[str] | None, remark: Callable[[str], None]) -> Retried:
    """Appends rejected entries again, by log id or game id. Without ids, all but corrections."""
    done, seen, history = Retried(), set(), FullLog(realm)
    for letter in find_dead_letters(realm, ids) if ids else list(dead_letters(realm))[::-1]:
        if (content := letter.entry_base64 or letter.entry) in seen:
            continue
        seen.add(content)
        fields = original_entry(letter, history.entry(letter.log_id))
        if fields is None:
            remark(f"{letter.log_id} was too large to keep. Send it anew, and smaller.")
            done.skipped += 1
        elif not ids and read_event(fields).type != "game.ended":
            # A fixed version may have been sent since, and a retry could then undo later games.
            remark(f"{letter.log_id} is a correction. If it is still right, retry it by that id.")
        else:
            realm.log.append([fields])
            done.appended += 1
    return done


def retry_open(sender: Sender, log_id: str) -> Iterable[Effect]:
    """Sends an entry that `open_rejections` lists again, and reports what becomes of it."""
    still_open = {each.log_id: each for each in look(sender.realm, open_rejections)}
    if log_id not in still_open:
        find_dead_letters(sender.realm, [log_id])
        sender.remark(
            "This entry has been mended or sent again since, or is too old to be listed. "
            "`rating-worker dead retry` sends it all the same."
        )
        return ()
    if (event := still_open[log_id].event) is None:
        raise SettingError(
            f"This entry cannot be read, so its sender has to mend it: {still_open[log_id].error}."
        )
    # A game event has no actor or reason, so those are added as extra fields of the log entry.
    beside = [b"actor", (sender.actor or "").encode(), b"reason", (sender.reason or "").encode()]
    return sender.send([event], append=lambda sent: sender.realm.log.append([[*sent[0], *beside]]))


def acknowledge(realm: Realm) -> list[Problem]:
    """Ends the warnings about known losses, and returns those losses."""
    realm.started()
    found = survey(realm)
    if found.log_is_new:
        raise RatingError(
            "No worker has healed the log's stream yet. Start one, then run this again."
        )
    problems = [*losses(realm, found), *shared_pool(found)]
    kinds = {problem.kind for problem in problems}
    watch.forget_losses(realm)
    watch.record(
        realm,
        acknowledged_lost=found.lost,
        acknowledged_unarchived=found.watch.unarchived,
        acknowledged_ids_ahead=int("ids_ahead" in kinds or found.watch.acknowledged_ids_ahead),
        acknowledged_shared_pool=int(
            "shared_pool" in kinds or found.watch.acknowledged_shared_pool
        ),
        healings=None,
    )
    return problems
