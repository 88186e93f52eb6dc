"""The aborted, abandoned, computer and offline games of each account, which no history links.

A sorted set in text order lists their records, as for landmarks. Format 1 had none, so a realm
from then lists its older ones only after a replay.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.store.commit import Argument, Commit
from rating_worker.store.keys import StateKeys
from rating_worker.store.landmarks import member, nth_after
from rating_worker.store.server import Command

# There once the journal's first page has been gone through. No id is empty.
_COMPLETE = b"\0"
_AT_ONCE = 100


def write_other_games(commit: Commit, keys: StateKeys, pages: Mapping[int, list[Record]]) -> None:
    members: list[Argument] = [0, _COMPLETE] if 0 in pages else []
    for page, records in pages.items():
        for number, record in enumerate(records, page * PAGE_RECORDS + 1):
            if not record.previous and record.kind == "game" and record.verdict:
                for player_id in filter(None, record.verdict.accounts):
                    members += 0, member(player_id, number)
    if members:
        commit.require_type(keys.other_games, "zset")
        commit.write_many("ZADD", keys.other_games, members)


class OtherGames:
    def __init__(self, read: Callable[[Sequence[Command]], list[Any]], keys: StateKeys) -> None:
        self._read = read
        self._key = keys.other_games

    def are_complete(self) -> bool:
        return self._read([("ZSCORE", self._key, _COMPLETE)])[0] is not None

    def next_stop(self, player_id: str, number: int) -> int | None:
        """A record from which `through` gets back to this one in a single read."""
        return nth_after(self._read, self._key, player_id, number, _AT_ONCE - 2)

    def through(self, player_id: str, number: int) -> Iterator[int]:
        """The numbers of their records, from this one down."""
        start, end = b"[" + member(player_id, number), b"(" + member(player_id, 0)
        options = "BYLEX", "REV", "LIMIT", 0, _AT_ONCE
        while members := self._read([("ZRANGE", self._key, start, end, *options)])[0]:
            yield from (int.from_bytes(each[-6:]) for each in members)
            start = b"(" + members[-1]
