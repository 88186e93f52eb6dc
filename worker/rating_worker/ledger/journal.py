"""The journal: a numbered record of every game and correction, kept in compressed pages.

Each record points to the one before it for each of its accounts. A player's history is that chain,
so it costs no key and no write of its own.

These structs are a storage format: add fields only at the end, with a default.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal

import msgspec
import zstandard

from rating_schemas.fields import GameClass, Kind, Result, Termination
from rating_worker.errors import StateDamaged
from rating_worker.rules.standing import Standing

# Enough for compression to pay, and small enough to write again with every single game.
PAGE_RECORDS = 32
_CACHED_PAGES = 256

RecordKind = Literal["game", "annulment", "correction", "set", "hidden", "shown", "ruleset"]


class Move(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a game did to one seat in one pool, with the part of the standing that decided it."""

    delta: int
    rating: int
    games: int
    peak: int
    exact_rating: float | None = None
    deviation: float | None = None
    volatility: float | None = None
    played_at: datetime | None = None

    def standing_before(self) -> Standing:
        glicko2 = self.exact_rating, self.deviation, self.volatility, self.played_at
        return Standing(self.rating, self.games, 0, 0, 0, self.peak, False, "", *glicko2)


def move_between(old: Standing, new: Standing) -> Move:
    if old.deviation is None:
        return Move(new.rating - old.rating, old.rating, old.games, old.peak)
    glicko2 = old.exact_rating, old.deviation, old.volatility, old.played_at
    return Move(new.rating - old.rating, old.rating, old.games, old.peak, *glicko2)


class Verdict(msgspec.Struct, array_like=True, gc=False):
    """A judged game. Pairs are white's, then black's. Only accounts are named, never guests."""

    game_id: str
    accounts: tuple[str | None, str | None]
    kinds: tuple[Kind, Kind]
    result: Result | None
    rated: bool | None
    termination: Termination
    half_moves: int | None
    game_class: GameClass
    reason: str
    moves: dict[str, tuple[Move, Move]]


class Adjustment(msgspec.Struct, array_like=True, gc=False):
    """What a correction did to one standing, all told."""

    player_id: str
    pool: str
    delta: int
    rating: int


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    kind: RecordKind
    log_id: str
    at: datetime
    # Account -> the number of its record before this one, or 0.
    previous: dict[str, int]
    verdict: Verdict | None = None
    adjustments: tuple[Adjustment, ...] = ()
    # The number of the game's record that this one annuls or corrects, or 0.
    replaces: int = 0
    # The reason given for a correction, or an adopted ruleset as JSON.
    note: str | None = None


_encode_page = msgspec.msgpack.Encoder().encode
_decode_page = msgspec.msgpack.Decoder(list[Record]).decode


class Journal:
    """Records are numbered from 1. Packing each page as it fills is quicker than all at the end."""

    def __init__(self, length: int, load_page: Callable[[int], bytes | None]) -> None:
        self.length = length
        self._load_page = load_page
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        # The last page, while it has room. None until the first append loads it.
        self._open: list[Record] | None = None
        self._taken_through = length
        self._unsaved: dict[int, bytes] = {}
        self._being_saved: dict[int, bytes] = {}
        self._cache: dict[int, list[Record]] = {}

    def __getitem__(self, number: int) -> Record:
        page, slot = divmod(number - 1, PAGE_RECORDS)
        records = self._page(page)
        if slot >= len(records):
            raise StateDamaged(f"Record {number} of the journal is missing")
        return records[slot]

    def after(self, number: int) -> Iterator[Record]:
        """Oldest first."""
        return map(self.__getitem__, range(number + 1, self.length + 1))

    def versions(self, number: int) -> Iterator[Record]:
        """One game's records, from this one back to the first."""
        while number:
            record = self[number]
            yield record
            number = record.replaces

    def append(self, record: Record) -> None:
        records = self._open
        if records is None:
            records = self._open = list(self.after(self.length - self.length % PAGE_RECORDS))
            self._cache.clear()
        records.append(record)
        self.length += 1
        if len(records) == PAGE_RECORDS:
            self._pack(records)
            records.clear()

    def take_unsaved(self) -> dict[int, bytes]:
        if self._open and self.length > self._taken_through:
            self._pack(self._open)
        # The next batch may begin before these have been saved.
        self._being_saved, self._unsaved = self._unsaved, {}
        self._taken_through = self.length
        self._cache.clear()
        return self._being_saved

    def _pack(self, last_page: list[Record]) -> None:
        packed = self._compressor.compress(_encode_page(last_page))
        self._unsaved[(self.length - 1) // PAGE_RECORDS] = packed

    def _page(self, page: int) -> list[Record]:
        if self._open is not None and page == self.length // PAGE_RECORDS:
            return self._open
        if records := self._cache.get(page):
            return records
        if len(self._cache) >= _CACHED_PAGES:
            self._cache.clear()
        packed = self._unsaved.get(page) or self._being_saved.get(page) or self._load_page(page)
        try:
            records = _decode_page(zstandard.decompress(packed or b""))
        except (zstandard.ZstdError, msgspec.DecodeError):
            raise StateDamaged(f"Page {page} of the journal is missing or unreadable") from None
        self._cache[page] = records
        return records
