"""What the fold remembers, where it reads it from, and what a batch changes."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import Any, Protocol, get_args

import msgspec

from rating_schemas.fields import GameClass
from rating_worker.ledger.course import Course
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.records import Record
from rating_worker.ledger.view import Stage
from rating_worker.rules.contest import Learned
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import season_of
from rating_worker.rules.standing import Standing
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, id_order

CLASSES: tuple[str, ...] = get_args(GameClass)
OUTCOMES = (*CLASSES, "duplicate", "rejected", "correction", "ignored")
# The outcome of a back-filled game until a recompute has given it its place.
HELD = "held"
# One for all accounts, since few ever need their own.
_NOWHERE: Mapping[str, Any] = MappingProxyType({})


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
    # A merge goes by counts of games, which a recompute can change. These merges, by log id, were
    # decided on recomputed counts, and a fold without hindsight would decide them otherwise.
    merges_as_decided: dict[str, dict[str, bool]] = {}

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
    # Each that has keys in Redis.
    pools: list[str] = []
    # Pool -> its standings, without the vacant ones. An earlier format did not count them.
    players: dict[str, int] = {}
    adoptions: list[Adoption] = []
    # While these are 0, a game need not look for merged or banned accounts.
    merges: int = 0
    bans: int = 0
    # The latest time that a `clock.ticked` has told.
    clock: datetime | None = None
    # The record of the latest adoption that changed who is listed, or the divisions.
    listing_rules_since: int = 0
    # The last entry before the ids became too high to be times.
    last_timely_id: str = START
    # The milliseconds of an id that a `clock.ticked` has shown to be ahead of the time.
    id_ahead: int | None = None
    # The latest time of a game that a recompute has put at an entry from before that time.
    postdated_through: datetime | None = None
    # Some of the state is from a format that noted no sets, no courses and no list of corrections.
    sets_are_unnoted: bool = False
    keeps_recent: bool = False
    # All-time pool -> what its model has learned. Its seasons go by the same.
    learned: dict[str, Learned] = {}
    # All-time pool -> the first few games that it has rated, if the rules do not tell them apart.
    games_in: dict[str, list[str]] = {}

    @property
    def pools_in_use(self) -> list[str]:
        return [pool for pool in self.pools if self.players.get(pool) != 0]

    @property
    def all_time_pools_in_use(self) -> list[str]:
        return [pool for pool in self.pools_in_use if not season_of(pool)]

    @property
    def entries(self) -> int:
        return sum(self.counts.values())


class Rulesets:
    """Those that a realm has had. The first has the number 0, and each adoption the next."""

    def __init__(self, origin: Origin, totals: Totals, journal: Journal) -> None:
        self._adoptions, self._journal = totals.adoptions, journal
        self.known = {0: origin.ruleset}

    def __getitem__(self, number: int) -> Ruleset:
        if number not in self.known:
            adoption = self._journal[self._adoptions[number - 1].record]
            self.known[number] = Ruleset.from_json(adoption.note or "")
        return self.known[number]

    def number_at(self, record: int) -> int:
        """Of the one that was in force once the record with this number had been written."""
        return sum(adoption.record <= record for adoption in self._adoptions)

    def number_of(self, version: Stage) -> int:
        """Of the one that judged it."""
        rules = version.record.rules
        return self.number_at(version.number) if rules is None else rules

    def at(self, record: int) -> Ruleset:
        return self[self.number_at(record)]

    def of(self, version: Stage) -> Ruleset:
        """The rules of its game, in the ruleset that judged it."""
        return self[self.number_of(version)].for_game(version.verdict.table)


class Recent(msgspec.Struct, gc=False):
    """What recent.py has worked out from an account's records, and keeps up to date."""

    # Pool -> the time of the last rated game there, if any.
    played: dict[str, datetime | None]
    # Day -> `recent.meeting` -> rated games. The day that was asked about last comes last.
    met: dict[int, dict[str, int]]
    # The days that may have games which `met` lacks.
    unknown: range
    most_days: int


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
    # The pools in which a `rating.set` has applied.
    declared: tuple[str, ...] = ()
    # The pools in which every game has been taken back, and no rating was set.
    vacant: tuple[str, ...] = ()
    # Games whose first record is before this one are too old to change the name.
    named_in: int = 0
    # The names that a rename replaced, which games do not bring back.
    replaced_names: tuple[str, ...] = ()
    # `last_rated_at` for each game that has a table. That field itself is for all the others.
    last_rated_in: Mapping[str, datetime] = _NOWHERE
    # By pool. They stay with an account that is merged.
    courses: dict[str, Course] = {}
    # A search for it finds the account that this one was merged into.
    name_when_merged: str | None = None

    def last_rated(self, table: str | None) -> datetime | None:
        return self.last_rated_in.get(table) if table else self.last_rated_at

    def note_rated(self, table: str | None, time: datetime) -> None:
        if table:
            self.last_rated_in = {**self.last_rated_in, table: time}
        else:
            self.last_rated_at = time

    def has_rating(self, pool: str) -> bool:
        return pool in self.standings and pool not in self.vacant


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
    # Players whom a search must find though they have no account, as after only an aborted game.
    without_account: set[str] = field(default_factory=set)
    # Game id -> the number of its latest record.
    games: dict[str, int] = field(default_factory=dict)
    event_ids: set[str] = field(default_factory=set)
    pages: dict[int, list[Record]] = field(default_factory=dict)
    # One for each entry, in order.
    outcomes: list[Outcome] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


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
