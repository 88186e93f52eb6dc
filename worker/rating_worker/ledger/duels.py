"""A short cut for most games: two accounts, each of which has played in the game's pools before.

It does what `seated`, `rate` and `WorkingState.write` do, without their loops over seats. A
property test holds the two ways to the same results.
"""

from collections.abc import Sequence
from datetime import datetime

from rating_worker.ledger.outcome import Step
from rating_worker.ledger.records import Record, Verdict, move_between
from rating_worker.ledger.working import WorkingState


def rate_duel(
    state: WorkingState, record: Record, verdict: Verdict, pools: Sequence[str], time: datetime
) -> list[Step] | None:
    """None, with nothing changed, if it is no such game."""
    if len(verdict.accounts) != 2 or state.keeps_recent:
        return None
    first_id, second_id = verdict.accounts
    if first_id is None or second_id is None:
        return None
    changes, journal = state.changes, state.journal
    first, second = changes.accounts[first_id], changes.accounts[second_id]
    firsts, seconds = first.standings, second.standings
    for pool in pools:
        if pool not in firsts or pool not in seconds:
            return None
    steps = []
    for pool in pools:
        first_old, second_old = before = firsts[pool], seconds[pool]
        first_new, second_new = state.model.rate(before, verdict.contest, time, record.log_id)
        firsts[pool], seconds[pool] = first_new, second_new
        verdict.moves[pool] = [
            move_between(first_old, first_new),
            move_between(second_old, second_new),
        ]
        changes.pools[pool] += first_id, second_id
        if state.announces:
            steps.append(Step(first_id, pool, 0, first_old, first_new))
            steps.append(Step(second_id, pool, 1, second_old, second_new))
    record.previous = {first_id: first.latest_record, second_id: second.latest_record}
    first.last_rated_at = second.last_rated_at = record.at
    first.latest_record = second.latest_record = number = journal.length + 1
    changes.games[verdict.game_id] = state.games[verdict.game_id] = number
    journal.append(record)
    return steps
