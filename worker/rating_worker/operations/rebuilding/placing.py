"""Gives each back-filled game its place: just before the first entry whose time is later."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Self

from rating_schemas.fields import EPOCH
from rating_worker.ledger.hindsight import sent_in
from rating_worker.ledger.times import time_of_entry
from rating_worker.rules.match import Match
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.scratch import temporary_database
from rating_worker.wire.entries import BACKFILL, Entry, Parsed, parse, parse_all
from rating_worker.wire.ids import START

Batch = tuple[list[Entry], list[Parsed]]
_NEVER = 2**62


def is_backfill(event: Parsed) -> bool:
    return type(event) is Match and event.is_backfill


class Placing:
    """The games wait on disk, so memory does not grow with their number."""

    def __init__(self) -> None:
        self.has_games = False
        self._database = temporary_database(
            "CREATE TABLE games (time INTEGER, log_id TEXT, data BLOB);"
            "CREATE INDEX by_id ON games (log_id);"
        )

    def __del__(self) -> None:
        self._database.close()

    @classmethod
    def of(cls, log: Iterable[list[Entry]]) -> Self:
        """Returns a `Placing` that holds every game in the log that was sent as a back-fill."""
        placing = cls()
        for entries in log:
            marked = ((entry, parse(entry[1])) for entry in entries if entry[1][2:] == BACKFILL)
            placing.add((entry, event) for entry, event in marked if is_backfill(event))
        return placing

    def game(self, log_id: str) -> Match | None:
        rows = self._database.execute("SELECT data FROM games WHERE log_id = ?", [log_id])
        return next((it for (data,) in rows if type(it := parse([b"data", data])) is Match), None)

    def add(self, games: Iterable[tuple[Entry, Parsed]]) -> None:
        rows = [
            (_microseconds(event, log_id), log_id, fields[1]) for (log_id, fields), event in games
        ]
        self._database.executemany("INSERT INTO games VALUES (?, ?, ?)", rows)
        self.has_games |= bool(rows)

    def merged(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yields the log with back-filled games moved. Each takes the id of the entry after it."""
        in_order = self._in_order(batches)
        while some := list(islice(in_order, BATCH)):
            yield [entry for entry, _ in some], [event for _, event in some]

    def _in_order(self, batches: Iterable[Batch]) -> Iterator[tuple[Entry, Parsed]]:
        waiting = self._database.execute("SELECT * FROM games ORDER BY time, rowid")
        first, log_id = waiting.fetchone(), START

        def earlier_than(time: int, place: str) -> Iterator[tuple[Entry, Parsed]]:
            nonlocal first
            while first and first[0] < time:
                game = parse(fields := [b"data", first[2]])
                assert isinstance(game, Match)
                game.sent_in, first = first[1], waiting.fetchone()
                yield (place, fields), game

        for entries, events in batches:
            moved = self._among(entries) if any(map(is_backfill, events)) else set()
            for entry, event in zip(entries, events, strict=True):
                log_id, is_moved = entry[0], entry[0] in moved
                # Adding `is_moved` makes sure that no game is placed later than its own entry.
                yield from earlier_than(_microseconds(event, log_id) + is_moved, log_id)
                if not is_moved:
                    yield entry, event
        # Only the games of a dry run can be left, since they have no entry in the log.
        yield from earlier_than(_NEVER, log_id)

    def _among(self, entries: list[Entry]) -> set[str]:
        query = "SELECT log_id FROM games WHERE log_id IN (SELECT value FROM json_each(?))"
        rows = self._database.execute(query, [json.dumps([log_id for log_id, _ in entries])])
        return {log_id for (log_id,) in rows}


def in_time_order(read: Callable[[], Iterator[list[Entry]]]) -> Callable[[], Iterator[list[Entry]]]:
    """Wraps `read` to yield back-filled games at their time, as plain games with their log ids."""
    placing = Placing.of(read())

    def read_in_order() -> Iterator[list[Entry]]:
        for entries, events in placing.merged((it, parse_all(it)) for it in read()):
            pairs = zip(entries, events, strict=True)
            yield [(sent_in(event, log_id), fields) for (log_id, fields), event in pairs]

    return read_in_order if placing.has_games else read


def _microseconds(event: Parsed, log_id: str) -> int:
    return (time_of_entry(event, log_id) - EPOCH) // timedelta(microseconds=1)
