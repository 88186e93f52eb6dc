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
# A shared empty default, since few accounts ever need a mapping of their own.
_NOWHERE: Mapping[str, Any] = MappingProxyType({})


class Origin(msgspec.Struct, frozen=True):
    """All that decides ratings besides the log."""

    ruleset_json: str
    # `replay --ruleset` overrode the adoptions up to and including this entry.
    adoptions_overridden_through: str = START
    # Fingerprints of the rulesets that such replays displaced.
    earlier_rulesets: tuple[str, ...] = ()
    # A random id of the latest `erase`. An archive with another id has other aliases for players.
    last_erasure: str = ""
    # `replay --recompute` moved the annulments and corrections through this entry to their games.
    recomputed_through: str = START
    # `replay --map-pool`: (from, to) pairs that redirect each `rating.set` up to the entry below.
    pool_map: tuple[tuple[str, str], ...] = ()
    pools_mapped_through: str = START
    # Log id -> `Record.kept_old`, for merges that were decided on recomputed game counts, and that
    # an ordinary fold would decide differently.
    merges_as_decided: dict[str, dict[str, bool]] = {}

    @property
    def ruleset(self) -> Ruleset:
        return Ruleset.from_json(self.ruleset_json)

    def mapped(self, pool: str, log_id: str) -> str:
        """The pool after `--map-pool`. A season's pool is mapped along with its all-time pool."""
        if not self.pool_map or id_order(log_id) > id_order(self.pools_mapped_through):
            return pool
        all_time, at, season = pool.partition("@")
        return dict(self.pool_map).get(all_time, all_time) + at + season


class Adoption(msgspec.Struct, frozen=True):
    record: int
    fingerprint: str


class Totals(msgspec.Struct):
    """The part of the state that belongs to no one player or game."""

    # Outcome name -> number of entries. Names outside `OUTCOMES` are added when they first occur.
    counts: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))
    first_log_id: str | None = None
    records: int = 0
    event_ids: int = 0
    # Every pool that has keys in Redis.
    pools: list[str] = []
    # Pool -> its number of standings that are not vacant. An earlier format lacks these counts.
    players: dict[str, int] = {}
    adoptions: list[Adoption] = []
    # While these are 0, a game need not look for merged or banned accounts.
    merges: int = 0
    bans: int = 0
    # The latest time given by any `clock.ticked`.
    clock: datetime | None = None
    # The record of the latest adoption that changed who is listed, or the divisions.
    listing_rules_since: int = 0
    # The id of the last entry before ids became too high to be read as times.
    last_timely_id: str = START
    # The millisecond part of an entry id that a `clock.ticked` has marked as being in the future.
    id_ahead: int | None = None
    # A recompute can leave a corrected game at an entry older than the game. The latest such time.
    postdated_through: datetime | None = None
    # True if some state is from a format without `declared`, `courses` or a list of corrections.
    sets_are_unnoted: bool = False
    keeps_recent: bool = False
    # All-time pool -> what its model has learned. The pool's seasons share these values.
    learned: dict[str, Learned] = {}
    # All-time pool -> the first few game names rated in it, if the rules do not tell them apart.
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
    """The rulesets that a realm has had, by number: 0 for the first, plus 1 for each adoption."""

    def __init__(self, origin: Origin, totals: Totals, journal: Journal) -> None:
        self._adoptions, self._journal = totals.adoptions, journal
        self.known = {0: origin.ruleset}

    def __getitem__(self, number: int) -> Ruleset:
        if number not in self.known:
            adoption = self._journal[self._adoptions[number - 1].record]
            self.known[number] = Ruleset.from_json(adoption.note or "")
        return self.known[number]

    def number_at(self, record: int) -> int:
        """The number of the ruleset in force just after this record was written."""
        return sum(adoption.record <= record for adoption in self._adoptions)

    def number_of(self, version: Stage) -> int:
        """The number of the ruleset that judged this version."""
        rules = version.record.rules
        return self.number_at(version.number) if rules is None else rules

    def at(self, record: int) -> Ruleset:
        return self[self.number_at(record)]

    def of(self, version: Stage) -> Ruleset:
        """The rules that judged this version: its game's table, if the ruleset had one."""
        return self[self.number_of(version)].for_game(version.verdict.table)


class Recent(msgspec.Struct, gc=False):
    """What recent.py has worked out from an account's records, and keeps up to date."""

    # Pool -> the time of the last rated game there, if any.
    played: dict[str, datetime | None]
    # Day -> opponent (see `recent.meeting`) -> rated games. The most recently used day is last.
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
    # Game name -> `last_rated_at`, for games with a table. Other games share `last_rated_at`.
    last_rated_in: Mapping[str, datetime] = _NOWHERE
    # By pool. A merge leaves them on the old account.
    courses: dict[str, Course] = {}
    # The name before a merge. Searching for it finds the account that this one was merged into.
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
    # Every existing account that the batch names. Tracking which ones changed would cost more.
    accounts: dict[str, Account] = field(default_factory=dict)
    # Pool -> the accounts whose standing or board row must be written.
    pools: defaultdict[str, dict[str, Account]] = field(default_factory=lambda: defaultdict(dict))
    # Id of each account whose search index entry must be updated -> its name before the batch.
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
        """Yields game id -> latest record number, filled in only when the block ends."""

    def event_ids(self, event_ids: Collection[str]) -> set[str]: ...

    def page(self, number: int) -> list[Record]:
        """Raises `StateDamaged` if it is missing or unreadable."""

    def offloaded_through(self, record: int) -> str | None:
        """If this record was offloaded to the database, an upper bound on its log id, else None."""
