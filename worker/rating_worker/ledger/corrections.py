"""What annulling or correcting a game does."""

from msgspec.structs import replace

from rating_schemas import GameAnnulled
from rating_worker.errors import Rejected
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.games import judge, rate, seated, take_names
from rating_worker.ledger.outcome import Outcome, Step, adjustments_of
from rating_worker.ledger.records import Record
from rating_worker.ledger.times import time_of
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import Played
from rating_worker.rules.seats import seat_labels

# An account and a pool.
_Held = tuple[str | None, str]


def annul_game(state: WorkingState, event: GameAnnulled, log_id: str) -> Outcome:
    number = _known_game(state, event.game_id)
    versions = list(state.journal.versions(number))
    annulments = sum(version.kind == "annulment" for version in versions)
    # Without an event id, this cannot be told from a resend of the annulment before.
    if versions[0].kind == "annulment" or (annulments and event.event_id is None):
        return Outcome("duplicate")
    verdict = versions[0].verdict
    assert verdict
    if verdict.game_class != "rated":
        raise Rejected(
            f"game_id: this game's class is {verdict.game_class}, so it moved no rating; "
            "send game.corrected to change it"
        )
    steps = [_peaked(step) for step, _ in _take_back(state, number, log_id).values()]
    for step in steps if annulments else ():
        step.label = f"{step.label}-{annulments + 1}"
    at, adjustments = id_time(log_id), adjustments_of(steps)
    record = Record("annulment", log_id, at, {}, verdict, adjustments, number, event.reason)
    state.write(record, steps, verdict.accounts)
    return Outcome("correction", record, steps)


def correct_game(state: WorkingState, match: Match, log_id: str) -> Outcome:
    number = _known_game(state, match.game_id)
    at = match.ended_at or id_time(log_id)
    verdict, pools = judge(state, match)
    record = Record("correction", log_id, at, {}, verdict, (), number, match.reason)
    time = time_of([record, *state.journal.versions(number)])
    former = state.journal[number]
    assert former.verdict
    taken_back = _take_back(state, number, log_id)
    rated: list[Step] = []
    for pool in pools:
        before = seated(state, match, pool)
        again = [taken_back.pop((player_id, pool), None) for player_id in verdict.accounts]
        for seat, earlier in enumerate(again):
            if earlier:
                before[seat] = state.model.redo_from(earlier[0].new, earlier[1])
        steps = rate(state, verdict, pool, before, time, log_id)
        # A standing that is first taken back and then rated again changes once, by the difference.
        for step, earlier, finish in zip(steps, again, verdict.contest.finishes, strict=True):
            if earlier:
                undoing, played = earlier
                step.old = undoing.old
                step.new = state.model.redo(undoing.old, undoing.new, played, step.new, finish)
        rated += steps

    unmatched = [_peaked(step) for step, played in taken_back.values() if not played.annulled]
    for step in unmatched:
        step.label = f"former-{step.label}"
        has_seat = step.account in verdict.accounts
        step.seat = verdict.accounts.index(step.account) if has_seat else None
    steps = unmatched + rated
    record.adjustments = adjustments_of(steps)
    state.write(record, steps, [*former.verdict.in_history, *verdict.in_history])
    if pools:
        # Correcting an old game must not make room for a new one inside the interval.
        for account in map(state.account, filter(None, verdict.accounts)):
            account.last_rated_at = max(at, account.last_rated_at or at)
        take_names(state, match)
    return Outcome("correction", record, steps)


def _peaked(step: Step) -> Step:
    """A refund can lift a rating past its peak."""
    step.new = replace(step.new, peak=max(step.new.peak, step.new.rating))
    return step


def _known_game(state: WorkingState, game_id: str) -> int:
    if number := state.games.get(game_id):
        return number
    raise Rejected("game_id: no such game; check the id, or send the game as game.ended first")


def _take_back(state: WorkingState, number: int, log_id: str) -> dict[_Held, tuple[Step, Played]]:
    """What undoing the game whose latest record this is would do. Changes nothing."""
    model, undone = state.model, {}
    if annulled := state.journal[number].kind == "annulment":
        number = state.journal[number].replaces
    record, time = state.journal[number], time_of(state.journal.versions(number))
    verdict = record.verdict
    assert verdict
    contest, labels = verdict.contest, seat_labels(verdict.contest)
    for pool, moves in verdict.moves.items():
        before = [move.before for move in moves]
        after = state.ruleset_at(number).model.rate(before, contest, time, record.log_id)
        for seat, player_id in enumerate(verdict.accounts):
            if player_id is not None:
                finish = contest.finishes[seat]
                played = Played(before[seat], after[seat], moves[seat].delta, finish, annulled)
                new = old = state.account(player_id).standings[pool]
                if not annulled:
                    new = model.judged(replace(model.undo(old, played), log_id=log_id))
                held: _Held = player_id, pool
                undone[held] = Step(player_id, pool, seat, old, new, labels[seat]), played
    return undone
