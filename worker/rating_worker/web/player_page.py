"""What a player's page shows."""

from collections.abc import Iterable

from rating_worker.queries import players
from rating_worker.queries.career import career
from rating_worker.queries.distribution import distribution
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Player
from rating_worker.queries.timeline import timeline
from rating_worker.web.chart import chart
from rating_worker.web.failures import missing

_ROWS = 50


def player_facts(
    reader: Reader,
    player_id: str,
    pool: str | None,
    before: int | None,
    after: int | None,
    opponent: str | None,
) -> dict[str, object]:
    with missing("There is no player with this id. Try a search for their name."):
        player = players.player(reader, player_id)
    past = timeline(reader, player_id, _ROWS, before, after, opponent)
    met = [each for item in past.items if item.verdict for each in item.verdict.accounts]
    tabs = sorted(player.pools, key=lambda name: -player.pools[name].games)
    facts: dict[str, object] = {
        "player": player,
        "tabs": tabs,
        "timeline": past,
        "opponent": opponent,
        "view": {"id": player_id, "opponent": opponent},
        "career": None,
    }
    # Who turns the pages of a history, or narrows it, wants to see only that.
    if tabs and before is None and after is None and opponent is None:
        pool = pool if pool is not None and pool in player.pools else tabs[0]
        whole = career(reader, player_id, pool)
        met += [
            *whole.form.rivals,
            whole.form.best_win.opponent_id if whole.form.best_win else None,
        ]
        facts |= {"career": whole, "chart": chart(whole.points), **_standing(reader, player, pool)}
    return facts | {"names": names(reader, [opponent, *met])}


def _standing(reader: Reader, player: Player, pool: str) -> dict[str, object]:
    (listed,) = reader.boards.sizes([pool])
    (at_least,) = reader.boards.above([(pool, player.pools[pool].rating - 1)])
    others = listed - (player.ranks[pool] is not None)
    return {
        "pool": pool,
        "listed": listed,
        "unlisted": "This player is hidden." if player.hidden else "The rating is provisional.",
        "bands": distribution(reader, pool),
        "higher_than": 100 * max(listed - at_least, 0) // max(others, 1),
    }


def names(reader: Reader, player_ids: Iterable[str | None]) -> dict[str, str]:
    """Of those who have a page."""
    accounts = reader.stored.accounts({player_id for player_id in player_ids if player_id})
    return {player_id: account.name or player_id for player_id, account in accounts.items()}
