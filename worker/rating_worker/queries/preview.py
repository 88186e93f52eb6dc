"""What a game would move, before it is played."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import filterfalse

from rating_schemas.sides import MAX_PLAYERS, MAX_SIDES
from rating_worker.errors import SettingError
from rating_worker.ledger.judging import first_standing
from rating_worker.ledger.state import Account
from rating_worker.ledger.working import WorkingState
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Preview, Stakes
from rating_worker.rules.contest import Contest, Learned, endings, endings_of_each
from rating_worker.rules.models.base import expected_scores
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import all_time_pool, season_of
from rating_worker.rules.standing import Standing


class Lineup:
    """The players of a game. Two plain ids are white and black, and anything else is `sides`."""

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
    return preview_of(state, accounts, lineup, reader.pool(pool) if pool else None)


def preview_of(
    state: WorkingState, accounts: Mapping[str, Account], lineup: Lineup, pool: str | None
) -> Preview:
    """Previews the game in `pool`, or with None, in several pools and their current seasons.

    Those are the pools that the ruleset names or that one of the players has played in.
    """
    ruleset, learned = state.ruleset, state.totals.learned
    seated = [accounts.get(player_id) or Account() for player_id in lineup.player_ids]
    played = [name for account in seated for name in account.standings if account.has_rating(name)]
    all_time = filterfalse(season_of, played)
    possible = dict.fromkeys(filter(ruleset.can_have, [*ruleset.named_pools, *all_time]))
    seasons = (ruleset.pool_at(f"{name}@current", datetime.now(UTC)) for name in possible)
    pools = [pool] if pool else [*possible, *filter(ruleset.can_have, seasons)]
    return Preview(
        pools={
            name: _stakes(ruleset.for_pool(name), seated, lineup, name, learned) for name in pools
        }
    )


def _stakes(
    rules: Ruleset, seated: list[Account], lineup: Lineup, pool: str, learned: Mapping[str, Learned]
) -> list[Stakes]:
    model, now = rules.model, datetime.now(UTC)
    before = [
        each.standings.get(pool) or first_standing(model, each.standings, each.vacant, pool, now)
        for each in seated
    ]
    known = learned.get(all_time_pool(pool))
    whole = endings(lineup.sizes, 0, lineup.has_first_seat)[1].knowing(known)
    stakes = [
        Stakes(
            player_id=lineup.player_ids[seat],
            rating=before[seat].rating,
            win=0,
            draw=0,
            loss=0,
            walkout=0,
            side=side + 1,
            expected_score=chance,
        )
        for side, chance in enumerate(expected_scores(model.predict(before, whole, now)))
        for seat in whole.sides[side]
    ]
    sides = _rated_sides(rules, seated, whole)
    seats = [seat for side in sides for seat in side]
    rated = [before[seat] for seat in seats]

    @cache
    def after(ending: Contest) -> dict[int, Standing]:
        return dict(zip(seats, model.rate(rated, ending.knowing(known), now, ""), strict=True))

    possible = endings_of_each(tuple(map(len, sides)), lineup.has_first_seat) if sides else []
    for side, its_endings in zip(sides, possible, strict=True):
        for seat in side:
            deltas = (after(ending)[seat].rating - before[seat].rating for ending in its_endings)
            moved = dict(zip(("win", "draw", "loss", "walkout"), deltas, strict=True))
            stakes[seat] = stakes[seat].model_copy(update=moved)
    return stakes


def _rated_sides(rules: Ruleset, seated: list[Account], contest: Contest) -> list[range]:
    """Returns the sides that would be rated, or an empty list if the game would not count."""
    sides = list(contest.sides)
    if rules.rate_around_computers:
        sides = [side for side in sides if not all(seated[seat].computer for seat in side)]
    is_barred = any(seated[seat].computer or seated[seat].banned for side in sides for seat in side)
    is_uneven = rules.uneven_sides == "casual" and len(set(map(len, sides))) > 1
    return [] if is_barred or is_uneven or len(sides) < 2 else sides
