"""What the fold remembers, where it reads it from, and what a batch changes."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol, get_args

import msgspec

from rating_schemas.fields import GameClass
from rating_worker.ledger.entries import START, Entry
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing

# Of stored state, of archives, and of the fold's behaviour.
FORMAT_VERSION = 1

CLASSES: tuple[str, ...] = get_args(GameClass)
OUTCOMES = (*CLASSES, "duplicate", "rejected", "correction", "ignored")


class Origin(msgspec.Struct, frozen=True):
    """All that decides ratings besides the log."""

    ruleset_json: str
    # `replay --ruleset` overrode the adoptions up to and including this entry.
    adoptions_overridden_through: str = START
    # Fingerprints of the rulesets that such replays displaced.
    earlier_rulesets: tuple[str, ...] = ()

    @property
    def ruleset(self) -> Ruleset:
        return Ruleset.from_json(self.ruleset_json)


class Adoption(msgspec.Struct, frozen=True):
    record: int
    fingerprint: str


class Totals(msgspec.Struct):
    """The part of the state that belongs to no one player or game."""

    counts: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))
    first_log_id: str | None = None
    records: int = 0
    event_ids: int = 0
    pools: list[str] = []
    adoptions: list[Adoption] = []

    @property
    def entries(self) -> int:
        return sum(self.counts.values())


class Account(msgspec.Struct, gc=False):
    name: str | None = None
    hidden: bool = False
    computer: bool = False
    last_rated_at: datetime | None = None
    latest_record: int = 0
    standings: dict[str, Standing] = {}

    def board_rating(self, pool: str) -> int | None:
        standing = self.standings.get(pool)
        return standing.rating if standing and standing.listed and not self.hidden else None


@dataclass(frozen=True, slots=True)
class Rejection:
    entry: Entry
    game_id: str | None
    error: str


@dataclass(slots=True)
class Changes:
    # Each that the batch names and that exists. Tracking which of them changed would cost more.
    accounts: dict[str, Account] = field(default_factory=dict)
    # Pool -> whose standing or board row there must be written, with repeats. None is a guest.
    pools: defaultdict[str, list[str | None]] = field(default_factory=lambda: defaultdict(list))
    # Accounts that a search must now find differently -> the name that they had before.
    former_names: dict[str, str | None] = field(default_factory=dict)
    # Game id -> the number of its latest record.
    games: dict[str, int] = field(default_factory=dict)
    event_ids: set[str] = field(default_factory=set)
    pages: dict[int, bytes] = field(default_factory=dict)
    # Each is the JSON of a `rating.changed`.
    announcements: list[bytes] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


class Source(Protocol):
    """Saved state. Each answer leaves out what does not exist."""

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]: ...

    def finding_games(self, game_ids: Collection[str]) -> AbstractContextManager[dict[str, int]]:
        """The look-up runs beside the block, and the dictionary is filled when that ends."""

    def event_ids(self, event_ids: Collection[str]) -> set[str]: ...

    def page(self, number: int) -> bytes | None: ...
