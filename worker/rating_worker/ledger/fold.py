"""The one fold. Live work, replay, restore, verify, compare and pass-and-play all run it."""

from collections.abc import Sequence

from pydantic import ValidationError

from rating_schemas import (
    GameAnnulled,
    GameCorrected,
    GameEnded,
    PlayerHidden,
    RatingSet,
    RulesetAdopted,
)
from rating_worker.errors import Rejected
from rating_worker.ledger import corrections
from rating_worker.ledger.entries import START, Entry, Parsed, Unreadable, id_order
from rating_worker.ledger.games import end_game
from rating_worker.ledger.state import Changes, Rejection
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.problems import describe
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.typed_json import TypedJsonGame


def fold(
    state: WorkingState,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    adoptions_overridden_through: str = START,
) -> Changes:
    """Applies the entries, parsed as `events`. The source may lag one batch behind, no more."""
    state.open_batch(events)
    counts = state.totals.counts
    if entries and state.totals.first_log_id is None:
        state.totals.first_log_id = entries[0][0]
    for entry, event in zip(entries, events, strict=True):
        try:
            if type(event) is TypedJsonGame or type(event) is GameEnded:
                outcome = end_game(state, event, entry[0])
            else:
                outcome = _apply_other(state, event, entry[0], adoptions_overridden_through)
        except Rejected as rejection:
            outcome = "rejected"
            game_id = getattr(event, "game_id", None)
            state.changes.rejections.append(Rejection(entry, game_id, str(rejection)))
        counts[outcome] += 1
    return state.close_batch()


def check_ignored(ruleset: Ruleset, entry: Unreadable) -> None:
    if entry.unknown_type not in ruleset.ignore_event_types:
        raise Rejected(entry.error)


def adopted_ruleset(event: RulesetAdopted) -> Ruleset:
    try:
        return Ruleset.from_definition(event.ruleset)
    except ValidationError as error:
        raise Rejected(f"ruleset: {describe(error)}") from None


def _apply_other(state: WorkingState, event: Parsed, log_id: str, overridden_through: str) -> str:
    if isinstance(event, Unreadable):
        check_ignored(state.ruleset, event)
        return "ignored"
    assert not isinstance(event, GameEnded | TypedJsonGame)
    adopted = adopted_ruleset(event) if isinstance(event, RulesetAdopted) else None
    if state.has_seen(event.event_id):
        return "duplicate"
    outcome = "correction"
    match event:
        case GameAnnulled():
            outcome = corrections.annul_game(state, event, log_id)
        case GameCorrected():
            corrections.correct_game(state, event, log_id)
        case RatingSet():
            corrections.set_rating(state, event, log_id)
        case PlayerHidden():
            corrections.hide_player(state, event, log_id)
        case RulesetAdopted() if adopted and id_order(log_id) > id_order(overridden_through):
            corrections.adopt_ruleset(state, adopted, log_id)
    if event.event_id is not None:
        state.changes.event_ids.add(event.event_id)
    return outcome
