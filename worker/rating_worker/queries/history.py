"""A player's history, read by walking their chain of records in the journal."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from rating_worker.errors import SettingError
from rating_worker.ledger.records import Adjustment, Record, Verdict
from rating_worker.queries.reader import Reader, no_such_player
from rating_worker.queries.reports import HeadToHead, History, HistoryRow
from rating_worker.store.landmarks import Landmarks
from rating_worker.store.other_games import OtherGames

# Where the chains go on from, then the record and the row within it that the last page ended on.
_CURSOR = re.compile(r"(\d{1,14})-(\d{1,14})-(\d{1,5})", re.ASCII)
_NEWEST = 2**47
_MOST_RECORDS_SEARCHED = 1000


def records_of(reader: Reader, player_id: str, number: int) -> Iterator[tuple[int, Record]]:
    """One account's own, newest first, from the record with this number."""
    return reader.journal.chain(player_id, number)


def history(
    reader: Reader,
    player_id: str,
    limit: int,
    cursor: str | None,
    opponent: str | None = None,
    all_classes: bool = False,
) -> History:
    """`all_classes` adds the aborted, abandoned, computer and offline games."""
    if limit < 1:
        raise SettingError("Give a limit of 1 or more.")
    page = list(islice(history_rows(reader, player_id, cursor, opponent, all_classes), limit + 1))
    return History(
        rows=[row for _, row in page[:limit]],
        next_cursor=page[limit - 1][0] if len(page) > limit else None,
        head_to_head=head_to_head(reader, player_id, opponent) if opponent and not cursor else None,
    )


def history_rows(
    reader: Reader, player_id: str, cursor: str | None, opponent: str | None, all_classes: bool
) -> Iterator[tuple[str, HistoryRow]]:
    """Newest first, each with the cursor that goes on after it."""
    own, theirs = reader.ids_of(player_id), opponent and either_account(reader, opponent)
    start, shown = _NEWEST, (_NEWEST, 0)
    if cursor is not None:
        match = _CURSOR.fullmatch(cursor)
        start, number, index = map(int, match.groups()) if match else (0, 0, 0)
        if next(record_numbers(reader, own, start, all_classes), None) != start:
            raise SettingError("This cursor is not one of this player's. Begin again without it.")
        shown = number, -index
    numbers = record_numbers(reader, own, start, all_classes)
    for resume, number in _with_adoptions(reader, numbers):
        verdict = reader.journal[number].verdict
        if number <= shown[0] and (not theirs or (verdict and opposed(verdict, own, theirs))):
            for index, row in enumerate(rows_of(reader, number, own)):
                if (number, -index) < shown:
                    yield f"{resume}-{number}-{index}", row


def record_numbers(
    reader: Reader, own: list[str], through: int = _NEWEST, all_classes: bool = False
) -> Iterator[int]:
    """Of all the accounts in `own`, as `Reader.ids_of` gives them. From that record down."""
    accounts = reader.stored.accounts(own)
    chains = [_chain(reader, id_, each.latest_record, through) for id_, each in accounts.items()]
    others = OtherGames(reader.stored)
    if all_classes:
        chains += (others.through(player_id, through) for player_id in own)
    if not (accounts or (all_classes and any(others.through(own[0], _NEWEST)))):
        raise no_such_player(own[0])
    return (number for number, _ in groupby(heapq.merge(*chains, reverse=True)))


def _chain(reader: Reader, player_id: str, latest: int, through: int) -> Iterator[int]:
    if 0 < through < latest and player_id in reader.journal[through].previous:
        latest = through
    elif through < latest:
        nearby = Landmarks(reader.stored).next_stop(player_id, through)
        # One may be newer than the account as it was read.
        latest = min(nearby or latest, latest)
    return (number for number, _ in reader.journal.chain(player_id, latest) if number <= through)


def _with_adoptions(reader: Reader, numbers: Iterator[int]) -> Iterator[tuple[int, int]]:
    """An adoption is in everybody's history, but in nobody's chain."""
    adoptions = [adoption.record for adoption in reader.totals.adoptions]
    for number in numbers:
        while adoptions and adoptions[-1] > number:
            yield number, adoptions.pop()
        yield number, number


