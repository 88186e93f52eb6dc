"""Ways into the middle of a long history, which otherwise has to be walked from its newest record.

One record in 128 is a landmark, and a sorted set in text order lists it under each of its accounts.
So an account's landmarks are an even sample of its history, and rating a game does nothing for it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from zlib import crc32

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.store.commit import Argument, Commit
from rating_worker.store.keys import StateKeys
from rating_worker.store.server import Command

_PAGES_APART = 4
RECORDS_APART = _PAGES_APART * PAGE_RECORDS


def write_landmarks(commit: Commit, keys: StateKeys, pages: Mapping[int, list[Record]]) -> None:
    members: list[Argument] = []
    for page, records in pages.items():
        # Scattered, or the regular order of a league's games would pass some players by.
        run, place = divmod(page, _PAGES_APART)
        slot = crc32(b"%d" % run) % RECORDS_APART - place * PAGE_RECORDS
        if 0 <= slot < len(records):
            for player_id in records[slot].previous:
                members += 0, member(player_id, page * PAGE_RECORDS + slot + 1)
    if members:
        commit.require_type(keys.landmarks, "zset")
        commit.write_many("ZADD", keys.landmarks, members)


def member(player_id: str, number: int) -> bytes:
    return player_id.encode() + b"\0" + number.to_bytes(6)


def nth_after(
    read: Callable[[Sequence[Command]], list[Any]], key: str, player_id: str, number: int, n: int
) -> int | None:
    span = b"(" + member(player_id, number), b"(" + player_id.encode() + b"\1"
    (members,) = read([("ZRANGE", key, *span, "BYLEX", "LIMIT", n, 1)])
    return int.from_bytes(members[0][-6:]) if members else None


class Landmarks:
    """Answers are numbers of records, oldest first."""

    def __init__(self, read: Callable[[Sequence[Command]], list[Any]], keys: StateKeys) -> None:
        self._read = read
        self._key = keys.landmarks

    def next_stop(self, player_id: str, number: int) -> int | None:
        """The first after this record."""
        return nth_after(self._read, self._key, player_id, number, 0)

    def spread(self, player_id: str, before: int, most: int) -> list[int]:
        """The oldest, and others at even distances up to that record."""
        ends = [b"(" + member(player_id, number) for number in (0, before)]
        first, end = self._read([("ZLEXCOUNT", self._key, "-", each) for each in ends])
        ranks = range(first, end, max(-((first - end) // most), 1))
        found = self._read([("ZRANGE", self._key, rank, rank) for rank in ranks])
        # A commit between the two reads may have moved the ranks by a few.
        own = player_id.encode() + b"\0"
        numbers = {int.from_bytes(m[-6:]) for reply in found for m in reply if m[:-6] == own}
        return sorted(number for number in numbers if number < before)
