"""Who is listed on a board. It depends on the account, the ruleset and the log's clock."""

from datetime import datetime, timedelta
from typing import Literal

from rating_worker.ledger.recent import last_played
from rating_worker.ledger.state import Account
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.aliases import ALIAS_START, is_alias
from rating_worker.rules.models.base import can_be_listed
from rating_worker.rules.seasons import season_of
from rating_worker.rules.standing import Standing

Unlisted = Literal[
    "erased", "hidden", "banned", "no_games", "provisional", "too_few_games", "inactive"
]


def why_unlisted(
    state: WorkingState, player_id: str, account: Account, pool: str, now: datetime | None
) -> Unlisted | None:
    standing = account.standings[pool]
    if ALIAS_START in player_id and is_alias(player_id):
        return "erased"
    if account.hidden or account.banned:
        return "hidden" if account.hidden else "banned"
    if pool in account.vacant:
        return "no_games"
    if type(standing) is not Standing and not can_be_listed(standing):
        return "provisional"
    ruleset = state.ruleset
    rules = (ruleset.for_pool(pool) if ruleset.games else ruleset).board
    # A computer gets its rating from `rating.set` and plays no rated games, so it is exempt.
    if rules is None or account.computer:
        return None
    if standing.games < rules.minimum_games:
        return "too_few_games"
    if rules.inactive_after_days and now and not season_of(pool):
        played = last_played(state, player_id, account, pool) or state.entry_time(standing.log_id)
        if now - played > timedelta(days=rules.inactive_after_days):
            return "inactive"
    return None


def board_rating(state: WorkingState, player_id: str, account: Account, pool: str) -> int | None:
    """What the pool's board should show. None if it should not list the account."""
    standing = account.standings.get(pool)
    if standing is None or why_unlisted(state, player_id, account, pool, state.totals.clock):
        return None
    return standing.rating
