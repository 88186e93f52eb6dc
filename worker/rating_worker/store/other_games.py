"""The aborted, abandoned, computer and offline games of each account, which no history links.

A sorted set in text order lists their records, as for landmarks. Format 1 had none, so a realm
from then lists its older ones only after a replay.
"""

from collections.abc import Iterator, Mapping

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.store.keys import StateKeys
from rating_worker.store.record_index import NEWEST, RecordIndex, member

# A member once the journal's first page has been gone through. No id is empty.
COMPLETE = b"\0"
_AT_ONCE = 100


def other_games_of(pages: Mapping[int, list[Record]]) -> list[bytes]:
    members = []
    for page, records in pages.items():
        for number, record in enumerate(records, page * PAGE_RECORDS + 1):
            verdict = record.verdict
            if verdict and not verdict.moves and not verdict.in_history:
                for player_id in verdict.accounts:
                    if player_id is not None and player_id not in record.previous:
                        members.append(member(player_id, number))
    return members


class OtherGames(RecordIndex):
    TAG = b"o"

    def _key(self, keys: StateKeys) -> str:
        return keys.other_games

    def are_complete(self) -> bool:
        key = self._key(self._stored.keys)
        return self._stored.read([("ZSCORE", key, COMPLETE)])[0] is not None

    def next_stop(self, player_id: str, number: int) -> int | None:
        """A record from which `through` gets back to this one in a single read."""
        later = self._between(player_id, number, NEWEST, most=_AT_ONCE - 1)
        return later[-1] if len(later) == _AT_ONCE - 1 else None

    def through(self, player_id: str, number: int) -> Iterator[int]:
        """The numbers of their records, from this one down."""
        while numbers := self._between(player_id, 0, number, _AT_ONCE, down=True):
            yield from numbers
            number = numbers[-1] - 1
