"""A standing is vacant once it has no game left, unless a `rating.set` made it.

It can still be looked up. But it is on no board, and does not keep its pool in use.
"""

from rating_worker.ledger.working import WorkingState


def declare(state: WorkingState, player_id: str, pool: str) -> None:
    account = state.account(player_id)
    if pool not in account.declared:
        account.declared += (pool,)


def vacate_if_empty(state: WorkingState, player_id: str, pool: str) -> None:
    account = state.account(player_id)
    if not account.has_rating(pool) or account.standings[pool].games or pool in account.declared:
        return
    if state.totals.sets_are_unnoted and _was_ever_set(state, player_id, pool):
        declare(state, player_id, pool)
    else:
        account.vacant += (pool,)
        state.count_player(pool, -1)


def _was_ever_set(state: WorkingState, player_id: str, pool: str) -> bool:
    records = map(state.journal.__getitem__, state.records_of(player_id, state.account(player_id)))
    return any(each.kind == "set" and each.adjustments[0].pool == pool for each in records)
