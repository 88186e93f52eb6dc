"""What the fold remembers, where it reads it from, and what a batch changes."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple, Protocol, get_args

import msgspec

from rating_schemas import GameAnnulled
from rating_schemas.fields import GameClass
from rating_worker.ledger.entries import START, Entry, id_order
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.rules.match import Match
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing

CLASSES: tuple[str, ...] = get_args(GameClass)
OUTCOMES = (*CLASSES, "duplicate", "rejected", "correction", "ignored")
# One for all accounts, since few ever need their own.
_NOWHERE: Mapping[str, int] = MappingProxyType({})


class Origin(msgspec.Struct, frozen=True):
    """All that decides ratings besides the log."""

    ruleset_json: str
    # `replay --ruleset` overrode the adoptions up to and including this entry.
    adoptions_overridden_through: str = START
    # Fingerprints of the rulesets that such replays displaced.
    earlier_rulesets: tuple[str, ...] = ()
    # A random mark of the latest `erase`. An archive with another mark names players differently.
    last_erasure: str = ""
    # `replay --recompute` moved the annulments and corrections through this entry to their games.
    recomputed_through: str = START
    # `replay --map-pool`: through that entry, a `rating.set` for the one pool goes to the other.
    pool_map: tuple[tuple[str, str], ...] = ()
    pools_mapped_through: str = START

    @property
    def ruleset(self) -> Ruleset:
        return Ruleset.from_json(self.ruleset_json)

    def mapped(self, pool: str, log_id: str) -> str:
        """A season's pool follows its all-time pool."""
        if not self.pool_map or id_order(log_id) > id_order(self.pools_mapped_through):
            return pool
        all_time, at, season = pool.partition("@")
        return dict(self.pool_map).get(all_time, all_time) + at + season


class Adoption(msgspec.Struct, frozen=True):
    record: int
    fingerprint: str


class Totals(msgspec.Struct):
    """The part of the state that belongs to no one player or game."""

    # By the name of the outcome. A name that is not among the first ones appears when it occurs.
    counts: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))
    first_log_id: str | None = None
    records: int = 0
    event_ids: int = 0
    pools: list[str] = []
    adoptions: list[Adoption] = []
    # The most seats that a game has had.
    largest_game: int = 2
    # While these are 0, a game need not look for merged or banned accounts.
    merges: int = 0
    bans: int = 0
    # The latest time that a `clock.ticked` has told.
    clock: datetime | None = None
    # The record of the latest adoption that changed who is listed, or the divisions.
    listing_rules_since: int = 0

    @property
    def entries(self) -> int:
        return sum(self.counts.values())


def ruleset_at(origin: Origin, totals: Totals, journal: Journal, record: int) -> Ruleset:
    """The ruleset that was in force once the record with this number had been written."""
    earlier = [adoption.record for adoption in totals.adoptions if adoption.record <= record]
    return Ruleset.from_json(journal[earlier[-1]].note or "") if earlier else origin.ruleset


class Recent(msgspec.Struct, gc=False):
    """What recent.py has worked out of an account's records up to this one."""

    through: int
    # Pool -> the time of the last rated game there, if any.
    played: dict[str, datetime | None]
    # Day -> opponent -> rated games. Complete from its earliest day on.
    met: dict[int, dict[str, int]]


class Account(msgspec.Struct, gc=False):
    name: str | None = None
    hidden: bool = False
    computer: bool = False
    last_rated_at: datetime | None = None
    latest_record: int = 0
    standings: dict[str, Standing] = {}
    banned: bool = False
    merged_into: str | None = None
    # The accounts that were merged into it, directly or not.
    absorbed: tuple[str, ...] = ()
    # Pool -> the record of the latest merge that kept another account's rating over this one's.
    dropped_at: Mapping[str, int] = _NOWHERE
    recent: Recent | None = None


@dataclass(frozen=True, slots=True)
class Rejection:
    entry: Entry
    game_id: str | None
    error: str


@dataclass(slots=True)
class Changes:
    # Each that the batch names and that exists. Tracking which of them changed would cost more.
    accounts: dict[str, Account] = field(default_factory=dict)
    # Pool -> whose standing or board row there must be written, with repeats.
    pools: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # Accounts that a search must now find differently -> the name that they had before.
    former_names: dict[str, str | None] = field(default_factory=dict)
    # Game id -> the number of its latest record.
    games: dict[str, int] = field(default_factory=dict)
    event_ids: set[str] = field(default_factory=set)
    pages: dict[int, list[Record]] = field(default_factory=dict)
    # One for each entry, in order.
    outcomes: list[Outcome] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


class Amendment(NamedTuple):
    """An annulment or a correction."""

    log_id: str
    event: Match | GameAnnulled
    # By a fold without hindsight.
    accepted: bool


@dataclass(slots=True)
class Hindsight:
    """What a fold knows ahead of time, up to the origin's `recomputed_through`."""

    # By game id, oldest first.
    amendments: dict[str, list[Amendment]] = field(default_factory=dict)
    # By log id, what came of each that was applied before its entry.
    settled: dict[str, Outcome] = field(default_factory=dict)


class Source(Protocol):
    """Saved state. Each answer leaves out what does not exist."""

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]: ...

    def finding_games(self, game_ids: Collection[str]) -> AbstractContextManager[dict[str, int]]:
        """The look-up runs beside the block, and the dictionary is filled when that ends."""

    def event_ids(self, event_ids: Collection[str]) -> set[str]: ...

    def page(self, number: int) -> list[Record]:
        """Raises `StateDamaged` if it is missing or unreadable."""

    def offloaded_through(self, record: int) -> str | None:
        """If reading this record needs the database, an entry that it is no later than."""
