"""All that the commit of one batch writes, in its order."""

from collections.abc import Iterable

from rating_worker.ledger.working import WorkingState
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.writing import free_records, write_accounts, write_records
from rating_worker.store.streams.announcements import announcements, rebuilt_notices
from rating_worker.store.streams.answers import answers, publish_briefly
from rating_worker.store.streams.dead import write_dead_letters
from rating_worker.store.streams.receipts import write_receipts
from rating_worker.worker.batch import Batch


def write_batch(commit: Commit, realm: Realm, state: WorkingState, batch: Batch) -> None:
    """Adds the writes for the batch just folded to `commit`. Empties the batch and its outcomes."""
    keys, changes, entries, options = realm.keys, state.changes, batch.entries, batch.options
    if not entries:
        return
    pages = write_records(commit, keys, changes)
    ranked = () if batch.quiet else changes.pools
    remember_ranks(commit, realm, state.ruleset, ranked)
    write_accounts(commit, keys, changes, state)
    # Announcements go last. If a commit is torn before them, the batch can be made again.
    write_dead_letters(commit, keys.dead, changes.rejections)
    if not batch.quiet and (bodies := announcements(batch.events, changes.outcomes, options)):
        commit.publish(realm.changes, "rating.changed", bodies)
    announce_ranks(commit, realm, state.ruleset, ranked, entries[-1][0])
    if options:
        if bodies := rebuilt_notices(entries, options):
            commit.publish(realm.changes, "ratings.rebuilt", bodies)
        bodies = answers(state, entries, batch.events, options)
        publish_briefly(commit, keys.answers, "game.judged", bodies)
        write_receipts(commit, keys, entries, batch.events, changes.outcomes, options)
    # Free these objects now, while they are in the processor's cache and Redis is busy anyway.
    free_records(state.journal, changes, pages)
    changes.outcomes.clear()
    batch.events.clear()
    entries.clear()


def remember_ranks(commit: Commit, realm: Realm, ruleset: Ruleset, pools: Iterable[str]) -> None:
    """Call it before the writes to these boards."""
    for pool in pools:
        if top := ruleset.ranks_announced_in(pool):
            commit.remember_ranks(realm.keys.ranks(pool), realm.keys.board(pool), top)


def announce_ranks(
    commit: Commit,
    realm: Realm,
    ruleset: Ruleset,
    pools: Iterable[str],
    log_id: str,
    occasion: str = "",
) -> None:
    """Announces how the top ranks differ from those last announced, or remembered."""
    for pool in pools:
        if top := ruleset.ranks_announced_in(pool):
            place = realm.keys.ranks(pool), realm.keys.board(pool), top
            commit.announce_ranks(*place, realm.changes, pool, log_id, occasion)
