"""A player's whole career in one pool, read in a time that does not grow with its length.

The newest records are all read. Of the older ones, only those sampled in the standing's `Course`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby, islice
from typing import NamedTuple

from rating_worker.ledger.changes import changes
from rating_worker.ledger.holders import was_dropped
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.records import CAUSE_OF
from rating_worker.ledger.state import Account
from rating_worker.ledger.view import GameView
from rating_worker.queries.items import Chain, happened_at
from rating_worker.queries.reader import Reader
from rating_worker.rules.aliases import is_alias
from rating_worker.rules.contest import Finish

RECENT_RECORDS = 1000
_RIVALS = 5
_MOST_REMEMBERED = 100


class Point(NamedTuple):
    rating: int
    at: datetime
    # The kind of record that led here, or "start" or "latest".
    kind: str
    # How many games lie between the point before and this one, and at least 1.
    stride: int = 1
    # The account's id, if a merge has since discarded this rating in favour of another account's.
    dropped: str | None = None


class Win(NamedTuple):
    opponent_rating: int
    opponent_id: str | None
    game_id: str


@dataclass
class Form:
    """Statistics of the games in the newest records, each as it stands after any correction."""

    games: int = 0
    streak: tuple[Finish, int] | None = None
    most_wins_in_a_row: int = 0
    # The win against the highest rating. Only games with a single opponent count.
    best_win: Win | None = None
    # The most frequent opponents -> the player's results against them.
    rivals: dict[str, Counter[Finish]] = field(default_factory=dict)


@dataclass(frozen=True)
class Career:
    # Oldest first.
    points: list[Point]
    form: Form
    every_record_read: bool
    # False only in a long history from before courses were kept.
    from_the_start: bool


# A cache, since the players with the longest careers are also the most looked at.
_remembered: dict[object, Career] = {}


def career(reader: Reader, player_id: str, pool: str) -> Career:
    account = reader.account(player_id)
    # Within a generation, only a rollback of Redis changes a record, and then its log id changes.
    newest = account.latest_record, reader.journal[account.latest_record].log_id
    key = *reader.stored.expected, *newest, reader.totals.merges, player_id, pool
    if (found := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = _read(reader, player_id, account, pool)
    return found


def _read(reader: Reader, player_id: str, account: Account, pool: str) -> Career:
    journal, chain = reader.journal, Chain(reader, player_id, pool=pool)
    unread = chain.numbers()
    recent = list(islice(unread, RECENT_RECORDS))
    every_record_read = not any(unread)
    numbers = sorted(set(recent).union(*(course.records for course in chain.courses)))
    state, found = reader.state(), []
    for id_ in chain.own_ids:
        for number, point in _points(journal, numbers, id_, pool):
            is_dropped = reader.totals.merges and was_dropped(state, id_, pool, number)
            found.append((number, point._replace(dropped=id_) if is_dropped else point))
    points = [point for _, point in sorted(found, key=lambda each: each[0])]
    rating = account.standings[pool].rating
    kept = [point for point in points if not point.dropped]
    if points and not (kept and kept[-1].rating == rating):
        # A recompute has kept a rating that rests on no game, or the pool has no course yet.
        points.append(Point(rating, points[-1].at, "latest"))
    games = sorted(journal.games(recent), key=lambda game: -game.first.number)
    return Career(
        points,
        _form(reader, games, chain.own_ids, pool),
        every_record_read,
        from_the_start=every_record_read or not reader.totals.sets_are_unnoted,
    )


def _points(
    journal: Journal, oldest_first: list[int], player_id: str, pool: str
) -> Iterator[tuple[int, Point]]:
    """Yields the chart's points for one account, each with the number of its record."""
    begun, games = False, None
    for number in oldest_first:
        record = journal[number]
        for change in (each for each in changes(record, [player_id]) if each.pool == pool):
            at = happened_at(journal, number)
            if record.kind == "game" and record.verdict:
                old_games = record.verdict.moves[pool][change.seat or 0].old_games
                if not (begun or old_games):
                    yield number, Point(change.old_rating, at, "start")
                stride = 1 if games is None else max(old_games - games, 1)
                yield number, Point(change.new_rating, at, "game", stride)
                games = old_games
            else:
                yield number, Point(change.new_rating, at, CAUSE_OF[record.kind])
                # A set or a merge can change the game count, so the next stride cannot be derived.
                games = None if record.kind in ("set", "merge") else games
            begun = True


def _form(reader: Reader, newest_first: list[GameView], own: list[str], pool: str) -> Form:
    finishes: list[Finish] = []
    wins: list[Win] = []
    met: defaultdict[str, Counter[Finish]] = defaultdict(Counter)
    holders = reader.holders({it for game in newest_first for it in game.verdict.accounts if it})
    for game in newest_first:
        verdict, seat = game.verdict, game.seat_of(own)
        if seat is None or not game.counts_for(seat, pool):
            continue
        finishes.append(verdict.contest.finishes[seat])
        if (other := verdict.contest.sole_opponent(seat)) is not None:
            opponent = holders.get(verdict.accounts[other] or "")
            if finishes[-1] == "win":
                wins.append(Win(verdict.moves[pool][other].old_rating, opponent, verdict.game_id))
            if opponent is not None and not is_alias(opponent):
                met[opponent][finishes[-1]] += 1
    runs = [(finish, len(list(run))) for finish, run in groupby(finishes)]
    return Form(
        len(finishes),
        runs[0] if runs else None,
        max((length for finish, length in runs if finish == "win"), default=0),
        max(wins, key=lambda win: win.opponent_rating, default=None),
        dict(sorted(met.items(), key=lambda rival: -rival[1].total())[:_RIVALS]),
    )
