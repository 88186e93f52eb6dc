"""A player's whole time in one pool, at a cost that does not grow with it.

The newest records are read one by one. Of those before them, only some landmarks and the very first
are.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby, islice
from typing import NamedTuple

from rating_worker.ledger.records import Record, Verdict
from rating_worker.ledger.state import Account
from rating_worker.queries.history import record_numbers, records_of
from rating_worker.queries.reader import Reader
from rating_worker.queries.timeline import happened_at, seat_of
from rating_worker.rules.contest import Finish
from rating_worker.store.landmarks import Landmarks

RECENT_RECORDS = 1000
_MOST_LANDMARKS = 100
_RIVALS = 5
_MOST_REMEMBERED = 100


class Point(NamedTuple):
    rating: int
    at: datetime
    # The kind of record that led here, or "start" or "latest".
    kind: str
    # How many games lie between the point before and this one, and at least 1.
    stride: int = 1


class Win(NamedTuple):
    opponent_rating: int
    opponent_id: str | None
    game_id: str


@dataclass
class Form:
    """Of the games among the newest records, each as it stands after any correction."""

    games: int = 0
    streak: tuple[Finish, int] | None = None
    most_wins_in_a_row: int = 0
    # Against a single opponent.
    best_win: Win | None = None
    # Those most often met.
    rivals: dict[str, Counter[Finish]] = field(default_factory=dict)


@dataclass(frozen=True)
class Career:
    # Oldest first.
    points: list[Point]
    form: Form
    every_record_read: bool
    # False only in a long history from before landmarks were kept.
    from_the_start: bool


# Those whose careers cost the most to read are also the most looked at.
_remembered: dict[object, Career] = {}


def career(reader: Reader, player_id: str, pool: str) -> Career:
    account = reader.account(player_id)
    # Within a generation, a record changes only if Redis goes back. It then has another entry.
    newest = account.latest_record, reader.journal[account.latest_record].log_id
    key = *reader.stored.expected, *newest, player_id, pool
    if (found := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = _read(reader, player_id, account, pool)
    return found


def _read(reader: Reader, player_id: str, account: Account, pool: str) -> Career:
    def walk(number: int) -> list[Record]:
        chain = islice(records_of(reader, player_id, number), RECENT_RECORDS)
        return [record for _, record in chain]

    recent = walk(account.latest_record)
    unread, sample, first = recent[-1].previous[player_id], [], []
    if unread:
        marks = Landmarks(reader.stored)
        oldest, *later = marks.spread(player_id, unread + 1, _MOST_LANDMARKS) or [unread]
        first, sample = walk(oldest), [reader.journal[number] for number in later]
    records = [*reversed(first), *sample, *reversed(recent)]
    points = list(_points(records, player_id, pool))
    standing = account.standings[pool]
    if points and points[-1].rating != standing.rating:
        # The pool's last game is neither among the newest records nor a landmark.
        points.append(Point(standing.rating, points[-1].at, "latest"))
    own, more = [player_id, *account.absorbed], unread
    if account.absorbed:
        # The chart follows one account's rating, but the games of all are the player's.
        numbers = record_numbers(reader, own)
        recent = [reader.journal[number] for number in islice(numbers, RECENT_RECORDS)]
        more = next(numbers, 0)
    return Career(
        points,
        _form(recent, own, pool),
        every_record_read=not more,
        from_the_start=not records[0].previous[player_id],
    )


def _points(oldest_first: Iterable[Record], player_id: str, pool: str) -> Iterator[Point]:
    begun, games = False, None
    for record in oldest_first:
        verdict, at = record.verdict, happened_at(record)
        if record.kind == "game" and verdict and pool in verdict.moves:
            move = verdict.moves[pool][verdict.accounts.index(player_id)]
            if not (begun or move.old_games):
                yield Point(move.old_rating, at, "start")
            stride = 1 if games is None else max(move.old_games - games, 1)
            yield Point(move.old_rating + move.delta, at, "game", stride)
            begun, games = True, move.old_games
        for change in record.adjustments:
            if (change.player_id, change.pool) == (player_id, pool):
                yield Point(change.rating, at, record.kind)
                # A set may bring a count of games that were played elsewhere.
                begun, games = True, None if record.kind == "set" else games


def _standing_games(newest_first: Iterable[Record]) -> list[Verdict]:
    """The latest version of each that is not annulled, in the place of its first. Newest first."""
    latest: dict[str, Record] = {}
    for record in newest_first:
        if verdict := record.verdict:
            latest[verdict.game_id] = latest.pop(verdict.game_id, record)
    return [each.verdict for each in latest.values() if each.verdict and each.kind != "annulment"]


def _form(newest_first: list[Record], own: list[str], pool: str) -> Form:
    finishes: list[Finish] = []
    wins: list[Win] = []
    met: defaultdict[str, Counter[Finish]] = defaultdict(Counter)
    for verdict in _standing_games(newest_first):
        if pool not in verdict.moves or (seat := seat_of(verdict, own)) is None:
            continue
        finishes.append(verdict.contest.finishes[seat])
        if (other := verdict.contest.sole_opponent(seat)) is not None:
            opponent = verdict.accounts[other]
            if finishes[-1] == "win":
                wins.append(Win(verdict.moves[pool][other].old_rating, opponent, verdict.game_id))
            if opponent is not None:
                met[opponent][finishes[-1]] += 1
    runs = [(finish, len(list(run))) for finish, run in groupby(finishes)]
    return Form(
        len(finishes),
        runs[0] if runs else None,
        max((length for finish, length in runs if finish == "win"), default=0),
        max(wins, key=lambda win: win.opponent_rating, default=None),
        dict(sorted(met.items(), key=lambda rival: -rival[1].total())[:_RIVALS]),
    )
