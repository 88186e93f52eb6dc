"""Reads the indexes of records: the newer members from Redis, and the older from the database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rating_worker.store.database.tables import Tables
from rating_worker.store.formats.indexes import (
    COMPLETE,
    CORRECTIONS,
    LANDMARK_TAG,
    OTHER_GAME_TAG,
    TOURNAMENT,
    correction_at,
    member,
    numbers_in,
)
from rating_worker.store.state.keys import StateKeys
from rating_worker.store.state.stored import StoredState

NEWEST = 2**48 - 1
_AT_ONCE = 100


class RecordIndex(ABC):
    # The prefix of this index's members in the database, where all indexes share a table.
    TAG: ClassVar[bytes]

    def __init__(self, stored: StoredState) -> None:
        self._stored = stored

    @abstractmethod
    def _key(self, keys: StateKeys) -> str: ...

    def _between(
        self, player_id: str, after: int, through: int, most: int | None = None, down: bool = False
    ) -> list[int]:
        """The numbers of the player's records in that range, ascending unless `down`."""
        low, high = b"(" + member(player_id, after), b"[" + member(player_id, through)
        span = (high, low, "BYLEX", "REV") if down else (low, high, "BYLEX")
        key = self._key(self._stored.keys)
        (members,) = self._stored.read([("ZRANGE", key, *span, "LIMIT", 0, most or -1)])
        boundary = self._stored.offloaded.records
        recent = [number for number in numbers_in(members) if number > boundary]
        if after >= boundary or (down and len(recent) == most):
            return recent
        low, high = (self.TAG + member(player_id, n) for n in (after, min(through, boundary)))
        old = numbers_in(self._stored.from_database(lambda old: old.marks(low, high, most, down)))
        return (recent + old if down else old + recent)[:most]


class Landmarks(RecordIndex):
    """A sample of each player's records, as entry points into the middle of a long history."""

    TAG = LANDMARK_TAG

    def _key(self, keys: StateKeys) -> str:
        return keys.landmarks

    def next_stop(self, player_id: str, number: int) -> int | None:
        """The number of the player's first landmark after record `number`, if there is one."""
        return next(iter(self._between(player_id, number, NEWEST, most=1)), None)


class OtherGames(RecordIndex):
    TAG = OTHER_GAME_TAG

    def _key(self, keys: StateKeys) -> str:
        return keys.other_games

    def are_complete(self) -> bool:
        key = self._key(self._stored.keys)
        return self._stored.read([("ZSCORE", key, COMPLETE)])[0] is not None

    def next_stop(self, player_id: str, number: int) -> int | None:
        """The latest record from which `through` reaches `number` in one read. None if all do."""
        later = self._between(player_id, number, NEWEST, most=_AT_ONCE - 1)
        return later[-1] if len(later) == _AT_ONCE - 1 else None

    def of_tournament(self, name: str) -> list[int]:
        """The record numbers of all game versions labelled with this tournament, oldest first."""
        return self._between(TOURNAMENT + name, 0, NEWEST)

    def through(self, player_id: str, number: int) -> Iterator[int]:
        """The record numbers of the player's other games, from `number` down."""
        while numbers := self._between(player_id, 0, number, _AT_ONCE, down=True):
            yield from numbers
            number = numbers[-1] - 1

    def corrections(self, before: str | None) -> Iterator[int]:
        """The record numbers of corrections sent before the entry `before`, latest sent first."""
        stored, key = self._stored, self._key(self._stored.keys)
        end = correction_at(before) if before else CORRECTIONS + b"\xff"
        while True:
            span = b"(" + end, b"(" + CORRECTIONS, "BYLEX", "REV", "LIMIT", 0, _AT_ONCE
            (members,) = stored.read([("ZRANGE", key, *span)])
            if stored.offloaded.records:
                low, high = self.TAG + CORRECTIONS, self.TAG + end
                old = stored.from_database(
                    partial(Tables.marks, after=low, through=high, limit=_AT_ONCE + 1, down=True)
                )
                members += (mark.removeprefix(self.TAG) for mark in old if mark != high)
            if not (members := sorted(set(members), reverse=True)[:_AT_ONCE]):
                return
            yield from numbers_in(members)
            end = members[-1]
