"""Some of each account's records, in a sorted set in text order, and the older in the database."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from rating_worker.store.commit import Argument, Commit
from rating_worker.store.keys import StateKeys

if TYPE_CHECKING:
    from rating_worker.store.stored import StoredState

NEWEST = 2**48 - 1


def member(player_id: str, number: int) -> bytes:
    return player_id.encode() + b"\0" + number.to_bytes(6)


def write_members(commit: Commit, key: str, members: list[bytes]) -> None:
    if members:
        scored: list[Argument] = [part for each in members for part in (0, each)]
        commit.require_type(key, "zset")
        commit.write_many("ZADD", key, scored)


class RecordIndex(ABC):
    # Before each of its members in the database, where all indexes share a table.
    TAG: ClassVar[bytes]

    def __init__(self, stored: "StoredState") -> None:
        self._stored = stored

    @abstractmethod
    def _key(self, keys: StateKeys) -> str: ...

    def _between(
        self, player_id: str, after: int, through: int, most: int | None = None, down: bool = False
    ) -> list[int]:
        """The numbers of their records, upward unless `down`."""
        low, high = b"(" + member(player_id, after), b"[" + member(player_id, through)
        span = (high, low, "BYLEX", "REV") if down else (low, high, "BYLEX")
        key = self._key(self._stored.keys)
        (members,) = self._stored.read([("ZRANGE", key, *span, "LIMIT", 0, most or -1)])
        boundary = self._stored.offloaded.records
        recent = [number for number in _numbers(members) if number > boundary]
        if after >= boundary or (down and len(recent) == most):
            return recent
        low, high = (self.TAG + member(player_id, n) for n in (after, min(through, boundary)))
        old = _numbers(self._stored.from_database(lambda old: old.marks(low, high, most, down)))
        return (recent + old if down else old + recent)[:most]


def _numbers(members: list[bytes]) -> list[int]:
    return [int.from_bytes(each[-6:]) for each in members]
