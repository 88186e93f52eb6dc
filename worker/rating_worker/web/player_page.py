"""What a player's page shows."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from rating_worker.queries import players
from rating_worker.queries.career import RECENT_RECORDS, career
from rating_worker.queries.distribution import distribution
from rating_worker.queries.history import head_to_head
from rating_worker.queries.items import Chain
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Player
from rating_worker.queries.timeline import timeline
from rating_worker.rules.seasons import all_time_pool
from rating_worker.web.api import refuse_erased
from rating_worker.web.board_page import current_season, is_over
from rating_worker.web.chart import chart
from rating_worker.web.failures import missing
from rating_worker.web.names import names

_ROWS = 50


@dataclass(frozen=True)
class View:
    """What the visitor asked for."""

    pool: str | None
    before: int | None
    after: int | None
    opponent: str | None
    all_classes: bool


def player_facts(reader: Reader, player_id: str, view: View) -> dict[str, object]:
    # A player can lack an account, for example if all of their games were aborted.
    has_account = bool(reader.accounts([player_id]))
    player = players.player(reader, player_id) if has_account else _without_account(player_id)
    all_classes, opponent = view.all_classes or not has_account, view.opponent
    first_page = view.before is None and view.after is None
    asked_for = view.pool and reader.ruleset.pool_at(view.pool.lower(), datetime.now(UTC))
    only = asked_for if asked_for in player.pools and not all_classes else None
    with missing("There is no player with this id. Try a search for their name."):
        refuse_erased(player_id)
        refuse_erased(opponent or "")
        chain = Chain(reader, player_id, opponent, all_classes, only)
    past = timeline(reader, chain, _ROWS, view.before, view.after)
    met = [each for item in past.items if item.verdict for each in item.verdict.accounts]
    tabs = _tabs(reader, player)
    facts: dict[str, object] = {
        "player": player,
        "tabs": tabs,
        "timeline": past,
        "opponent": opponent,
        "score": None,
        "view": {
            "id": player_id,
            "pool": only,
            "opponent": opponent,
            "all": 1 if all_classes else None,
        },
        "other_games_complete": not all_classes or reader.other_games.are_complete(),
        "career": None,
        "settable": list(dict.fromkeys([*tabs, *player.pools, *reader.pools])),
    }
    if opponent and first_page and has_account and not only:
        facts["score"] = head_to_head(reader, player_id, opponent, RECENT_RECORDS)
        unread = islice(Chain(reader, player_id).numbers(), RECENT_RECORDS, None)
        facts["score_among"] = RECENT_RECORDS if any(unread) else None
    # Show the chart and career only on the first page, and not with the opponent or class filters.
    if player.pools and first_page and not (opponent or all_classes):
        pool = only or [*tabs, *player.pools][0]
        whole = career(reader, player_id, pool)
        met += [*whole.form.rivals, *(win.opponent_id for win in [whole.form.best_win] if win)]
        facts |= {"career": whole, "chart": chart(whole.points), **_standing(reader, player, pool)}
    return facts | {"names": names(reader, [opponent, player.merged_into, *met], as_merged=True)}


def _without_account(player_id: str) -> Player:
    return Player(player_id=player_id, name=None, hidden=False, computer=False, pools={}, ranks={})


def _tabs(reader: Reader, player: Player) -> list[str]:
    """The player's pools, the most played first, each followed by its current season's pool."""
    all_time = [pool for pool in player.pools if pool in reader.pools]
    all_time.sort(key=lambda pool: -player.pools[pool].games)
    pairs = ((pool, current_season(reader, pool)) for pool in all_time)
    return [pool for pair in pairs for pool in pair if pool and pool in player.pools]


def _standing(reader: Reader, player: Player, pool: str) -> dict[str, object]:
    (listed,) = reader.boards.sizes([pool])
    (at_least,) = reader.boards.above([(pool, player.pools[pool].rating - 1)])
    others, all_time = listed - (player.ranks[pool] is not None), all_time_pool(pool)
    return {
        "pool": pool,
        "rules": reader.ruleset.for_pool(pool),
        "listed": listed,
        "bands": distribution(reader, pool),
        "higher_than": 100 * max(listed - at_least, 0) // max(others, 1),
        "seasons": [name for name in reader.seasons(all_time) if name in player.pools],
        "current": current_season(reader, all_time),
        "is_over": is_over(reader, pool),
    }
