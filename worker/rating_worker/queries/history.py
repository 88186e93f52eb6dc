"""A player's history, read by walking their chain of records in the journal."""

import re
from collections.abc import Iterator
from itertools import islice

from rating_worker.errors import SettingError
from rating_worker.ledger.records import Record
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import History, HistoryRow

# Where the chain goes on from, then the record and the row within it that the last page ended on.
_CURSOR = re.compile(r"(\d{1,15})-(\d{1,15})-(\d{1,3})", re.ASCII)


def records_of(reader: Reader, player_id: str, number: int) -> Iterator[tuple[int, Record]]:
    """Newest first, from the record with this number."""
    while number:
        record = reader.journal[number]
        yield number, record
        number = record.previous[player_id]


def history(reader: Reader, player_id: str, limit: int, cursor: str | None) -> History:
    if limit < 1:
        raise SettingError("Give a limit of 1 or more.")
    start, shown = reader.account(player_id).latest_record, (float("inf"), 0)
    if cursor is not None:
        match = _CURSOR.fullmatch(cursor)
        resume, number, index = map(int, match.groups()) if match else (0, 0, 0)
        if not 0 < resume <= start or player_id not in reader.journal[resume].previous:
            raise SettingError("This cursor is not one of this player's. Begin again without it.")
        start, shown = resume, (number, -index)
    rows = (
        (f"{resume}-{number}-{index}", row)
        for resume, number in _with_adoptions(reader, player_id, start)
        if number <= shown[0]
        for index, row in enumerate(_rows(reader, number, player_id))
        if (number, -index) < shown
    )
    page = list(islice(rows, limit + 1))
    next_cursor = page[limit - 1][0] if len(page) > limit else None
    return History(rows=[row for _, row in page[:limit]], next_cursor=next_cursor)


def _with_adoptions(reader: Reader, player_id: str, start: int) -> Iterator[tuple[int, int]]:
    """An adoption is in everybody's history, but in nobody's chain."""
    adoptions = [adoption.record for adoption in reader.totals.adoptions]
    for number, _ in records_of(reader, player_id, start):
        while adoptions and adoptions[-1] > number:
            yield number, adoptions.pop()
        yield number, number


def _rows(reader: Reader, number: int, player_id: str) -> list[HistoryRow]:
    record = reader.journal[number]
    verdict = record.verdict
    changes = [(s.pool, s.delta, s.rating) for s in record.adjustments if s.player_id == player_id]
    score = opponent = None
    if verdict and player_id in verdict.accounts:
        seat = verdict.accounts.index(player_id)
        score = verdict.contest.scores[seat] if verdict.contest.places else None
        if (other := verdict.contest.sole_opponent(seat)) is not None:
            opponent = verdict.accounts[other]
        if record.kind == "game":
            moves = ((pool, pair[seat]) for pool, pair in verdict.moves.items())
            changes = [(pool, move.delta, move.before.rating + move.delta) for pool, move in moves]
    row = HistoryRow(
        class_=verdict.game_class if verdict and record.kind == "game" else record.kind,
        game_id=verdict.game_id if verdict else None,
        score=score,
        opponent_id=opponent,
        note=reader.ruleset_at(number).name if record.kind == "ruleset" else record.note,
        occurred_at=record.at,
        log_id=record.log_id,
    )
    return [
        row.model_copy(update={"pool": pool, "delta": delta, "rating": rating})
        for pool, delta, rating in changes
    ] or [row]
