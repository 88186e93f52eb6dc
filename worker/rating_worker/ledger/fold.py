"""The one fold. Live work, replay, restore, verify, compare and pass-and-play all run it."""

from collections.abc import Sequence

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
from rating_worker.ledger import corrections, games, hindsight, merges, players
from rating_worker.ledger.duels import between_duels
from rating_worker.ledger.entries import FIRST_TYPES, Entry, Parsed, Unreadable, id_order, id_time
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Adoption, Changes, Rejection
from rating_worker.ledger.times import game_time
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.rules.problems import describe
from rating_worker.rules.ruleset import Ruleset


def fold(state: WorkingState, entries: Sequence[Entry], events: Sequence[Parsed]) -> Changes:
    """Applies the entries, parsed as `events`. The source may lag one batch behind, no more."""
    state.open_batch(events)
    counts, outcomes = state.totals.counts, state.changes.outcomes
    end_game = hindsight.end_game if state.hindsight else games.end_game
    if entries:
        state.totals.first_log_id = state.totals.first_log_id or entries[0][0]
        state.surely_past = id_time(entries[0][0])
    for entry, event in between_duels(state, zip(entries, events, strict=True)):
        try:
            if type(event) is Match and event.event_id is None:
                outcome = end_game(state, event, entry[0])
            else:
                outcome = _apply_once(state, event, entry[0])
        except Rejected as rejection:
            outcome = Outcome("rejected", error=str(rejection))
            game_id = getattr(event, "game_id", None)
            state.changes.rejections.append(Rejection(entry, game_id, str(rejection)))
        outcome.ruleset = state.ruleset
        outcomes.append(outcome)
        counts[outcome.name] = counts.get(outcome.name, 0) + 1
    return state.close_batch()


def check_ignored(ruleset: Ruleset, entry: Unreadable) -> None:
    if not is_ignored(ruleset, entry.type):
        raise Rejected(entry.error)


def is_ignored(ruleset: Ruleset, event_type: str) -> bool:
    return event_type in ruleset.ignore_event_types and event_type not in FIRST_TYPES


def adopted_ruleset(event: RulesetAdopted) -> Ruleset:
    try:
        return Ruleset.from_definition(event.ruleset)
    except ValidationError as error:
        raise Rejected(f"ruleset: {describe(error)}") from None


def _apply_once(state: WorkingState, event: Parsed, log_id: str) -> Outcome:
    """For all that count once by their `event_id`."""
    if isinstance(event, Unreadable):
        check_ignored(state.ruleset, event)
        return Outcome("ignored")
    if not isinstance(event, Match) and is_ignored(state.ruleset, event.type):
        return Outcome("ignored")
    if isinstance(event, RulesetAdopted):
        adopted_ruleset(event)  # form is checked before repeats
    event_id = getattr(event, "event_id", None)
    if state.has_seen(event_id):
        return Outcome("duplicate", repeats=state.games.get(getattr(event, "game_id", ""), 0))
    outcome = hindsight.settled(state, log_id) or _apply(state, event, log_id)
    if event_id is not None:
        state.changes.event_ids.add(event_id)
    return outcome


def _apply(state: WorkingState, event: Parsed, log_id: str) -> Outcome:
    """Each of these rejects, if at all, before it changes anything."""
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
            return Outcome("tick")
        case RulesetAdopted():
            return _adopt(state, adopted_ruleset(event), log_id)
    raise AssertionError(f"The fold has no case for {type(event).__name__}")


def _adopt(state: WorkingState, ruleset: Ruleset, log_id: str) -> Outcome:
    if id_order(log_id) <= id_order(state.origin.adoptions_overridden_through):
        return Outcome("correction")
    former = state.ruleset
    state.adopt(ruleset)
    record = Record("ruleset", log_id, id_time(log_id), {}, note=ruleset.to_json())
    state.totals.adoptions.append(Adoption(state.write(record, (), ()), ruleset.fingerprint()))
    if (ruleset.board, ruleset.divisions) != (former.board, former.divisions):
        state.totals.listing_rules_since = state.journal.length
    return Outcome("correction", record)
