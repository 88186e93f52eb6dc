"""A player's history as items, one for each record. Commands, clients and pages all show these."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice, takewhile

from rating_worker.ledger.changes import Change, changes
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.records import Record, RecordKind, Verdict
from rating_worker.ledger.times import arrival, occurred_at
from rating_worker.ledger.view import GameView
from rating_worker.queries.reader import Reader, no_such_player
from rating_worker.store.state.indexes import Landmarks

NEWEST = 2**47
_MOST_RECORDS_SEARCHED = 1000


@dataclass(slots=True)
class Item:
    number: int
    kind: RecordKind
    log_id: str
    occurred_at: datetime
    # Where it belongs on a time line.
    at: datetime
    verdict: Verdict | None
    # The player's seats. There are two in a game between accounts that have since been merged.
    own_seats: list[int]
    changes: list[Change]
    # The pools in which this set or merge created the standing, and so changed no earlier rating.
    first_in: list[str]
    note: str | None
    actor: str | None
    # In a merge: the account that goes, and the one that stays.
    merged: str | None
    merged_into: str | None

    @property
    def seat(self) -> int | None:
        return self.own_seats[0] if self.own_seats else None


class Chain:
    """The records of one person, newest first, and maybe only those of one opponent or pool."""

    def __init__(
        self,
        reader: Reader,
        player_id: str,
        opponent: str | None = None,
        all_classes: bool = False,
        pool: str | None = None,
    ) -> None:
        """`all_classes` adds the aborted, abandoned, computer and offline games."""
        self._reader, self._all_classes = reader, all_classes
        self.own_ids = reader.ids_of(player_id)
        self._accounts = reader.accounts(self.own_ids)
        self.pool = pool
        self.courses = [it.courses[pool] for it in self._accounts.values() if pool in it.courses]
        # No record outside this range of numbers concerns the pool.
        self.first, self.last = 1, NEWEST
        if self.courses and not reader.totals.sets_are_unnoted:
            self.first = min(course.first for course in self.courses)
            self.last = max(course.last for course in self.courses)
        if not (
            self._accounts or (all_classes and any(reader.other_games.through(player_id, NEWEST)))
        ):
            raise no_such_player(player_id)
        self.their_ids = None
        if opponent:
            reader.account(opponent)
            # Nobody is their own opponent.
            self.their_ids = [id_ for id_ in reader.person(opponent) if id_ not in self.own_ids]

    def numbers(self, through: int = NEWEST) -> Iterator[int]:
        """Yields the numbers of the person's records, from `through` down."""
        through = min(through, self.last)
        starts = {
            id_: self._start(id_, a.latest_record, through) for id_, a in self._accounts.items()
        }
        chains: list[Iterator[int]] = [
            (n for n in self._reader.journal.chain(starts) if n <= through)
        ]
        if self._all_classes:
            chains += (self._reader.other_games.through(id_, through) for id_ in self.own_ids)
        numbers = (number for number, _ in groupby(heapq.merge(*chains, reverse=True)))
        return takewhile(self.first.__le__, numbers)

    def read_ahead(self, count: int, through: int = NEWEST) -> None:
        """Prefetches about `count` records from `through` down, in few round trips.

        Each record points only to the previous one. But a course samples record numbers along the
        chain, so the stretches between the samples can be walked in parallel.
        """
        player_id, reader = self.own_ids[0], self._reader
        account = self._accounts.get(player_id)
        if not (account and account.courses):
            return
        course = account.courses.get(self.pool or "")
        course = course or max(account.courses.values(), key=lambda each: each.last)
        ways_in = [number for number in (*course.samples, course.last) if number <= through]
        starts = heads = ways_in[-1 - count // course.stride :]
        for _ in range(course.stride if len(starts) > 1 else 0):
            records = reader.journal.read_together(heads, reader.stored.pages_in_redis)
            earlier = (record.previous[player_id] for record in records)
            heads = [number for number in earlier if number and number not in starts]

    def next_stop(self, after: int) -> int | None:
        """Returns a record number from which `numbers` gets down to `after` in a few reads."""
        indexes = Landmarks(self._reader.stored), self._reader.other_games
        stops = (
            index.next_stop(player_id, after) for player_id in self.own_ids for index in indexes
        )
        return min(filter(None, stops), default=None)

    def page(self, through: int = NEWEST) -> Iterator[tuple[int, Item | None]]:
        """Yields (resume number, item) from `through` down. A record that is not shown gives None.

        Passing the resume number as `through` yields the same item again.
        """
        # A ruleset adoption shows in every player's history, but no player's records point to it.
        adoptions = [it.record for it in self._reader.totals.adoptions if it.record < self.last]
        for number in self.numbers(through):
            while adoptions and adoptions[-1] > number:
                yield number, self.item(adoptions.pop())
            yield number, self.item(number)

    def item(self, number: int) -> Item | None:
        reader, own_ids = self._reader, self.own_ids
        record = reader.journal[number]
        verdict, moved = record.verdict, changes(record, own_ids)
        is_against = self.their_ids is None or (
            verdict and verdict.opposing_seats(own_ids, self.their_ids)
        )
        if not is_against or record.kind == "named" or (record.kind == "refund" and not moved):
            return None
        if self.pool and record.kind != "ruleset":
            moved = [each for each in moved if each.pool == self.pool]
            if not moved:
                return None
        reason, actor = reader.reason_and_actor(record)
        time = occurred_at(record)
        merged_into, merged = record.previous if record.kind == "merge" else (None, None)
        return Item(
            number=number,
            kind=record.kind,
            log_id=record.shown_log_id,
            occurred_at=time,
            at=time if record.kind == "game" else happened_at(reader.journal, number),
            verdict=verdict,
            own_seats=[
                n for n, id_ in enumerate(verdict.accounts if verdict else ()) if id_ in own_ids
            ],
            changes=moved,
            first_in=[each.pool for each in moved if self._made_the_standing(number, record, each)],
            note=reader.rulesets.at(number).name if record.kind == "ruleset" else reason,
            actor=actor,
            merged=merged,
            merged_into=merged_into,
        )

    def _start(self, player_id: str, latest: int, through: int) -> int:
        """The number of a record of this account from which to walk down to `through`."""
        if 0 < through < latest and player_id in self._reader.journal[through].previous:
            return through
        if through < latest:
            landmark = Landmarks(self._reader.stored).next_stop(player_id, through)
            # The landmark may have been written after the account was read.
            return min(landmark or latest, latest)
        return latest

    def _made_the_standing(self, number: int, record: Record, change: Change) -> bool:
        """Whether this record is a set or a merge that created the standing.

        Such a record looks like a change from the starting rating, so earlier records are searched.
        """
        reader = self._reader
        if (
            record.verdict
            or change.old_rating != reader.rulesets.at(number).for_pool(change.pool).starting_rating
        ):
            return False
        assert change.player_id
        earlier = reader.journal.chain({change.player_id: record.previous[change.player_id]})
        return not any(
            other.pool == change.pool
            for each in islice(earlier, _MOST_RECORDS_SEARCHED)
            for other in changes(reader.journal[each], [change.player_id])
        )


def happened_at(journal: Journal, number: int) -> datetime:
    """A correction happened when it arrived, unless a recompute has put it in its game's place."""
    record = journal[number]
    if record.kind == "game":
        return occurred_at(record)
    return journal.game(number).time if record.is_version and record.sent_in else arrival(record)


def opponent_of(verdict: Verdict, seat: int, own_ids: Sequence[str]) -> str | None:
    """The opponent's id, if there was exactly one, with an account that is not the player's own."""
    other = verdict.contest.sole_opponent(seat)
    opponent = None if other is None else verdict.accounts[other]
    return None if opponent in own_ids else opponent


def rated_games_of(reader: Reader, player_id: str) -> Iterator[GameView]:
    """Yields the player's games that currently count as rated, newest first."""
    chain = Chain(reader, reader.state().holder(player_id))
    for game in reader.journal.games(chain.numbers()):
        if game.stands_as_rated and game.seat_of(chain.own_ids) is not None:
            yield game
