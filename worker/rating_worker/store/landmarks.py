"""Ways into the middle of a long history, which otherwise has to be walked from its newest record.

One record in 128 is a landmark, and a sorted set in text order lists it under each of its accounts.
So an account's landmarks are an even sample of its history, and rating a game does nothing for it.
"""

from collections.abc import Mapping
from zlib import crc32

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.store.keys import StateKeys
from rating_worker.store.record_index import NEWEST, RecordIndex, member

_PAGES_APART = 4
RECORDS_APART = _PAGES_APART * PAGE_RECORDS


def landmarks_of(pages: Mapping[int, list[Record]]) -> list[bytes]:
    members: list[bytes] = []
    for page, records in pages.items():
        # Scattered, or the regular order of a league's games would pass some players by.
        run, place = divmod(page, _PAGES_APART)
        slot = crc32(b"%d" % run) % RECORDS_APART - place * PAGE_RECORDS
        if 0 <= slot < len(records):
            number = page * PAGE_RECORDS + slot + 1
            members += (member(player_id, number) for player_id in records[slot].previous)
    return members


class Landmarks(RecordIndex):
    """Answers are numbers of records, oldest first."""

    TAG = b"l"

    def _key(self, keys: StateKeys) -> str:
        return keys.landmarks

    def next_stop(self, player_id: str, number: int) -> int | None:
        """The first after this record."""
        return next(iter(self._between(player_id, number, NEWEST, most=1)), None)

    def spread(self, player_id: str, before: int, most: int) -> list[int]:
        """The oldest, and others at even distances up to that record."""
        numbers = self._between(player_id, 0, max(before - 1, 0))
        return numbers[:: max(-(-len(numbers) // most), 1)]
