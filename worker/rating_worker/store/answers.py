"""`game.judged` events, made from what the fold returns for the entries that ask for one."""

from collections.abc import Mapping, Sequence

import msgspec

from rating_worker.ledger.entries import GAME_TYPES, Entry, Parsed, Unreadable
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.wishes import Wishes
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.explain import explain_reason
from rating_worker.rules.match import Match
from rating_worker.rules.seats import differences, seat_name
from rating_worker.store.commit import Commit
from rating_worker.store.server import Server
from rating_worker.store.trim import id_days_ago

# These hold for receipts too.
_KEPT_DAYS = 1 / 24
_MOST_KEPT = 100_000


class _Change(msgspec.Struct, gc=False):
    player_id: str | None
    seat: str | None
    pool: str
    old_rating: int
    new_rating: int
    delta: int


class _Answer(msgspec.Struct, tag_field="type", tag="game.judged", omit_defaults=True, gc=False):
    """The JSON of `GameJudged`, many times quicker to write."""

    log_id: str
    game_id: str | None
    outcome: str
    game_class: str | None = msgspec.field(name="class")
    reason: str | None
    explanation: str | None
    error: str | None
    changes: list[_Change]
    traceparent: str | None = None


_encode_lines = msgspec.json.Encoder().encode_lines


def publish_briefly(commit: Commit, stream: str, event_type: str, bodies: bytes) -> None:
    if bodies:
        commit.publish(stream, event_type, bodies)
        commit.write("XTRIM", stream, "MAXLEN", _MOST_KEPT)


def expire(server: Server, stream: str) -> int:
    """Whoever has yet to read them."""
    removed: int = server.call("XTRIM", stream, "MINID", id_days_ago(server, _KEPT_DAYS))
    return removed


def answers(
    state: WorkingState,
    entries: Sequence[Entry],
    events: Sequence[Parsed],
    wishes: Mapping[str, Wishes],
) -> bytes:
    """The JSON of each, a line each, for the batch that was folded last."""
    found = []
    for (log_id, _), event, outcome in zip(entries, events, state.changes.outcomes, strict=True):
        if not (wish := wishes[log_id]).answer:
            continue
        if type(event) is Match and outcome.error is None:
            answer = _judged(state, log_id, event, outcome)
        elif outcome.error and (type(event) is Match or _may_be_a_game(event)):
            game_id = getattr(event, "game_id", None)
            answer = _Answer(log_id, game_id, "rejected", None, None, None, outcome.error, [])
        else:
            continue
        answer.traceparent = wish.traceparent
        found.append(answer)
    return _encode_lines(found)


def _may_be_a_game(event: Parsed) -> bool:
    return isinstance(event, Unreadable) and (event.type in GAME_TYPES or not event.type_is_known)


def _judged(state: WorkingState, log_id: str, match: Match, outcome: Outcome) -> _Answer:
    if outcome.record:
        name, ruleset = "applied", outcome.ruleset
        latest = repeated = outcome.record
    elif outcome.repeats:
        name, ruleset = "duplicate", state.ruleset_at(outcome.repeats)
        versions = list(state.journal.versions(outcome.repeats))
        latest, repeated = versions[0], _version_sent(match, versions)
    else:  # a correction of no known game, under an event id that has counted
        return _Answer(log_id, match.game_id, "duplicate", None, None, None, None, [])
    verdict = latest.verdict
    assert verdict and ruleset
    explanation = explain_reason(ruleset, verdict.reason)
    judgement = verdict.game_class, verdict.reason, explanation
    return _Answer(log_id, match.game_id, name, *judgement, None, _changes(repeated, match))


def _version_sent(match: Match, versions: list[Record]) -> Record:
    if match.event_id is None:
        return versions[-1]
    corrections = [version for version in versions if version.kind == "correction"]
    alike = (each for each in corrections if each.verdict and not differences(each.verdict, match))
    return next(alike, corrections[0] if corrections else versions[-1])


def _changes(record: Record, match: Match) -> list[_Change]:
    verdict, changes = record.verdict, []
    assert verdict
    contest, accounts = verdict.contest, verdict.accounts
    if record.kind == "game":
        # Not by seat: an alias may have moved the seats of a game that is now sent again.
        guests = (id_ for id_, own in zip(match.player_ids, match.accounts, strict=True) if not own)
        player_ids = [account or next(guests, None) for account in accounts]
        for pool, moves in verdict.moves.items():
            for seat, move in enumerate(moves):
                old, name = move.old_rating, seat_name(contest, seat)
                player_id = player_ids[seat]
                changes.append(_Change(player_id, name, pool, old, old + move.delta, move.delta))
    for each in record.adjustments:
        seated = each.player_id in accounts
        name = seat_name(contest, accounts.index(each.player_id)) if seated else None
        old = each.rating - each.delta
        changes.append(_Change(each.player_id, name, each.pool, old, each.rating, each.delta))
    return changes
