"""What a `game.ended` does."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import zip_longest

from msgspec.structs import replace

from rating_worker.errors import Rejected
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.merges import as_merged, holders
from rating_worker.ledger.outcome import Outcome, Step
from rating_worker.ledger.recent import note_game, pair_of, times_met
from rating_worker.ledger.records import Record, Verdict, move_between
from rating_worker.ledger.times import game_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import classify
from rating_worker.rules.match import Match
from rating_worker.rules.seasons import all_time_pool
from rating_worker.rules.seats import differences
from rating_worker.rules.standing import Standing


def end_game(state: WorkingState, match: Match, log_id: str) -> Outcome:
    if state.totals.merges:
        match = as_merged(state, match)
    if number := state.games.get(match.game_id):
        *_, first = state.journal.versions(number)
        assert first.verdict
        accounts_now = holders(state, first.verdict.accounts)
        _refuse_conflict(replace(first.verdict, accounts=accounts_now), match)
        return Outcome("duplicate", repeats=number)
    at = match.ended_at or id_time(log_id)
    time = at if at <= state.surely_past else game_time(at, log_id)
    verdict, pools = judge(state, match, time)
    record = Record("game", log_id, at, {}, verdict)
    if not pools:
        _write(state, record, verdict, [], time)
        introduce(state, match, record)
        return Outcome(verdict.game_class, record)
    steps = []
    for pool in pools:
        steps += rate(state, verdict, pool, seated(state, match, pool, time), time, log_id)
    _write(state, record, verdict, steps, time)
    for player_id in verdict.accounts:
        if player_id is not None:
            state.changes.accounts[player_id].last_rated_at = at
    if match.names:
        take_names(state, match)
    return Outcome("rated", record, steps)


def _write(
    state: WorkingState, record: Record, verdict: Verdict, steps: list[Step], time: datetime
) -> None:
    if not state.keeps_recent:
        state.write(record, steps, verdict.in_history)
        return
    members = list(filter(None, verdict.in_history))
    noted = [note_game(each, state.account(each), verdict, time) for each in members]
    number = state.write(record, steps, members)
    for known in noted:
        known.through = number


def judge(
    state: WorkingState, match: Match, time: datetime, cleared: tuple[str | None, ...] = ()
) -> tuple[Verdict, Sequence[str]]:
    """The verdict, as yet without moves, and the pools to rate it in.

    `cleared` are the players of a version of this game that stands as rated.
    """
    ruleset = state.ruleset
    last_rated: Sequence[datetime | None] = ()
    # A correction is not held to the interval.
    if ruleset.seconds_between_rated_games and match.event_id is None:
        last_rated = [state.account(player).last_rated_at for player in match.accounts if player]
    game_class, reason = classify(ruleset, match, last_rated)
    pools: Sequence[str] = ()
    contest = match.contest
    if game_class == "rated":
        may_be_barred = state.totals.bans or ruleset.games_per_pair_per_day
        if may_be_barred and (bar := _bar(state, match, time, cleared)):
            game_class, reason = "casual", bar
        else:
            if match.tally or match.neutral:
                contest = state.model.contest_in(match)
            pools = state.pools_of(match, time)
    if len(match.accounts) > state.totals.largest_game:
        state.totals.largest_game = len(match.accounts)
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
    )
    return verdict, pools


def _bar(
    state: WorkingState, match: Match, time: datetime, cleared: tuple[str | None, ...]
) -> str | None:
    """Why these players may not have this game rated, if so."""
    for player_id in match.accounts:
        if player_id and player_id not in cleared and state.account(player_id).banned:
            return "banned"
    limit = state.ruleset.games_per_pair_per_day
    if limit and (pair := pair_of(match.accounts)) and pair != pair_of(cleared):
        lower, higher = pair
        if times_met(state.journal, lower, state.account(lower), higher, time.toordinal()) >= limit:
            return "pair_limit"
    return None


def seated(
    state: WorkingState,
    match: Match,
    pool: str,
    time: datetime,
    undone: Mapping[tuple[str | None, str], Standing] | None = None,
) -> list[Standing]:
    """The standing that each seat brings. `undone` overrides some, by account and pool."""
    accounts = state.changes.accounts
    standings: list[Standing] = []
    for player_id in match.accounts:
        if player_id is None:
            held = {all_time_pool(pool): state.model.start(*match.brought[len(standings)])}
        else:
            held = accounts[player_id].standings
            if undone:
                held = held | {name: s for (who, name), s in undone.items() if who == player_id}
        standings.append(held.get(pool) or state.model.standing_in(held, pool, time))
    return standings


def rate(
    state: WorkingState,
    verdict: Verdict,
    pool: str,
    before: list[Standing],
    time: datetime,
    log_id: str,
) -> list[Step]:
    """A step for each seat. It fills in the verdict's moves, and changes nothing else."""
    steps, moves, accounts = [], [], verdict.accounts
    if len(before) == 2:
        after = state.model.rate_two(before[0], before[1], verdict.contest, time, log_id)
    else:
        after = state.model.rate(before, verdict.contest, time, log_id)
    for seat, new in enumerate(after):
        old = before[seat]
        moves.append(move_between(old, new))
        steps.append(Step(accounts[seat], pool, seat, old, new))
    verdict.moves[pool] = tuple(moves)
    return steps


def take_names(state: WorkingState, match: Match) -> None:
    for player_id, name in zip(match.accounts, match.names, strict=False):
        state.rename(player_id, name)


def introduce(state: WorkingState, match: Match, record: Record) -> None:
    """Until a player has a rating, other games name them and make them known to a search."""
    for player_id, name in zip_longest(match.accounts, match.names):
        if player_id in record.previous and not (account := state.account(player_id)).standings:
            state.changes.former_names.setdefault(player_id, account.name)
            state.rename(player_id, name)


def _refuse_conflict(first: Verdict, match: Match) -> None:
    if found := differences(first, match):
        raise Rejected(
            f"game_id: conflict; this game first came with {' and '.join(found)}, and that "
            "stands; send game.corrected to change it, or a new game_id for another game"
        )
