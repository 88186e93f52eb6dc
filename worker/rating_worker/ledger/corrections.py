"""What annulling, refunding or correcting a game does."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from rating_schemas import GameAnnulled
from rating_worker.errors import Rejected
from rating_worker.ledger.holders import as_merged, holders
from rating_worker.ledger.judging import NO_BAR, judge
from rating_worker.ledger.names import take_names
from rating_worker.ledger.outcome import Outcome, Step
from rating_worker.ledger.recent import note_rated, note_unrated
from rating_worker.ledger.records import Record, RecordKind, Verdict
from rating_worker.ledger.stakes import after_refunds, rate_version, set_aside, settle
from rating_worker.ledger.view import GameView
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.classify import as_seen_by
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import Model

NO_SUCH_GAME = "game_id: no such game; check the id, or send the game as game.ended first"


def annul_game(state: WorkingState, event: GameAnnulled, log_id: str) -> Outcome:
    kind: RecordKind = "refund" if event.refund_of else "annulment"
    record = Record(
        kind, log_id, state.entry_time(log_id), {}, note=event.reason, actor=event.actor
    )
    if (game := state.game(event.game_id)) is None:
        if event.refund_of:
            raise Rejected(NO_SUCH_GAME)
        if event.game_id in state.games:
            return Outcome("duplicate")
        record.awaits = event.game_id
        state.write(record, (), ())
        return Outcome("correction", record, also=["It waits for its game."])
    # Without an event id, a second annulment or refund looks just like a resend of the first.
    is_resend = event.event_id is None and (game.refunds if event.refund_of else game.annulments)
    if game.annulled or is_resend:
        return Outcome("duplicate")
    if not game.verdict.moves:
        raise Rejected(
            f"game_id: this game's class is {game.verdict.game_class}, so it moved no rating; "
            "send game.corrected to change it"
        )
    if event.refund_of:
        record.refund_of = state.ids_of(state.holder(event.refund_of))
        if game.seat_of(record.refund_of) is None:
            raise Rejected("refund_of: this player is not in the game; send one who is")
        if game.is_refunded_of(record.refund_of):
            return Outcome("duplicate")
    return annul(state, game, record)


def annul(state: WorkingState, game: GameView, record: Record) -> Outcome:
    """Applies an annulment or a refund. Fills in the verdict and stakes of `record`."""
    record.verdict, record.replaces = game.verdict, game.stages[-1].number
    record.received = record.at
    if record.kind == "refund":
        stakes = after_refunds(state, game.seated_stakes, [*game.refunds_of, record.refund_of])
    else:
        stakes = [replace(stake, counts=False) for stake in game.seated_stakes]
        if game.stands_as_rated:
            note_unrated(state, game.verdict, game.time)
    earlier, members = game.annulments + game.refunds, holders(state, game.verdict.accounts)
    steps = settle(
        state, game, record, stakes, state.rulesets.of(game.latest).model, game.time, members
    )
    for step in steps if earlier else ():
        step.label = f"{step.label}-{earlier + 1}"
    return Outcome("correction", record, steps)


def correct_game(state: WorkingState, match: Match, log_id: str) -> Outcome:
    if (game := state.game(match.game_id)) is None:
        raise Rejected(NO_SUCH_GAME)
    match, received = as_merged(state, match), state.entry_time(log_id)
    record = Record("correction", log_id, match.ended_at or received, {}, note=match.reason)
    record.received, record.actor = received, match.actor
    record.at = game.time_after(record) if match.ended_at else game.time
    # A rated game keeps the rules that rated it, and bans and limits are not checked again.
    bar = NO_BAR if game.rated_versions else None
    for rules in _rules_that_rated(state, game, match):
        record.rules = rules
        # Those rules may require a field that the site has stopped sending.
        with suppress(Rejected):
            outcome = correct(state, game, match, record, bar)
            break
    else:
        record.rules = state.rulesets.number_at(state.journal.length)
        outcome = correct(state, game, match, record, bar)
    note_interval(state, record)
    return outcome


def _rules_that_rated(state: WorkingState, game: GameView, match: Match) -> Iterator[int]:
    """The numbers of the rulesets that have rated this game.

    If the correction changes the game's name to one with a table, skips rulesets that lack it.
    """
    for version in game.rated_versions:
        number = state.rulesets.number_of(version)
        moves_to_a_table = (
            version.verdict.game not in (None, match.game) and match.game in state.ruleset.tables
        )
        if not moves_to_a_table or match.game in state.rulesets[number].tables:
            yield number


def correct(
    state: WorkingState,
    game: GameView,
    match: Match,
    record: Record,
    bar: str | None,
    superseded_as: str | None = None,
) -> Outcome:
    """Applies a correction under the ruleset `record.rules`. Fills in the verdict and stakes."""
    assert record.rules is not None
    (ruleset, match), time = (
        as_seen_by(state.rulesets[record.rules], match),
        game.time_after(record),
    )
    model, former, first_record = ruleset.model, game.verdict, game.first.number
    verdict, pools = judge(state, match, time, ruleset, bar)
    record.verdict, record.replaces = verdict, game.stages[-1].number
    stakes, learned = rate_version(state, game, match, verdict, pools, model, time)
    if pools and superseded_as:
        set_aside(state, record, stakes, superseded_as)
        stakes = list(record.stakes or ())
    elif record.sent_in:
        # Learn only in a recompute. Otherwise the pool would learn from the same game twice.
        state.totals.learned.update(learned)
    also = _surprises(game, verdict)
    is_news = game.annulled or (former.contest, former.moves) != (verdict.contest, verdict.moves)
    was = game.stands_as_rated and (former.accounts, [*former.moves], former.table, game.time)
    if was != (verdict.accounts, [*verdict.moves], verdict.table, time):
        if was:
            note_unrated(state, former, game.time)
        if verdict.moves:
            note_rated(state, verdict, time)
    members = [*holders(state, former.in_history), *verdict.in_history]
    steps = settle(state, game, record, stakes, model, time, members)
    take_names(state, replace(match, names=()) if superseded_as else match, verdict, first_record)
    if not (steps or also or superseded_as):
        also.append("No rating changes.")
    if is_news:
        steps += _guests_steps(verdict, model, time)
    return Outcome("correction", record, steps, also=also, time=time)


def note_interval(state: WorkingState, correction: Record) -> None:
    """Advances the players' last rated time, from which the minimum interval between games runs.

    It never moves back, or correcting an old game would let a new one be rated too soon.
    """
    verdict = correction.verdict
    assert verdict
    for player_id in filter(None, verdict.accounts if verdict.moves else ()):
        account, at = state.account(player_id), correction.at
        account.note_rated(verdict.table, max(at, account.last_rated(verdict.table) or at))


def _guests_steps(verdict: Verdict, model: Model, time: datetime) -> list[Step]:
    """The guests' steps. The game server holds their ratings, so each step is the full change."""
    steps: list[Step] = []
    for pool, moves in verdict.moves.items() if None in verdict.accounts else ():
        before = [model.judged(move.before) for move in moves]
        for seat, after in enumerate(model.rate(before, verdict.contest_in(pool), time, "")):
            if verdict.accounts[seat] is None:
                steps.append(Step(None, pool, seat, before[seat], after))
    return steps


def _surprises(game: GameView, now: Verdict) -> list[str]:
    """Reports changes of class, pool and so on, which an omitted field can cause by accident."""
    then, found = game.verdict, []
    if then.tournament != now.tournament:
        found.append(f"Its tournament is now {now.tournament or 'none'}.")
    if game.annulled:
        found.append("The game is no longer annulled.")
    if then.game_class != now.game_class:
        found.append(
            f"The class changes from {then.game_class} to {now.game_class} ({now.reason})."
        )
    elif then.moves.keys() != now.moves.keys():
        found.append(f"The pool changes from {', '.join(then.moves)} to {', '.join(now.moves)}.")
    return found
