"""A game as it was first sent, each correction and annulment since, and what they add up to."""

from dataclasses import dataclass
from datetime import datetime

from rating_worker.ledger.entries import id_time
from rating_worker.ledger.records import Record, RecordKind, Verdict
from rating_worker.ledger.times import time_of
from rating_worker.queries.games import changes_of, not_found
from rating_worker.queries.reader import Reader
from rating_worker.rules.explain import explain_reason
from rating_worker.rules.ruleset import Ruleset


@dataclass(frozen=True)
class Line:
    """What one version did to one standing."""

    # None for a player who has no seat in this version.
    seat: int | None
    player_id: str | None
    pool: str
    # Of the version before.
    taken_back: int
    # None unless this version rated the player.
    rated: int | None
    rating: int
    steps: list[str]

    @property
    def delta(self) -> int:
        return self.taken_back + (self.rated or 0)


@dataclass(frozen=True)
class Version:
    kind: RecordKind
    # An annulment has the one that it took back.
    verdict: Verdict
    explanation: str
    ruleset: Ruleset
    ended_at: datetime
    received_at: datetime
    note: str | None
    lines: list[Line]


def versions(reader: Reader, game_id: str) -> list[Version]:
    """Oldest first."""
    number, found = reader.stored.game(game_id), []
    if number is None:
        raise not_found(reader, game_id)
    records = list(reader.journal.versions(number))
    for age, record in enumerate(records):
        assert record.verdict
        ruleset, time = reader.ruleset_at(number), time_of(records[age:])
        explanation = explain_reason(ruleset, record.verdict.reason)
        received_at, lines = id_time(record.sent_in or record.log_id), _lines(ruleset, record, time)
        found.append(
            Version(
                record.kind,
                record.verdict,
                explanation,
                ruleset,
                time,
                received_at,
                record.note,
                lines,
            )
        )
        number = record.replaces
    return found[::-1]


def deltas(reader: Reader, of_a_game: list[Version]) -> dict[tuple[str, str], list[int]]:
    """For each account as it is after any merge, and each pool: what each version did."""
    holder = reader.state().holder
    found: dict[tuple[str, str], list[int]] = {}
    for line in (line for version in of_a_game for line in version.lines):
        if line.player_id is not None:
            found.setdefault((holder(line.player_id), line.pool), []).append(line.delta)
    return found


def _lines(ruleset: Ruleset, record: Record, time: datetime) -> list[Line]:
    assert record.verdict
    accounts, lines = record.verdict.accounts, []
    adjusted = {(each.player_id, each.pool): each for each in record.adjustments}
    changes = [] if record.kind == "annulment" else changes_of(ruleset, record, time)
    for index, change in enumerate(changes):
        seat, taken_back, rating = index % len(accounts), 0, change.new_rating
        if all_told := adjusted.pop((change.player_id or "", change.pool), None):
            taken_back, rating = all_told.delta - change.delta, all_told.rating
        player_id, pool = change.player_id, change.pool
        lines.append(Line(seat, player_id, pool, taken_back, change.delta, rating, change.steps))
    for (player_id, pool), only in adjusted.items():
        former = accounts.index(player_id) if player_id in accounts else None
        lines.append(Line(former, player_id, pool, only.delta, None, only.rating, []))
    return lines
