"""Decides what a version of a game counts as, and in which pools."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from rating_worker.ledger.recent import is_duel, times_met
from rating_worker.ledger.records import Verdict
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import classify
from rating_worker.rules.contest import Learned
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import Model
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import all_time_pool
from rating_worker.rules.standing import Standing

# A bar is a reason why a game is casual that comes from other entries, not from the game itself.
BARS = ("rate_limited", "banned", "pair_limit")
NO_BAR = ""


def judge(
    state: WorkingState, match: Match, time: datetime, ruleset: Ruleset, bar: str | None = None
) -> tuple[Verdict, Sequence[str]]:
    """The verdict, as yet without moves, and the pools to rate it in.

    `ruleset` and `match` are from `as_seen_by`. `bar` is one of `BARS`, or `NO_BAR`, if that is
    already decided. With None, bans and limits are checked here.
    """
    game_class, reason = classify(ruleset, match)
    pools: Sequence[str] = ()
    contest = match.contest
    if game_class == "rated":
        if bar is None and (
            state.totals.bans
            or ruleset.seconds_between_rated_games
            or ruleset.games_per_pair_per_day
        ):
            bar = _bar(state, match, time, ruleset)
        if bar:
            game_class, reason = "casual", bar
        else:
            if match.tally or match.neutral:
                contest = ruleset.model.contest_in(match)
            pools = state.pools_of(match, time, ruleset)
    verdict = Verdict(
        match.game_id,
        match.accounts,
        contest,
        match.rated,
        match.termination,
        match.half_moves,
        game_class,
        reason,
        {},
        match.game,
        match.table,
        match.tournament,
    )
    return verdict, pools


def _bar(state: WorkingState, match: Match, time: datetime, ruleset: Ruleset) -> str:
    accounts = [state.account(player_id) for player_id in match.accounts if player_id]
    # The minimum interval between rated games does not apply to a correction.
    if (interval := ruleset.seconds_between_rated_games) and match.event_id is None:
        assert match.ended_at
        for account in accounts:
            earlier = account.last_rated(match.table)
            if earlier and abs((match.ended_at - earlier).total_seconds()) < interval:
                return "rate_limited"
    if state.totals.bans and any(account.banned for account in accounts):
        return "banned"
    if (limit := ruleset.games_per_pair_per_day) and is_duel(match.accounts):
        lower, higher = sorted(filter(None, match.accounts))
        if times_met(state, lower, higher, time.toordinal(), match.table) >= limit:
            return "pair_limit"
    return NO_BAR


def guest_standing(model: Model, match: Match, seat: int, pool: str, time: datetime) -> Standing:
    return model.standing_in({all_time_pool(pool): model.start(*match.brought[seat])}, pool, time)


def first_standing(
    model: Model,
    standings: Mapping[str, Standing],
    vacant: Sequence[str],
    pool: str,
    time: datetime,
) -> Standing:
    """The starting standing in a new pool. A season carries nothing over from a vacant pool."""
    if vacant:
        standings = {name: held for name, held in standings.items() if name not in vacant}
    return model.standing_in(standings, pool, time)


def rate_learning(
    known: Mapping[str, Learned],
    model: Model,
    before: Sequence[Standing],
    verdict: Verdict,
    pool: str,
    time: datetime,
    log_id: str,
    learned: dict[str, Learned],
) -> list[Standing]:
    """Rates a game with a model that learns, and returns the new standings.

    Stores the pool's learned values before the game in the verdict, and those after in `learned`.
    """
    all_time = all_time_pool(pool)
    found = known.get(all_time, ())
    verdict.learned = {**(verdict.learned or {}), all_time: found}
    after, now = model.rate_and_learn(before, verdict.contest.knowing(found), time, log_id)
    if all_time == pool:
        learned[pool] = now
    return after
