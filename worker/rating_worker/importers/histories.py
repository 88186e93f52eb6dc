"""Reads the histories of a file's players, so that a small file is quick in a large realm."""

import heapq
from collections.abc import Collection, Iterator
from datetime import datetime

from rating_worker.ledger.times import latest_time
from rating_worker.ledger.working import WorkingState


def records_of(state: WorkingState, players: Collection[str], since: datetime) -> Iterator[int]:
    """The numbers of their records, newest first and each once, until all are before `since`."""
    accounts = state.peek(list(players))
    accounts |= state.peek([id_ for account in accounts.values() for id_ in account.absorbed])
    postdated = state.totals.postdated_through
    can_stop = not (postdated and postdated >= since)
    # A heap, since `Journal.chain` looks at every player for each record.
    heads, last = sorted((-it.latest_record, id_) for id_, it in accounts.items()), 0
    while heads and heads[0][0]:
        number, player_id = -heads[0][0], heads[0][1]
        record = state.journal[number]
        if can_stop and latest_time(record.log_id) < since:
            return
        if number != last:
            yield (last := number)
        heapq.heapreplace(heads, (-record.previous[player_id], player_id))