def rows_of(reader: Reader, number: int, own: list[str]) -> list[HistoryRow]:
    """What one record shows in the history of these accounts: a row for each standing it moved."""
    record = reader.journal[number]
    verdict = record.verdict
    if record.kind == "named":
        return []
    row = HistoryRow(
        class_=verdict.game_class if verdict and record.kind == "game" else record.kind,
        game_id=verdict.game_id if verdict else None,
        note=_note(reader, number, record),
        occurred_at=record.at,
        log_id=record.log_id,
    )
    # Two, in a game between accounts that have since been merged.
    seats = [seat for seat, id_ in enumerate(verdict.accounts) if id_ in own] if verdict else []
    if verdict and seats:
        if record.kind == "game" and verdict.moves:
            return [
                _moved(_seated(row, verdict, seat), pool, move.delta, move.old_rating + move.delta)
                for pool, moves in verdict.moves.items()
                for seat, move in zip(seats, map(moves.__getitem__, seats), strict=True)
            ]
        row = _seated(row, verdict, seats[0])
    changes = (each for each in record.adjustments if each.player_id in own)
    return [
        _moved(row, each.pool, each.delta, each.rating, made_the_standing(reader, number, each))
        for each in changes
    ] or [row]


def made_the_standing(reader: Reader, number: int, change: Adjustment) -> bool:
    """A set or a merge that did so has recorded a change from the starting rating."""
    record = reader.journal[number]
    if record.verdict:
        return False
    if change.rating - change.delta != reader.ruleset_at(number).starting_rating:
        return False
    earlier = records_of(reader, change.player_id, record.previous[change.player_id])
    return not any(
        (each.verdict and change.pool in each.verdict.moves)
        or any(other.pool == change.pool for other in each.adjustments)
        for _, each in islice(earlier, _MOST_RECORDS_SEARCHED)
    )


def _note(reader: Reader, number: int, record: Record) -> str | None:
    if record.kind == "merge":
        new, old = record.previous
        return "; ".join(filter(None, [f"{old} into {new}", record.note]))
    return reader.ruleset_at(number).name if record.kind == "ruleset" else record.note


def _moved(row: HistoryRow, pool: str, delta: int, rating: int, first: bool = False) -> HistoryRow:
    return row.model_copy(update={"pool": pool, "delta": delta, "rating": rating, "first": first})


def _seated(row: HistoryRow, verdict: Verdict, seat: int) -> HistoryRow:
    contest, facts = verdict.contest, dict[str, object]()
    if (other := contest.sole_opponent(seat)) is not None:
        facts["opponent_id"] = verdict.accounts[other]
    if contest.places:
        facts |= {"score": contest.scores[seat], "outcome": contest.finishes[seat]}
    if not contest.has_first_seat:
        place = contest.places[contest.side_of[seat]] if contest.places else None
        facts |= {"place": place, "sides": len(contest.sides)}
    return row.model_copy(update=facts)


def head_to_head(
    reader: Reader, player_id: str, opponent: str, among: Iterable[int] | None = None
) -> HeadToHead:
    """Over their rated and casual games on different sides, each as it stands now.

    `among` are the newest of the player's records, if not all are to be read.
    """
    own, theirs = reader.ids_of(player_id), either_account(reader, opponent)
    seen, signs = set(), Counter[int]()
    for number in record_numbers(reader, own) if among is None else among:
        record = reader.journal[number]
        if not (verdict := record.verdict):
            continue
        stands = verdict.game_id not in seen and record.kind != "annulment" and verdict.in_history
        if record.replaces:
            seen.add(verdict.game_id)
        if stands and (sides := opposed(verdict, own, theirs)):
            mine, other = (verdict.contest.places[side] for side in sides)
            signs[(mine < other) - (mine > other)] += 1
    return HeadToHead(opponent_id=opponent, wins=signs[1], draws=signs[0], losses=signs[-1])


def either_account(reader: Reader, player_id: str) -> list[str]:
    """Every id of the person, whichever of them is given."""
    reader.account(player_id)
    return reader.ids_of(reader.state().holder(player_id))


def opposed(verdict: Verdict, own: list[str], theirs: list[str]) -> tuple[int, int] | None:
    """The two players' sides, if both played, and not on the same."""
    side_of = dict(zip(verdict.accounts, verdict.contest.side_of, strict=True))
    pairs = ((side_of[a], side_of[b]) for a in own for b in theirs if a in side_of and b in side_of)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)
