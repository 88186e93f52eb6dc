"""What a `game.ended` does."""

from collections.abc import Sequence
from datetime import datetime
from itertools import zip_longest

from rating_worker.errors import Rejected
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.outcome import Outcome, Step
from rating_worker.ledger.records import Move, Record, Verdict
from rating_worker.ledger.times import game_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import classify
from rating_worker.rules.match import Match
from rating_worker.rules.seats import differences
from rating_worker.rules.standing import Standing


def end_game(state: WorkingState, match: Match, log_id: str) -> Outcome:
    if number := state.games.get(match.game_id):
        *_, first = state.journal.versions(number)
        assert first.verdict
        _refuse_conflict(first.verdict, match)
        return Outcome("duplicate", repeats=number)
    at = match.ended_at or id_time(log_id)
    verdict, pools = judge(state, match)
    record = Record("game", log_id, at, {}, verdict)
    if not pools:
        state.write(record, (), verdict.in_history)
        _introduce(state, match, record)
        return Outcome(verdict.game_class, record)
    time = at if at <= state.surely_past else game_time(at, log_id)
    steps: list[Step] = []
    for pool in pools:
        steps += rate(state, verdict, pool, seated(state, match, pool), time, log_id)
    state.write(record, steps, verdict.accounts)
    accounts = state.changes.accounts
    for player_id in verdict.accounts:
        if player_id is not None:
            accounts[player_id].last_rated_at = at
    if match.names:
        take_names(state, match)
    return Outcome("rated", record, steps)


def judge(state: WorkingState, match: Match) -> tuple[Verdict, Sequence[str]]:
    """The verdict, as yet without moves, and the pools to rate it in."""
    ruleset = state.ruleset
    last_rated: Sequence[datetime | None] = ()
    # A correction is not held to the interval.
    if ruleset.seconds_between_rated_games and match.event_id is None:
        last_rated = [state.account(player).last_rated_at for player in match.accounts if player]
    game_class, reason = classify(ruleset, match, last_rated)
    pools: Sequence[str] = ()
    contest = match.contest
    if game_class == "rated":
        if match.tally or match.neutral:
            contest = state.model.contest_in(match)
        pools = state.pools_of(match.game, match.clock_seconds or 0, match.increment_seconds)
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


def seated(state: WorkingState, match: Match, pool: str) -> list[Standing]:
    """The standing that each seat brings to the game."""
    accounts = state.changes.accounts
    standings: list[Standing] = []
    for player_id in match.accounts:
        if player_id is None:
            standings.append(state.model.start(*match.brought[len(standings)]))
        else:
            standings.append(accounts[player_id].standings.get(pool) or state.model.start())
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
    steps, accounts = [], verdict.accounts
    moves = verdict.moves[pool] = []
    for seat, new in enumerate(state.model.rate(before, verdict.contest, time, log_id)):
        old = before[seat]
        moves.append(Move(new.rating - old.rating, old))
        steps.append(Step(accounts[seat], pool, seat, old, new))
    return steps


def take_names(state: WorkingState, match: Match) -> None:
    for player_id, name in zip(match.accounts, match.names, strict=False):
        state.rename(player_id, name)


def _introduce(state: WorkingState, match: Match, record: Record) -> None:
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
