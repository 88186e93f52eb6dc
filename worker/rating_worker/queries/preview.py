"""What a game would move, before it is played."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache

from rating_schemas.sides import MAX_PLAYERS, MAX_SIDES
from rating_worker.errors import SettingError
from rating_worker.ledger.judging import first_standing
from rating_worker.ledger.state import Account
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Preview, Stakes
from rating_worker.rules.contest import Contest, endings_of_each
from rating_worker.rules.models.base import mean
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing


class Lineup:
    """Two bare ids are a game's first and second seat. Anything else stands for `sides`."""

    def __init__(self, given: Sequence[str | Sequence[str]]) -> None:
        sides = [[side] if isinstance(side, str) else list(side) for side in given]
        self.has_first_seat = len(given) == 2 and all(isinstance(side, str) for side in given)
        self.sizes = tuple(map(len, sides))
        self.player_ids = [player_id for side in sides for player_id in side]
        if not 2 <= len(sides) <= MAX_SIDES or not all(sides) or sum(self.sizes) > MAX_PLAYERS:
            raise SettingError(
                f"Give 2 to {MAX_SIDES} sides of one player or more, "
                f"and at most {MAX_PLAYERS} players."
            )
        if len(set(self.player_ids)) < len(self.player_ids):
            raise SettingError(
                "A player cannot play themselves. Give any two seats two different ids."
            )


def preview(reader: Reader, lineup: Lineup, pool: str | None) -> Preview:
    state = reader.state()
    holders = {player_id: state.holder(player_id) for player_id in lineup.player_ids}
    if len(set(holders.values())) < len(holders):
        raise SettingError("Two of these ids were merged into one account. Give different players.")
    found = reader.stored.accounts(list(holders.values()))
    accounts = {id_: found[holder] for id_, holder in holders.items() if holder in found}
    return preview_of(reader.ruleset, accounts, lineup, reader.pool(pool) if pool else None)


def preview_of(
    ruleset: Ruleset, accounts: Mapping[str, Account], lineup: Lineup, pool: str | None
) -> Preview:
    """Without a pool: in each that the ruleset names, or that one of the players has played in,
    and in its current season.
    """
    seated = [accounts.get(player_id) or Account() for player_id in lineup.player_ids]
    played = [name for account in seated for name in account.standings if account.has_rating(name)]
    possible = dict.fromkeys(filter(ruleset.pools.can_have, [*ruleset.pools.named, *played]))
    seasons = (ruleset.pool_at(f"{name}@current", datetime.now(UTC)) for name in possible)
    pools = [pool] if pool else [*possible, *filter(ruleset.can_have, seasons)]
    return Preview(pools={name: _stakes(ruleset, seated, lineup, name) for name in pools})


def _stakes(ruleset: Ruleset, seated: list[Account], lineup: Lineup, pool: str) -> list[Stakes]:
    model, now, stakes = ruleset.model, datetime.now(UTC), []
    before = [
        each.standings.get(pool) or first_standing(model, each.standings, each.vacant, pool, now)
        for each in seated
    ]
    would_count = not any(account.computer or account.banned for account in seated)
    endings = endings_of_each(lineup.sizes, lineup.has_first_seat)
    unplayed = endings[0][1]

    @cache
    def after(ending: Contest) -> list[Standing]:
        return model.rate(before, ending, now, "") if would_count else before

    for side, chances in enumerate(model.predict(before, unplayed, now)):
        afters = list(map(after, endings[side]))
        for seat in unplayed.sides[side]:
            win, draw, loss, walkout = (each[seat].rating - before[seat].rating for each in afters)
            stakes.append(
                Stakes(
                    player_id=lineup.player_ids[seat],
                    rating=before[seat].rating,
                    win=win,
                    draw=draw,
                    loss=loss,
                    walkout=walkout,
                    side=side + 1,
                    expected_score=mean(chances[:side] + chances[side + 1 :]),
                )
            )
    return stakes
