"""Who is listed on a board. It depends on the account, the ruleset and the log's clock."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from rating_worker.ledger.recent import last_played
from rating_worker.ledger.state import Account
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.aliases import ALIAS_START, is_alias
from rating_worker.rules.seasons import season_of

Unlisted = Literal[
    "erased", "hidden", "banned", "no_games", "provisional", "too_few_games", "inactive"
]


def unlisted_among(
    state: WorkingState, accounts: Mapping[str, Account], pool: str, now: datetime | None
) -> dict[str, Unlisted]:
    """Those of the accounts that the pool's board leaves out, and why."""
    rules, found = state.ruleset.for_pool(pool).board, dict[str, Unlisted]()
    for player_id, account in accounts.items():
        standing = account.standings.get(pool)
        if ALIAS_START in player_id and is_alias(player_id):
            found[player_id] = "erased"
        elif account.hidden or account.banned:
            found[player_id] = "hidden" if account.hidden else "banned"
        elif standing is None or pool in account.vacant:
            found[player_id] = "no_games"
        # A model that estimates can be far off at first. Under Elo or flat points, all are listed.
        elif standing.provisional and standing.tag:
            found[player_id] = "provisional"
        # A computer gets its rating from `rating.set` and plays no rated games, so it is exempt.
        elif rules is None or account.computer:
            continue
        elif standing.games < rules.minimum_games:
            found[player_id] = "too_few_games"
        elif rules.inactive_after_days and now and not season_of(pool):
            played = last_played(state, player_id, account, pool)
            idle = now - (played or state.entry_time(standing.log_id))
            if idle > timedelta(days=rules.inactive_after_days):
                found[player_id] = "inactive"
    return found


def board_rating(state: WorkingState, player_id: str, account: Account, pool: str) -> int | None:
    """What the pool's board should show. None if it should not list the account."""
    if unlisted_among(state, {player_id: account}, pool, state.totals.clock):
        return None
    return account.standings[pool].rating
