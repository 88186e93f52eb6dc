"""What a player's page shows."""

from collections.abc import Iterable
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
from rating_worker.rules.aliases import is_alias
from rating_worker.rules.seasons import all_time_pool
from rating_worker.store.state.indexes import OtherGames
from rating_worker.web.board_page import current_season
from rating_worker.web.chart import chart
from rating_worker.web.failures import missing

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
    # One whose every game was aborted, say, has no account.
    has_account = bool(reader.stored.accounts([player_id]))
    all_classes, opponent = view.all_classes or not has_account, view.opponent
    first_page = view.before is None and view.after is None
    with missing("There is no player with this id. Try a search for their name."):
        chain = Chain(reader, player_id, opponent, all_classes)
    past = timeline(reader, chain, _ROWS, view.before, view.after)
    player = players.player(reader, player_id) if has_account else _without_account(player_id)
    met = [each for item in past.items if item.verdict for each in item.verdict.accounts]
    facts: dict[str, object] = {
        "player": player,
        "tabs": _tabs(reader, player),
        "timeline": past,
        "opponent": opponent,
        "score": None,
        "view": {"id": player_id, "opponent": opponent, "all": 1 if all_classes else None},
        "other_games_complete": OtherGames(reader.stored).are_complete(),
        "career": None,
    }
    if opponent and first_page and has_account:
        facts["score"] = head_to_head(reader, player_id, opponent, RECENT_RECORDS)
        unread = islice(Chain(reader, player_id).numbers(), RECENT_RECORDS, None)
        facts["score_among"] = RECENT_RECORDS if any(unread) else None
    # Who turns the pages of a history, or asks for another part of it, wants to see only that.
    if player.pools and first_page and not (opponent or all_classes):
        pool = _chosen_pool(reader, player, view.pool)
        whole = career(reader, player_id, pool)
        met += [*whole.form.rivals, *(win.opponent_id for win in [whole.form.best_win] if win)]
        facts |= {"career": whole, "chart": chart(whole.points), **_standing(reader, player, pool)}
    return facts | {"names": names(reader, [opponent, player.merged_into, *met])}


def _without_account(player_id: str) -> Player:
    return Player(player_id=player_id, name=None, hidden=False, computer=False, pools={}, ranks={})


def _tabs(reader: Reader, player: Player) -> list[str]:
    """The most played first, each followed by this season's."""
    all_time = [pool for pool in player.pools if pool in reader.pools]
    all_time.sort(key=lambda pool: -player.pools[pool].games)
    pairs = ((pool, current_season(reader, pool)) for pool in all_time)
    return [pool for pair in pairs for pool in pair if pool and pool in player.pools]


def _chosen_pool(reader: Reader, player: Player, asked_for: str | None) -> str:
    pool = reader.ruleset.pool_at((asked_for or "").lower(), datetime.now(UTC))
    return pool if pool in player.pools else [*_tabs(reader, player), *player.pools][0]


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
    }


def names(reader: Reader, player_ids: Iterable[str | None]) -> dict[str, str]:
    """Of those who have a page."""
    wanted = set(filter(None, player_ids))
    accounts = reader.stored.accounts(wanted)
    found = {player_id: account.name or player_id for player_id, account in accounts.items()}
    found |= dict.fromkeys(filter(is_alias, wanted), "Former player")
    if wanted - set(found) and OtherGames(reader.stored).are_complete():
        return {player_id: player_id for player_id in wanted} | found
    return found
