"""A player's history a record at a time, in pages that can be turned either way."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile

from rating_worker.ledger.entries import id_time
from rating_worker.ledger.records import Record, RecordKind, Verdict
from rating_worker.ledger.times import game_time
from rating_worker.queries.history import records_of
from rating_worker.queries.reader import Reader
from rating_worker.store.landmarks import Landmarks

# A page that shows only some records ends after so many, however few it has found.
_MOST_RECORDS_READ = 1000


@dataclass(frozen=True)
class Change:
    pool: str
    # None where a `rating.set` made the standing: there was nothing to move.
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
) -> Timeline:
    """The records next to the one with the number `before` or `after`, or else the newest."""
    chain, end = _Chain(reader, player_id), reader.totals.records + 1
    before = end if before is None else min(before, end)
    numbers = chain.before(before) if after is None else chain.after(after)
    found: list[int] = []
    last = more = None
    for read, number in enumerate(numbers):
        if len(found) == limit or read == _MOST_RECORDS_READ:
            more = number
            break
        last, verdict = number, reader.journal[number].verdict
        if opponent_id is None or (verdict and _met(verdict, player_id, opponent_id)):
            found.append(number)
    if after is None:
        newer, older = (before - 1 if before <= chain.newest else None), (last if more else None)
    else:
        before = more or end
        newer, older = (last if more else None), (after + 1 if chain.reaches(after) else None)
    if found and opponent_id is None:
        # An adoption is in everybody's history, but in nobody's chain.
        oldest = min(found)
        found += (each.record for each in reader.totals.adoptions if oldest < each.record < before)
    return Timeline(_items(reader, player_id, sorted(found, reverse=True)), newer, older)


class _Chain:
    """The numbers of one account's records. Each record knows only the one before it."""

    def __init__(self, reader: Reader, player_id: str) -> None:
        self._reader, self._player_id = reader, player_id
        self._landmarks = Landmarks(reader.stored.read, reader.keys)
        self.newest = reader.account(player_id).latest_record

    def before(self, number: int) -> Iterator[int]:
        """Newest first."""
        if number > self.newest:
            return self._down_from(self.newest)
        is_own = self._player_id in self._reader.journal[number].previous
        start = number if is_own else self._landmark_after(number)
        return (each for each in self._down_from(start) if each < number)

    def after(self, number: int) -> Iterator[int]:
        """Oldest first."""
        while number < self.newest:
            stretch = list(takewhile(number.__lt__, self._down_from(self._landmark_after(number))))
            yield from reversed(stretch)
            number = stretch[0]

    def reaches(self, number: int) -> bool:
        """Whether it has that record or an older one."""
        return bool(number) and next(self.before(number + 1), None) is not None

    def _landmark_after(self, number: int) -> int:
        # One may be newer than all that this reader knows of.
        return min([*self._landmarks.after(self._player_id, number, 1), self.newest])

    def _down_from(self, number: int) -> Iterator[int]:
        return (each for each, _ in records_of(self._reader, self._player_id, number))


def happened_at(record: Record) -> datetime:
    """A correction happened when it arrived, whenever its game ended."""
    return game_time(record.at, record.log_id) if record.kind == "game" else id_time(record.log_id)


def _met(verdict: Verdict, player_id: str, opponent_id: str) -> bool:
    sides = dict(zip(verdict.accounts, verdict.contest.side_of, strict=True))
    return player_id in sides and opponent_id in sides and sides[player_id] != sides[opponent_id]


def _items(reader: Reader, player_id: str, numbers: list[int]) -> list[Item]:
    records = [reader.journal[number] for number in numbers]
    with reader.stored.finding_games({r.verdict.game_id for r in records if r.verdict}) as latest:
        pass
    items = []
    for number, record in zip(numbers, records, strict=True):
        verdict, seat, overtaken_by = record.verdict, None, None
        if verdict:
            seat = verdict.accounts.index(player_id) if player_id in verdict.accounts else None
            if number < latest.get(verdict.game_id, 0) <= reader.totals.records:
                overtaken_by = reader.journal[latest[verdict.game_id]].kind
        note = reader.ruleset_at(number).name if record.kind == "ruleset" else record.note
        at = happened_at(record)
        changes = list(_changes(reader, player_id, number, record, seat))
        items.append(Item(record.kind, at, verdict, seat, changes, note, overtaken_by))
    return items


def _changes(
    reader: Reader, player_id: str, number: int, record: Record, seat: int | None
) -> Iterator[Change]:
    if record.kind == "game" and record.verdict and seat is not None:
        for pool, moves in record.verdict.moves.items():
            yield Change(pool, moves[seat].delta, moves[seat].before.rating + moves[seat].delta)
    for change in record.adjustments:
        if change.player_id == player_id:
            made = record.kind == "set" and made_the_standing(reader, number)
            yield Change(change.pool, None if made else change.delta, change.rating)


def made_the_standing(reader: Reader, number: int) -> bool:
    """Of a `rating.set`, whose record counts its change from the starting rating if it did."""
    record = reader.journal[number]
    (change,) = record.adjustments
    if change.rating - change.delta != reader.ruleset_at(number).starting_rating:
        return False
    earlier = records_of(reader, change.player_id, record.previous[change.player_id])
    return not any(
        (each.verdict and change.pool in each.verdict.moves)
        or any(other.pool == change.pool for other in each.adjustments)
        for _, each in islice(earlier, _MOST_RECORDS_READ)
    )
