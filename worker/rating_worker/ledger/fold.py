"""The one fold. Live work, replay, restore, verify, compare and pass-and-play all run it."""

from collections import Counter
from collections.abc import Callable, Sequence

from pydantic import ValidationError

from rating_schemas import (
    ClockTicked,
    GameAnnulled,
    PlayerBanned,
    PlayerHidden,
    PlayerMerged,
    PlayerRenamed,
    RatingSet,
    RulesetAdopted,
)
from rating_worker.errors import Rejected
from rating_worker.ledger import corrections, games, merges, players
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import HELD, Adoption, Changes, Rejection
from rating_worker.ledger.times import game_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.problems import describe
from rating_worker.rules.ruleset import Ruleset
from rating_worker.wire.entries import Entry, Parsed, Unreadable, type_of
from rating_worker.wire.ids import id_is_too_high, id_order, id_time

Apply = Callable[[WorkingState, Parsed, str], Outcome]


def apply_once(state: WorkingState, event: Parsed, log_id: str) -> Outcome:
    """Applies an event unless it is a repeat, by `game_id` for games and otherwise `event_id`."""
    if state.ruleset.ignore_event_types and type_of(event) in state.ruleset.ignore_event_types:
        return Outcome("ignored")
    if type(event) is Match and event.event_id is None:
        return Outcome(HELD) if event.is_backfill else games.end_game(state, event, log_id)
    if isinstance(event, Unreadable):
        raise Rejected(event.error)
    if isinstance(event, RulesetAdopted):
        adopted_ruleset(event)  # form is checked before repeats
    event_id = getattr(event, "event_id", None)
    if state.has_seen(event_id):
        return Outcome("duplicate", repeats=state.games.get(getattr(event, "game_id", ""), 0))
    outcome = _apply(state, event, log_id)
    if event_id is not None:
        state.changes.event_ids.add(event_id)
    return outcome


def fold(
    state: WorkingState,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    apply: Apply = apply_once,
) -> Changes:
    """Applies the entries, parsed as `events`. The source may lag one batch behind, no more."""
    state.open_batch(events)
    totals, counts, outcomes = state.totals, state.totals.counts, state.changes.outcomes
    if entries:
        totals.first_log_id = totals.first_log_id or entries[0][0]
        timely = (log_id for log_id, _ in reversed(entries) if not id_is_too_high(log_id))
        totals.last_timely_id = next(timely, totals.last_timely_id)
        state.surely_past = id_time(entries[0][0])
    for entry, event in zip(entries, events, strict=True):
        try:
            outcome = apply(state, event, entry[0])
        except Rejected as rejection:
            outcome = Outcome("rejected", error=str(rejection))
            game_id = getattr(event, "game_id", None)
            state.changes.rejections.append(Rejection(entry, game_id, str(rejection)))
        outcome.ruleset = state.ruleset
        outcomes.append(outcome)
    for name, more in Counter([outcome.name for outcome in outcomes]).items():
        counts[name] = counts.get(name, 0) + more
    return state.close_batch()


def adopted_ruleset(event: RulesetAdopted) -> Ruleset:
    try:
        return Ruleset.from_definition(event.ruleset)
    except ValidationError as error:
        raise Rejected(f"ruleset: {describe(error)}") from None


def _apply(state: WorkingState, event: Parsed, log_id: str) -> Outcome:
    """Every handler must raise `Rejected` before it changes any state, or not at all."""
    match event:
        case Match():
            return corrections.correct_game(state, event, log_id)
        case GameAnnulled():
            return corrections.annul_game(state, event, log_id)
        case RatingSet():
            return players.set_rating(state, event, log_id)
        case PlayerHidden():
            return players.hide(state, event, log_id)
        case PlayerBanned():
            return players.ban(state, event, log_id)
        case PlayerRenamed():
            return players.rename(state, event, log_id)
        case PlayerMerged():
            return merges.merge(state, event, log_id)
        case ClockTicked():
            told = game_time(event.at, log_id)
            state.totals.clock = max(told, state.totals.clock or told)
            if event.id_is_ahead:
                state.totals.id_ahead = id_order(log_id)[0]
            return Outcome("tick")
        case RulesetAdopted():
            return _adopt(state, adopted_ruleset(event), log_id, event.actor)
    raise AssertionError(f"The fold has no case for {type(event).__name__}")


def _adopt(state: WorkingState, ruleset: Ruleset, log_id: str, actor: str | None) -> Outcome:
    if id_order(log_id) <= id_order(state.origin.adoptions_overridden_through):
        return Outcome("correction")
    former = state.ruleset
    state.adopt(ruleset)
    record = Record("ruleset", log_id, state.entry_time(log_id), {}, note=ruleset.to_json())
    record.actor = actor
    state.totals.adoptions.append(Adoption(state.write(record, (), ()), ruleset.fingerprint()))
    state.rulesets.known[len(state.totals.adoptions)] = ruleset
    if _listing_rules(ruleset) != _listing_rules(former):
        state.totals.listing_rules_since = state.journal.length
    return Outcome("correction", record)


def _listing_rules(ruleset: Ruleset) -> object:
    return [(game, it.board, it.divisions) for game, it in [("", ruleset), *ruleset.tables.items()]]
