"""A game as it was first sent, all that has been done to it since, and what that adds up to."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from rating_schemas.inbound import GameFields
from rating_worker.errors import RatingError
from rating_worker.ledger.changes import changes
from rating_worker.ledger.records import RecordKind, Verdict
from rating_worker.ledger.times import arrival
from rating_worker.ledger.view import GameView, Stage
from rating_worker.queries.games import changes_of, known_game
from rating_worker.queries.reader import Reader
from rating_worker.rules.explain import explain_reason
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.history.handing_over import whole_history
from rating_worker.wire.entries import read_event

# These fields describe one entry, and not the game.
_OF_THE_ENTRY = {"type", "game_id", "event_id", "reason", "actor", "answer", "traceparent"}


@dataclass(frozen=True)
class Line:
    """What one version did to one standing."""

    # None for a player who has no seat in this version.
    seat: int | None
    player_id: str | None
    pool: str
    # The net change, including what was taken back of the previous version.
    delta: int
    # None if a correction left the standing as it was.
    rating: int | None
    # The version's own change, if it rated the player.
    rated: int | None
    steps: list[str]

    @property
    def taken_back(self) -> int:
        return self.delta - (self.rated or 0)


@dataclass(frozen=True)
class Version:
    kind: RecordKind
    # For an annulment or a refund, the verdict that it took back.
    verdict: Verdict
    explanation: str
    ruleset: Ruleset
    received_at: datetime
    note: str | None
    actor: str | None
    lines: list[Line]

    @property
    def moved_a_rating(self) -> bool:
        return any(line.delta for line in self.lines)


def versions(reader: Reader, game: GameView) -> list[Version]:
    """Oldest first."""
    found, ruleset = [], reader.rulesets.of(game.first)
    for stage in game.stages:
        record = stage.record
        ruleset = reader.rulesets.of(stage) if record.is_version else ruleset
        note, actor = reader.reason_and_actor(record)
        found.append(
            Version(
                kind=record.kind,
                verdict=stage.verdict,
                explanation=explain_reason(ruleset, stage.verdict.reason),
                ruleset=ruleset,
                received_at=arrival(record),
                note=note,
                actor=actor,
                lines=_lines(ruleset, stage),
            )
        )
    return found


def deltas(reader: Reader, of_a_game: list[Version]) -> dict[tuple[str, str], list[int]]:
    """(account after any merge, pool) -> the rating change from each version of the game."""
    holder = reader.state().holder
    found: dict[tuple[str, str], list[int]] = {}
    seated = [[*filter(None, version.verdict.accounts)] for version in of_a_game]
    held = {it: holder(it) for ids in seated for it in ids}
    # Two accounts that both played in this game are shown separately, even if merged since.
    apart = {
        it
        for ids in seated
        for it in ids
        if held[it] != it and held[it] in map(held.get, set(ids) - {it})
    }
    for line in (line for version in of_a_game for line in version.lines):
        if (account := line.player_id) is not None:
            account = account if account in apart else holder(account)
            found.setdefault((account, line.pool), []).append(line.delta)
    return found


def _lines(ruleset: Ruleset, stage: Stage) -> list[Line]:
    moved = {(each.player_id, each.pool): each for each in changes(stage.record) if each.player_id}
    seats, lines = len(stage.verdict.accounts), []
    for index, own in enumerate(changes_of(ruleset, stage) if stage.record.is_version else ()):
        net = moved.pop((own.player_id or "", own.pool), None)
        all_told = net if own.player_id else own
        delta, rating = (all_told.delta, all_told.new_rating) if all_told else (0, None)
        lines.append(
            Line(index % seats, own.player_id, own.pool, delta, rating, own.delta, own.steps)
        )
    for each in moved.values():
        lines.append(
            Line(each.seat, each.player_id, each.pool, each.delta, each.new_rating, None, [])
        )
    return lines


def fields_as_sent(reader: Reader, game_id: str, archive_dir: Path | None = None) -> dict[str, Any]:
    """Returns the fields of the game's latest version, as its log entry has them."""
    latest = known_game(reader, game_id).latest.record
    log_id = latest.own_log_id
    fields = whole_history(reader.realm, archive_dir, dry_run=True).entry(log_id)
    event = read_event(fields or [])
    if not isinstance(event, GameFields) or event.game_id != game_id:
        raise RatingError(
            f"Neither Redis nor the database has this game's entry, {log_id}, to take its other "
            "fields from. Give --archive DIR, or leave --amend out and give the whole game."
        )
    return event.model_dump(exclude_unset=True, exclude_none=True, exclude=_OF_THE_ENTRY)
