"""What a `game.ended` does."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from rating_worker.errors import Rejected
from rating_worker.ledger.corrections import annul
from rating_worker.ledger.holders import as_merged, holders
from rating_worker.ledger.judging import first_standing, guest_standing, judge, rate_learning
from rating_worker.ledger.names import take_names
from rating_worker.ledger.outcome import Outcome, Step
from rating_worker.ledger.recent import note_rated
from rating_worker.ledger.records import Move, Record, Verdict, move_between
from rating_worker.ledger.stakes import set_aside
from rating_worker.ledger.times import game_time
from rating_worker.ledger.view import GameView, stakes_of
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import as_seen_by
from rating_worker.rules.contest import Learned
from rating_worker.rules.match import Match, seated_as
from rating_worker.rules.models.base import Model
from rating_worker.rules.seats import differences
from rating_worker.rules.standing import Standing


def end_game(
    state: WorkingState,
    match: Match,
    log_id: str,
    bar: str | None = None,
    superseded_as: str | None = None,
    later_rules: int | None = None,
) -> Outcome:
    """Judges, rates and records a new game. Only a recompute passes the optional arguments.

    `bar` is as for `judge`. `superseded_as` is "annulled" or "corrected" if that happens to the
    game later. `later_rules` is the number of a ruleset to use in place of the current one.
    """
    if state.totals.merges:
        match = as_merged(state, match)
    waiting = None
    if number := state.games.get(match.game_id):
        if game := state.journal.known_game(number):
            _refuse_conflict(state, game, match)
            return Outcome("duplicate", repeats=number)
        waiting = state.journal[number]
    at = match.ended_at or state.entry_time(match.sent_in or log_id)
    time = at if at <= state.surely_past else game_time(at, match.sent_in or log_id)
    rules = state.ruleset if later_rules is None else state.rulesets[later_rules]
    if rules.games or rules.rate_around_computers:
        rules, match = as_seen_by(rules, match)
    verdict, pools = judge(state, match, time, rules, bar)
    record = Record("game", log_id, at, {}, verdict)
    if match.sent_in:
        record.sent_in, record.rules = match.sent_in, later_rules
    steps, learned = _rate(state, rules.model, match, verdict, pools, time, log_id)
    if pools and (waiting or superseded_as):
        set_aside(state, record, stakes_of(verdict), "annulled" if waiting else superseded_as)
        steps = []
    elif pools:
        if learned:
            state.totals.learned.update(learned)
        if state.totals.keeps_recent:
            note_rated(state, verdict, time)
    members = match.accounts if steps else verdict.in_history
    number = state.write(record, steps, members, at if pools and not waiting else None)
    if match.names or not steps:
        is_void = superseded_as or (waiting and pools)
        take_names(state, replace(match, names=()) if is_void else match, verdict, number)
    if waiting and pools:
        moved = Record("annulment", log_id, waiting.at, {}, note=waiting.note)
        moved.sent_in, moved.actor = waiting.log_id, waiting.actor
        annul(state, state.journal.game(number), moved)
    return Outcome(verdict.game_class, record, steps, time)


def _rate(
    state: WorkingState,
    model: Model,
    match: Match,
    verdict: Verdict,
    pools: Sequence[str],
    time: datetime,
    log_id: str,
) -> tuple[list[Step], dict[str, Learned]]:
    """A step for each pool and seat, and what the pools would learn.

    Fills in the verdict's moves, and changes no state.
    """
    steps, accounts, player_ids = [], state.changes.accounts, match.accounts
    learned: dict[str, Learned] = {}
    for pool in pools:
        before: list[Standing] = []
        for player_id in player_ids:
            if player_id is None:
                before.append(guest_standing(model, match, len(before), pool, time))
            else:
                account = accounts[player_id]
                before.append(
                    account.standings.get(pool)
                    or first_standing(model, account.standings, account.vacant, pool, time)
                )
        if model.learns:
            after = rate_learning(
                state.totals.learned, model, before, verdict, pool, time, log_id, learned
            )
        else:
            after = model.rate(before, verdict.contest, time, log_id)
        moves: list[Move] = []
        for new in after:
            old = before[seat := len(moves)]
            moves.append(move_between(old, new))
            steps.append(Step(player_ids[seat], pool, seat, old, new))
        verdict.moves[pool] = tuple(moves)
    return steps, learned


def _refuse_conflict(state: WorkingState, game: GameView, match: Match) -> None:
    first = game.first.verdict
    if found := differences(
        replace(first, accounts=holders(state, first.accounts)), seated_as(first.contest, match)
    ):
        raise Rejected(
            f"game_id: conflict; this game first came with {' and '.join(found)}, and that "
            "stands; send game.corrected to change it, or a new game_id for another game"
        )
