"""Dealing with what `status` shows: retrying rejected entries, and acknowledging losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rating_worker.errors import RatingError
from rating_worker.queries.survey import Problem, losses, shared_pool, survey
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state import watch
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.dead import dead_letters, find_dead_letters, original_entry
from rating_worker.wire.entries import read_event


@dataclass
class Retried:
    appended: int = 0
    # Those that were too large to keep.
    skipped: int = 0


def retry(realm: Realm, ids: Sequence[str] | None, remark: Callable[[str], None]) -> Retried:
    """By log ids or game ids. Without any, every rejected entry but the corrections."""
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
            # It may have been sent again since in another form, and would now undo later games.
            remark(f"{letter.log_id} is a correction. If it is still right, retry it by that id.")
        else:
            realm.log.append([fields])
            done.appended += 1
    return done


def acknowledge(realm: Realm) -> list[Problem]:
    """Returns the losses whose warnings it has ended."""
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
