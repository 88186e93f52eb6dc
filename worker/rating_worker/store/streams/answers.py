"""`game.judged` events, made from what the fold returns for the entries that ask for one."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from rating_schemas.outbound import GameJudged, JudgedChange
from rating_worker.ledger.changes import changes
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.view import GameView
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.explain import explain_reason
from rating_worker.rules.match import Match, seated_as
from rating_worker.rules.seats import differences, seat_name
from rating_worker.store.connection.server import Server
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.trim import id_days_ago
from rating_worker.wire.entries import GAME_TYPES, Entry, Parsed, Unreadable
from rating_worker.wire.options import EntryOptions
from rating_worker.wire.structs import writing_struct

# These limits apply to the stream `receipts` too.
_KEPT_DAYS = 1 / 24
_MOST_KEPT = 100_000


_Answer, _Change = writing_struct(GameJudged), writing_struct(JudgedChange)
_encode_lines = msgspec.json.Encoder().encode_lines


def publish_briefly(commit: Commit, stream: str, event_type: str, bodies: bytes) -> None:
    if bodies:
        commit.publish(stream, event_type, bodies)
        commit.write("XTRIM", stream, "MAXLEN", _MOST_KEPT)


def expire(server: Server, stream: str) -> int:
    """Removes entries over an hour old, whether or not they were read, and returns how many."""
    removed: int = server.call("XTRIM", stream, "MINID", id_days_ago(server, _KEPT_DAYS))
    return removed


def answers(
    state: WorkingState,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    options: Mapping[str, EntryOptions],
) -> bytes:
    """The `game.judged` events for the batch that was folded last, one line of JSON each."""
    found = []
    for (log_id, _), event, outcome in zip(entries, events, state.changes.outcomes, strict=True):
        if not (asked := options[log_id]).answer:
            continue
        if type(event) is Match and outcome.error is None:
            answer = _judged(state, log_id, event, outcome)
        elif outcome.error and (type(event) is Match or _may_be_a_game(event)):
            game_id = getattr(event, "game_id", None)
            answer = _Answer(log_id, game_id, "rejected", None, None, None, outcome.error, [])
        else:
            continue
        answer.traceparent = asked.traceparent
        found.append(answer)
    return _encode_lines(found)


def _may_be_a_game(event: Parsed) -> bool:
    return isinstance(event, Unreadable) and (event.type in GAME_TYPES or not event.type_is_known)


def _judged(state: WorkingState, log_id: str, match: Match, outcome: Outcome) -> Any:
    if outcome.record:
        name, repeated, verdict = "applied", outcome.record, outcome.record.verdict
        rules = repeated.rules
        ruleset = outcome.ruleset if rules is None else state.rulesets[rules]
    elif game := state.journal.known_game(outcome.repeats):
        name, repeated, verdict = "duplicate", _version_sent(match, game), game.verdict
        ruleset = state.rulesets.of(game.latest)
    else:  # a correction of no known game, under an event id that has counted
        return _Answer(log_id, match.game_id, "duplicate", None, None, None, None, [])
    assert verdict and ruleset
    explanation = explain_reason(ruleset.for_game(verdict.table), verdict.reason)
    judgement = verdict.game_class, verdict.reason, explanation
    return _Answer(log_id, match.game_id, name, *judgement, None, _changes(repeated, match))


def _version_sent(match: Match, game: GameView) -> Record:
    if match.event_id is None:
        return game.first.record
    corrections = (each for each in reversed(game.stages) if each.record.kind == "correction")
    alike = (
        each
        for each in corrections
        if not differences(each.verdict, seated_as(each.verdict.contest, match))
    )
    return next(alike, game.latest).record


def _changes(record: Record, match: Match) -> list[object]:
    assert record.verdict
    contest, accounts = record.verdict.contest, record.verdict.accounts
    match = seated_as(contest, match)
    # Match guests by order, not by seat: an alias may have moved the seats of a resent game.
    guests = (id_ for id_, own in zip(match.player_ids, match.accounts, strict=True) if not own)
    player_ids = [account or next(guests, None) for account in accounts]
    return [
        _Change(
            each.player_id or player_ids[each.seat or 0],
            None if each.seat is None else seat_name(contest, each.seat),
            each.pool,
            each.old_rating,
            each.old_rating + each.delta,
            each.delta,
        )
        for each in changes(record)
    ]
