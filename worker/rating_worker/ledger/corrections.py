"""What annulling or correcting a game does."""

from typing import NamedTuple

from msgspec.structs import replace

from rating_schemas import GameAnnulled
from rating_worker.errors import Rejected
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.games import judge, rate, seated, take_names
from rating_worker.ledger.merges import as_merged, holders, was_dropped
from rating_worker.ledger.outcome import Outcome, Step, adjustments_of
from rating_worker.ledger.records import Record, Verdict
from rating_worker.ledger.times import time_of
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import Played, recounted
from rating_worker.rules.seats import seat_labels

# An account and a pool.
_Held = tuple[str | None, str]


class _Undoing(NamedTuple):
    step: Step
    played: Played
    # A merge dropped the rating that held the game's points, and kept the counts.
    counts_only: bool


def annul_game(state: WorkingState, event: GameAnnulled, log_id: str) -> Outcome:
    number = _known_game(state, event.game_id)
    versions = list(state.journal.versions(number))
    annulments = sum(version.kind == "annulment" for version in versions)
    # Without an event id, this cannot be told from a resend of the annulment before.
    if versions[0].kind == "annulment" or (annulments and event.event_id is None):
        return Outcome("duplicate")
    verdict = versions[0].verdict
    assert verdict
    # With hindsight, a game has this reason from the start.
    if verdict.game_class != "rated" and verdict.reason != "annulled":
        raise Rejected(
            f"game_id: this game's class is {verdict.game_class}, so it moved no rating; "
            "send game.corrected to change it"
        )
    steps = [_peaked(each.step) for each in _take_back(state, number, log_id).values()]
    for step in steps if annulments else ():
        step.label = f"{step.label}-{annulments + 1}"
    at, adjustments = id_time(log_id), adjustments_of(steps)
    record = Record("annulment", log_id, at, {}, verdict, adjustments, number, event.reason)
    state.write(record, steps, holders(state, verdict.accounts))
    return Outcome("correction", record, steps)


def correct_game(state: WorkingState, match: Match, log_id: str) -> Outcome:
    number, match = _known_game(state, match.game_id), as_merged(state, match)
    versions = list(state.journal.versions(number))
    at = match.ended_at or id_time(log_id)
    record = Record("correction", log_id, at, {}, None, (), number, match.reason)
    time, former = time_of([record, *versions]), versions[0]
    assert former.verdict
    # What stands as rated is not judged again by bans and limits that came later.
    stands = former.kind != "annulment" and former.verdict.moves
    same_day = time.date() == time_of(versions).date()
    cleared = holders(state, former.verdict.accounts) if stands and same_day else ()
    verdict, pools = judge(state, match, time, cleared)
    taken_back = _take_back(state, number, log_id)
    undone = {held: each.step.new for held, each in taken_back.items()}
    rated: list[Step] = []
    for pool in pools:
        before = seated(state, match, pool, time, undone)
        again = [taken_back.pop((player_id, pool), None) for player_id in verdict.accounts]
        for seat, earlier in enumerate(again):
            if earlier and earlier.counts_only:
                before[seat] = earlier.played.before
            elif earlier:
                before[seat] = state.model.redo_from(earlier.step.new, earlier.played)
        steps = rate(state, verdict, pool, before, time, log_id)
        # A standing that is first taken back and then rated again changes once, by the difference.
        for step, earlier, finish in zip(steps, again, verdict.contest.finishes, strict=True):
            if earlier:
                undoing, played, counts_only = earlier
                step.old = undoing.old
                step.new = (
                    state.model.judged(recounted(undoing.new, finish, 1))
                    if counts_only
                    else state.model.redo(undoing.old, undoing.new, played, step.new, finish)
                )
        rated += steps

    unmatched = [_peaked(each.step) for each in taken_back.values() if not each.played.annulled]
    for step in unmatched:
        step.label = f"former-{step.label}"
        has_seat = step.account in verdict.accounts
        step.seat = verdict.accounts.index(step.account) if has_seat else None
    steps = unmatched + rated
    record.verdict, record.adjustments = verdict, adjustments_of(steps)
    state.write(record, steps, [*holders(state, former.verdict.in_history), *verdict.in_history])
    if pools:
        # Correcting an old game must not make room for a new one inside the interval.
        for account in map(state.account, filter(None, verdict.accounts)):
            account.last_rated_at = max(at, account.last_rated_at or at)
        take_names(state, match)
    return Outcome("correction", record, steps, also=_surprises(former, verdict))


def _surprises(former: Record, now: Verdict) -> list[str]:
    """A field that was left out of a correction can move its game without anybody meaning to."""
    then, found = former.verdict, []
    assert then
    if former.kind == "annulment":
        found.append("The game is no longer annulled.")
    if then.game_class != now.game_class:
        found.append(
            f"The class changes from {then.game_class} to {now.game_class} ({now.reason})."
        )
    elif then.moves.keys() != now.moves.keys():
        found.append(f"The pool changes from {', '.join(then.moves)} to {', '.join(now.moves)}.")
    return found


def _peaked(step: Step) -> Step:
    """A refund can lift a rating past its peak."""
    step.new = replace(step.new, peak=max(step.new.peak, step.new.rating))
    return step


def _known_game(state: WorkingState, game_id: str) -> int:
    if number := state.games.get(game_id):
        return number
    raise Rejected("game_id: no such game; check the id, or send the game as game.ended first")


def _take_back(state: WorkingState, number: int, log_id: str) -> dict[_Held, _Undoing]:
    """What undoing the game whose latest record this is would do. Changes nothing."""
    model, undone = state.model, dict[_Held, _Undoing]()
    versions = list(state.journal.versions(number))
    numbers = [number, *(version.replaces for version in versions[:-1])]
    annulled = versions[0].kind == "annulment"
    record, time = versions[annulled], time_of(versions)
    verdict, first = record.verdict, versions[-1].verdict
    assert verdict and first
    contest, labels = verdict.contest, seat_labels(verdict.contest)
    for pool, moves in verdict.moves.items():
        before = [move.before for move in moves]
        after = state.ruleset_at(numbers[annulled]).model.rate(before, contest, time, record.log_id)
        for seat, sent_as in enumerate(verdict.accounts):
            if sent_as is None:
                continue
            player_id, finish = state.holder(sent_as), contest.finishes[seat]
            played = Played(before[seat], after[seat], moves[seat].delta, finish, annulled)
            counts_only = was_dropped(state, first, numbers[-1], sent_as, pool)
            old = state.account(player_id).standings[pool]
            # Two of its seats may since have become one account.
            twin = undone.get((player_id, pool))
            new = twin.step.new if twin else old
            if not annulled:
                new = recounted(new, finish, -1) if counts_only else model.undo(new, played)
                new = model.judged(replace(new, log_id=log_id))
            step = Step(player_id, pool, seat, old, new, labels[seat])
            if twin and counts_only:
                played, counts_only = twin.played, twin.counts_only
            undone[player_id, pool] = _Undoing(step, played, counts_only)
    return undone
