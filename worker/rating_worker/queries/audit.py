"""Lists who corrected what. An index of corrections avoids reading the whole journal."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from rating_worker.errors import SettingError
from rating_worker.ledger.records import Record
from rating_worker.ledger.times import arrival
from rating_worker.queries.games import moves_of
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Audit, AuditRow

_LOG_ID = re.compile(r"\d{1,19}-\d{1,19}", re.ASCII)
_TYPES = {
    "annulment": "game.annulled",
    "refund": "game.annulled",
    "correction": "game.corrected",
    "set": "rating.set",
    "hidden": "player.hidden",
    "shown": "player.hidden",
    "named": "player.renamed",
    "banned": "player.banned",
    "unbanned": "player.banned",
    "merge": "player.merged",
    "ruleset": "ruleset.adopted",
}


def audit(reader: Reader, limit: int, before: str | None = None) -> Audit:
    rows = list(islice(audit_rows(reader, before), limit + 1))
    return Audit(
        rows=rows[:limit],
        next_before=rows[limit - 1].log_id if len(rows) > limit else None,
        complete=is_complete(reader),
    )


def is_complete(reader: Reader) -> bool:
    return not reader.totals.sets_are_unnoted


def audit_rows(reader: Reader, before: str | None = None) -> Iterator[AuditRow]:
    """Yields one row for each log entry that corrected something, newest first."""
    if before is not None and not _LOG_ID.fullmatch(before):
        raise SettingError("before: give the log id of a row, or leave it out.")
    numbers = reader.other_games.corrections(before)
    # The worker may have gone on since this reader began.
    records = ((n, reader.journal[n]) for n in numbers if n <= reader.journal.length)
    for log_id, own in groupby(records, lambda each: each[1].own_log_id):
        yield _row(reader, log_id, list(own)[::-1])


def _row(reader: Reader, log_id: str, records: list[tuple[int, Record]]) -> AuditRow:
    """Builds one entry's row from all its records. A merge or early annulment can have several."""
    number, record = records[-1]
    reason, actor = reader.reason_and_actor(record)
    players = list(record.refund_of[:1] if record.game_id else record.previous)
    return AuditRow(
        type=_TYPES[record.kind],
        actor=actor,
        reason=reason,
        occurred_at=arrival(record),
        log_id=log_id,
        action=record.kind,
        game_id=record.game_id,
        player_id=players[-1] if players else None,
        into=players[0] if record.kind == "merge" else None,
        ruleset=reader.rulesets.at(number).name if record.kind == "ruleset" else None,
        changes=[move for _, each in records for move in moves_of(each)],
    )
