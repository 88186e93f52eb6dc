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
from rating_worker.ledger.books import Books
from rating_worker.ledger.entries import START, Entry, Parsed, Unreadable, id_order
from rating_worker.ledger.games import end_game
from rating_worker.ledger.state import Changes, Rejection
from rating_worker.rules.plain import PlainGame
from rating_worker.rules.problems import describe
from rating_worker.rules.ruleset import Ruleset


def fold(
    books: Books,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    adoptions_overridden_through: str = START,
) -> Changes:
    """Applies the entries, parsed as `events`. The source may lag one batch behind, no more."""
    books.open_batch(events)
    counts = books.totals.counts
    if entries and books.totals.first_log_id is None:
        books.totals.first_log_id = entries[0][0]
    for entry, event in zip(entries, events, strict=True):
        try:
            if type(event) is PlainGame or type(event) is GameEnded:
                outcome = end_game(books, event, entry[0])
            else:
                outcome = _apply_other(books, event, entry[0], adoptions_overridden_through)
        except Rejected as rejection:
            outcome = "rejected"
            game_id = getattr(event, "game_id", None)
            books.changes.rejections.append(Rejection(entry, game_id, str(rejection)))
        counts[outcome] += 1
    return books.close_batch()


def check_ignored(ruleset: Ruleset, entry: Unreadable) -> None:
    if entry.unknown_type not in ruleset.ignore_event_types:
        raise Rejected(entry.error)


def adopted_ruleset(event: RulesetAdopted) -> Ruleset:
    try:
        return Ruleset.from_definition(event.ruleset)
    except ValidationError as error:
        raise Rejected(f"ruleset: {describe(error)}") from None


def _apply_other(books: Books, event: Parsed, log_id: str, overridden_through: str) -> str:
    if isinstance(event, Unreadable):
        check_ignored(books.ruleset, event)
        return "ignored"
    assert not isinstance(event, GameEnded | PlainGame)
    adopted = adopted_ruleset(event) if isinstance(event, RulesetAdopted) else None
    if books.has_seen(event.event_id):
        return "duplicate"
    outcome = "correction"
    match event:
        case GameAnnulled():
            outcome = corrections.annul_game(books, event, log_id)
        case GameCorrected():
            corrections.correct_game(books, event, log_id)
        case RatingSet():
            corrections.set_rating(books, event, log_id)
        case PlayerHidden():
            corrections.hide_player(books, event, log_id)
        case RulesetAdopted() if adopted and id_order(log_id) > id_order(overridden_through):
            corrections.adopt_ruleset(books, adopted, log_id)
    if event.event_id is not None:
        books.changes.event_ids.add(event.event_id)
    return outcome
