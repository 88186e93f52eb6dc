"""A player's history a record at a time, in pages that can be turned either way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from rating_worker.ledger.entries import id_time
from rating_worker.ledger.records import Record, RecordKind, Verdict
from rating_worker.ledger.times import game_time
from rating_worker.queries.history import (
    either_account,
    made_the_standing,
    opposed,
    record_numbers,
)
from rating_worker.queries.reader import Reader
from rating_worker.store.landmarks import Landmarks
from rating_worker.store.other_games import OtherGames

# A page that shows only some records ends after so many, however few it has found.
_MOST_RECORDS_READ = 1000


@dataclass(frozen=True)
class Change:
    pool: str
    # None where a set or a merge made the standing: there was nothing to move.
    delta: int | None
    rating: int


@dataclass(frozen=True)
class Item:
    kind: RecordKind
    at: datetime
    verdict: Verdict | None
    # The player's, if they have one.
    seat: int | None
    changes: list[Change]
    note: str | None
    # What has happened to the game since, if anything.
    overtaken_by: RecordKind | None
    # The account that a merge ended.
    merged: str | None


@dataclass(frozen=True)
class Timeline:
    # Newest first.
    items: list[Item]
    # The `after` and `before` that give the neighbouring pages, if there are any.
    newer: int | None
    older: int | None


def timeline(
    reader: Reader,
    player_id: str,
    limit: int,
    before: int | None = None,
    after: int | None = None,
    opponent_id: str | None = None,
    all_classes: bool = False,
) -> Timeline:
    """The records next to the one with the number `before` or `after`, or else the newest."""
    own, end = reader.ids_of(player_id), reader.totals.records + 1
    theirs = either_account(reader, opponent_id) if opponent_id else None
    before = end if before is None else min(before, end)

    def down_from(number: int) -> Iterator[int]:
        # The worker may have gone on since this reader began.
        return record_numbers(reader, own, min(number, end - 1), all_classes)

    numbers = down_from(before - 1) if after is None else _upwards(reader, own, after, down_from)
    found: list[int] = []
    last = more = None
    for read, number in enumerate(numbers):
        if len(found) == limit or read == _MOST_RECORDS_READ:
            more = number
            break
        last, verdict = number, reader.journal[number].verdict
        if theirs is None or (verdict and opposed(verdict, own, theirs)):
            found.append(number)
    if after is None:
        has_newer = before <= next(down_from(end), 0)
        newer, older = (before - 1 if has_newer else None), (last if more else None)
    else:
        before = more or end
        newer, older = (last if more else None), (after + 1 if any(down_from(after)) else None)
    if found and opponent_id is None:
        # An adoption is in everybody's history, but in nobody's chain.
        oldest = min(found)
        found += (each.record for each in reader.totals.adoptions if oldest < each.record < before)
    return Timeline(_items(reader, own, sorted(found, reverse=True)), newer, older)


def _upwards(
    reader: Reader, own: list[str], after: int, down_from: Callable[[int], Iterator[int]]
) -> Iterator[int]:
    """Oldest first, a stretch at a time: a record knows only the one before it."""
    landmarks = Landmarks(reader.stored)
    others = OtherGames(reader.stored)
    while after < reader.totals.records:
        stops = (
            each.next_stop(player_id, after) for player_id in own for each in (landmarks, others)
        )
        stop = min(filter(None, stops), default=reader.totals.records)
        yield from reversed(list(takewhile(after.__lt__, down_from(stop))))
        after = stop


def seat_of(verdict: Verdict, own: list[str]) -> int | None:
    return next((seat for seat, player_id in enumerate(verdict.accounts) if player_id in own), None)


def happened_at(record: Record) -> datetime:
    """A correction happened when it arrived, unless a recompute has put it in its game's place."""
    in_place = record.kind == "game" or (record.kind == "correction" and record.sent_in)
    return game_time(record.at, record.log_id) if in_place else id_time(record.log_id)


def _items(reader: Reader, own: list[str], numbers: list[int]) -> list[Item]:
    records = [reader.journal[number] for number in numbers]
    with reader.stored.finding_games({r.verdict.game_id for r in records if r.verdict}) as latest:
        pass
    items = []
    for number, record in zip(numbers, records, strict=True):
        verdict, seat, overtaken_by = record.verdict, None, None
        if verdict:
            seat = seat_of(verdict, own)
            if number < latest.get(verdict.game_id, 0) <= reader.totals.records:
                overtaken_by = reader.journal[latest[verdict.game_id]].kind
        note = reader.ruleset_at(number).name if record.kind == "ruleset" else record.note
        at = happened_at(record)
        changes = list(_changes(reader, own, number, record, seat))
        merged = list(record.previous)[1] if record.kind == "merge" else None
        if record.kind != "named":
            items.append(Item(record.kind, at, verdict, seat, changes, note, overtaken_by, merged))
    return items


def _changes(
    reader: Reader, own: list[str], number: int, record: Record, seat: int | None
) -> Iterator[Change]:
    if record.kind == "game" and record.verdict and seat is not None:
        for pool, moves in record.verdict.moves.items():
            yield Change(pool, moves[seat].delta, moves[seat].old_rating + moves[seat].delta)
    for change in record.adjustments:
        if change.player_id in own:
            made = made_the_standing(reader, number, change)
            yield Change(change.pool, None if made else change.delta, change.rating)
