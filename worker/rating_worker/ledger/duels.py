"""A short cut for most games: a new, rated one between two accounts.

It does what `end_game` does, without the loops over seats and the checks that cannot apply. A
property test holds the two ways to the same results.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from rating_worker.errors import Rejected
from rating_worker.ledger.entries import Entry, Parsed, id_time
from rating_worker.ledger.games import take_names
from rating_worker.ledger.outcome import Outcome, Step
from rating_worker.ledger.records import Record, Verdict, move_between
from rating_worker.ledger.times import game_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import classify
from rating_worker.rules.match import Match
from rating_worker.rules.standing import Standing

# A record and its verdict, as yet without moves; each player's id and standings; pools; the time.
_Unrated = tuple[
    Record, Verdict, str, dict[str, Standing], str, dict[str, Standing], list[str], datetime
]


def between_duels(
    state: WorkingState, batch: Iterable[tuple[Entry, Parsed]]
) -> Iterator[tuple[Entry, Parsed]]:
    """Applies each such game itself, and yields every other entry in its turn.

    A run of them is recorded first and then rated, which measures faster than one loop for both.
    """
    unrated: list[_Unrated] = []
    for other in _record(state, batch, unrated):
        if unrated:
            _rate(state, unrated)
        yield other
    _rate(state, unrated)


def _record(
    state: WorkingState, batch: Iterable[tuple[Entry, Parsed]], unrated: list[_Unrated]
) -> Iterator[tuple[Entry, Parsed]]:
    """Here the standings still lack the games in `unrated`, so nothing may go by a rating.

    A standing that is still missing can only send a game the long way.
    """
    changes, journal, known = state.changes, state.journal, state.games
    accounts, usual_pools = changes.accounts, state.usual_pools
    amended = state.hindsight.amendments if state.hindsight else {}
    for entry, match in batch:
        if (
            type(match) is not Match
            or len(seats := match.accounts) != 2
            or state.keeps_recent
            or match.event_id is not None
            or (game_id := match.game_id) in known
            or game_id in amended
        ):
            yield entry, match
            continue
        first_id, second_id = seats
        ruleset, model, log_id = state.ruleset, state.model, entry[0]
        at = match.ended_at or id_time(log_id)
        time = at if at <= state.surely_past else game_time(at, log_id)
        season = ruleset.seasons.at(time) if ruleset.seasons else None
        pools = usual_pools.get((match.game, match.clock_seconds, match.increment_seconds, season))
        if first_id is None or second_id is None or pools is None:
            yield entry, match
            continue
        first, second = accounts[first_id], accounts[second_id]
        firsts, seconds = first.standings, second.standings
        try:
            game_class, reason = classify(
                ruleset, match, (first.last_rated_at, second.last_rated_at)
            )
            contest = model.contest_in(match) if match.tally or match.neutral else match.contest
        except Rejected:
            yield entry, match
            continue
        is_marked = first.banned or second.banned or first.merged_into or second.merged_into
        # A first standing in a season is carried over from another pool.
        carries_over = season and any(it not in firsts or it not in seconds for it in pools)
        if game_class != "rated" or is_marked or carries_over:
            yield entry, match
            continue

        verdict = Verdict(
            game_id,
            seats,
            contest,
            match.rated,
            match.termination,
            match.half_moves,
            game_class,
            reason,
            {},
        )
        previous = {first_id: first.latest_record, second_id: second.latest_record}
        record = Record("game", log_id, at, previous, verdict)
        journal.append(record)
        first.last_rated_at = second.last_rated_at = at
        first.latest_record = second.latest_record = number = journal.length
        changes.games[game_id] = known[game_id] = number
        if match.names:
            take_names(state, match)
        unrated.append((record, verdict, first_id, firsts, second_id, seconds, pools, time))


def _rate(state: WorkingState, unrated: list[_Unrated]) -> None:
    """In the log's order. It empties the list."""
    ruleset, rate_two = state.ruleset, state.model.rate_two
    moved_in, outcomes = state.changes.pools, state.changes.outcomes
    for record, verdict, first_id, firsts, second_id, seconds, pools, time in unrated:
        contest, moves, log_id = verdict.contest, verdict.moves, record.log_id
        steps: list[Step] = []
        for pool in pools:
            first_old = firsts.get(pool) or _first_standing(state, first_id)
            second_old = seconds.get(pool) or _first_standing(state, second_id)
            first_new, second_new = rate_two(first_old, second_old, contest, time, log_id)
            firsts[pool], seconds[pool] = first_new, second_new
            moves[pool] = move_between(first_old, first_new), move_between(second_old, second_new)
            moved_in[pool] += first_id, second_id
            if state.needs_outcomes:
                steps.append(Step(first_id, pool, 0, first_old, first_new))
                steps.append(Step(second_id, pool, 1, second_old, second_new))
        if steps:
            outcomes.append(Outcome("rated", record, steps, None, 0, (), ruleset))
    state.totals.counts["rated"] += len(unrated)
    unrated.clear()


def _first_standing(state: WorkingState, player_id: str) -> Standing:
    state.changes.former_names.setdefault(player_id, state.changes.accounts[player_id].name)
    return state.newcomer
