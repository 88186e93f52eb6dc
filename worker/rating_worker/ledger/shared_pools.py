"""Warns when different games, such as chess and go, share a pool. Sites seldom want that."""

from rating_worker.ledger.state import Totals
from rating_worker.rules.ruleset import Ruleset


def shared_pool_warning(totals: Totals, ruleset: Ruleset) -> str | None:
    for pool, seen in () if ruleset.pools.tell_games_apart else totals.games_in.items():
        games = [game for game in seen if game not in ruleset.tables]
        if len(games) > 1 and totals.players.get(pool) != 0:
            return (
                f"The games {', '.join(games[:-1])} and {games[-1]} all move the pool {pool!r}, "
                f"since {ruleset.name} does not tell them apart. For separate ratings, give each a "
                f"table such as [games.{games[-1]}] in a copy of the ruleset. Then `rating-worker "
                "ruleset adopt` it, or `replay --ruleset` to part past games too."
            )
    return None
