"""A board as it was, found by folding the log up to that time."""

import heapq
from datetime import datetime

from rating_worker.ledger.listing import board_rating
from rating_worker.operations.rebuilding.refold import Refold
from rating_worker.progress import Progress
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board, BoardRow
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.scratch import Scratch


def board_at(realm: Realm, name: str, time: datetime, limit: int, progress: Progress) -> Board:
    history, reader, (live, origin) = FullLog(realm), Reader(realm), realm.started()
    pool = reader.pool(reader.ruleset.pool_at(name.strip().lower(), time))
    if history.surely_has_a_gap(live):
        raise history.gap()
    refold = Refold(history, origin, Scratch(), progress)
    refold.advance(live, until=time)
    state, cut = refold.state, reader.ruleset.name_characters_on_board
    listed = [
        (rating, player_id)
        for player_id, account in state.accounts.items()
        if (rating := board_rating(state, player_id, account, pool)) is not None
    ]
    rows: list[BoardRow] = []
    top, today = heapq.nlargest(limit, listed), reader.state()
    for place, (rating, player_id) in enumerate(top, 1):
        # A name that has been hidden or replaced since must not come back.
        shown = today.account(today.holder(player_id)).name or player_id
        account = state.accounts[player_id]
        held = account.standings[pool]
        rows.append(
            BoardRow(
                rank=rows[-1].rank if rows and rows[-1].rating == rating else place,
                name=shown[:cut],
                rating=rating,
                computer=account.computer,
                provisional=held.provisional,
                games=held.games,
                division=state.ruleset.for_pool(pool).division_of(held),
                player_id=None if cut else player_id,
            )
        )
    return Board(pool=pool, players=len(listed), offset=0, rows=rows)
