"""How the fold's state is laid out in Redis: reading it, and writing a batch's changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from rating_worker.errors import DatabaseFailure, StateDamaged
from rating_worker.ledger.entries import id_order
from rating_worker.ledger.journal import PAGE_RECORDS, Journal
from rating_worker.ledger.listing import why_unlisted
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import CLASSES, Account, Changes, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.standing import Standing
from rating_worker.store import formats
from rating_worker.store.commit import Argument, Commit, Overtaken
from rating_worker.store.keys import Keys, StateKeys
from rating_worker.store.landmarks import landmarks_of
from rating_worker.store.offload.extent import FIELD, Offloaded
from rating_worker.store.offload.fingerprints import EVENT, Probe
from rating_worker.store.other_games import COMPLETE, other_games_of
from rating_worker.store.realm import Checkpoint, Realm
from rating_worker.store.record_index import write_members
from rating_worker.store.search import write_terms
from rating_worker.store.server import Command, Server, pack

if TYPE_CHECKING:
    from rating_worker.store.offload.tables import Tables

Answer = TypeVar("Answer")

_TYPES = {"H": "hash", "S": "set", "Z": "zset"}
# An account's row can hold 0xc1 only inside a number, and no number has nine bytes.
_BETWEEN_ROWS = b"\xc1" * 9 + b"\n"

_encode_lines = msgspec.json.Encoder().encode_lines


class StoredState:
    """A `Source` in Redis, and behind it the database. Reads fail once the realm's `field` changes.

    So no read can come from a lagging replica, or from after a switch, unnoticed.
    """

    def __init__(
        self,
        realm: Realm,
        live: Checkpoint,
        field: Literal["generation", "token"] = "generation",
        keys: StateKeys | None = None,
    ) -> None:
        # Two values while a commit of ours is on its way.
        self.expected: set[str] = {getattr(live, field)}
        self.keys = keys or realm.keys
        # As of the latest read.
        self.offloaded = live.offloaded
        self._offloaded_as_stored = live.offloaded.encode() or None
        self._realm = realm
        self._server = realm.server
        self._guard = ("HMGET", self.keys.realm, field, FIELD)

    def read(self, commands: Sequence[Command]) -> list[Any]:
        with self._reading(commands) as replies:
            pass
        return replies

    @contextmanager
    def _reading(self, commands: Sequence[Command]) -> Iterator[list[Any]]:
        # The guard goes last: its values never come back, so it held for all before it too.
        with self._server.underway(*map(pack, [*commands, self._guard])) as replies:
            yield replies
        found, offloaded = replies.pop()
        if (found or b"").decode() not in self.expected:
            raise Overtaken
        if offloaded != self._offloaded_as_stored:
            self.offloaded, self._offloaded_as_stored = Offloaded.decode(offloaded), offloaded

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]:
        accounts, pools_of = {}, {}
        members = defaultdict(list)
        try:
            for player_id, packed in self._fields(self.keys.accounts, player_ids).items():
                accounts[player_id], pools_of[player_id] = formats.decode_account(packed)
                for pool in pools_of[player_id]:
                    members[pool].append(player_id)
            commands = [("HMGET", self.keys.ratings(pool), *ids) for pool, ids in members.items()]
            replies = map(iter, self.read(commands) if members else [])
            values = dict(zip(members, replies, strict=True))
            for player_id, account in accounts.items():
                for pool in pools_of[player_id]:
                    account.standings[pool] = formats.decode_standing(next(values[pool]) or b"")
        except msgspec.DecodeError:
            raise StateDamaged("A standing is gone or unreadable") from None
        return accounts

    def standings(self, pool: str, player_ids: Sequence[str]) -> dict[str, Standing]:
        """In one round trip, however many other pools the players have."""
        keys, found = (self.keys.accounts, self.keys.ratings(pool)), {}
        replies = self.read([("HMGET", key, *player_ids) for key in keys]) if player_ids else []
        try:
            for player_id, account, standing in zip(player_ids, *replies, strict=True):
                if account and pool in formats.decode_account(account)[1]:
                    found[player_id] = formats.decode_standing(standing or b"")
        except msgspec.DecodeError:
            raise StateDamaged("A standing is gone or unreadable") from None
        return found

    def account_ids(self, count: int) -> Iterator[list[str]]:
        """Every account's, about that many at a time. One may come twice."""
        cursor = b"0"
        while True:
            ((cursor, pairs),) = self.read([("HSCAN", self.keys.accounts, cursor, "COUNT", count)])
            yield [player_id.decode(errors="replace") for player_id in pairs[::2]]
            if cursor == b"0":
                return

    @contextmanager
    def finding_games(self, game_ids: Collection[str]) -> Iterator[dict[str, int]]:
        found: dict[str, int] = {}
        if not game_ids:
            yield found
            return
        offloaded, commands = self.offloaded, list[Command]()
        commands.append(("HMGET", self.keys.games, *game_ids))
        if offloaded.fingerprints:
            probe = Probe(game_ids, offloaded.fingerprints)
            commands.append(("HMGET", self.keys.fingerprints, *probe.buckets))
        with self._reading(commands) as replies:
            yield found
        if any(replies[0]):
            found.update((id_, int(n)) for id_, n in zip(game_ids, replies[0], strict=True) if n)
        if self.offloaded is not offloaded:
            found |= self.offloaded_games([id_ for id_ in game_ids if id_ not in found])
        elif offloaded.fingerprints:
            found |= self._confirmed([id_ for id_ in probe.hits(replies[1]) if id_ not in found])

    def game(self, game_id: str) -> int | None:
        """The number of its latest record."""
        with self.finding_games([game_id]) as found:
            pass
        return found.get(game_id)

    def event_ids(self, event_ids: Collection[str]) -> set[str]:
        if not event_ids:
            return set()
        (replies,) = self.read([("SMISMEMBER", self.keys.event_ids, *event_ids)])
        found = set(compress(event_ids, replies))
        return found | self.offloaded_event_ids([id_ for id_ in event_ids if id_ not in found])

    def page(self, number: int) -> list[Record]:
        packed = None
        if not self.offloaded.has_page(number):
            (packed,) = self.read([("HGET", self.keys.journal, number)])
        # It may have moved just now.
        if packed is None and self.offloaded.has_page(number):
            packed = self.from_database(lambda old: old.page(number), found_is_enough=True)
        return formats.decode_page(number, packed)

    def offloaded_through(self, record: int) -> str | None:
        is_there = self.offloaded.has_page((record - 1) // PAGE_RECORDS)
        return self.offloaded.through if is_there else None

    def offloaded_games(self, game_ids: Sequence[str]) -> dict[str, int]:
        """Each one's latest record in the database. Ask Redis first, which may have a later one."""
        return self._confirmed(self._fingerprinted(game_ids))

    def offloaded_event_ids(self, event_ids: Sequence[str]) -> set[str]:
        marked = [EVENT + id_ for id_ in event_ids] if self.offloaded.event_ids else []
        hits = [each.removeprefix(EVENT) for each in self._fingerprinted(marked)]
        return self.from_database(lambda old: old.event_ids(hits)) if hits else set()

    def from_database(
        self, question: Callable[["Tables"], Answer], found_is_enough: bool = False
    ) -> Answer:
        from rating_worker.store.offload.tables import Tables

        try:
            return Tables(self._realm.database, self.offloaded).ask(question, found_is_enough)
        except DatabaseFailure:
            # A switch takes the tables away, and that is no failure of the database.
            self.read([])
            raise

    def _confirmed(self, game_ids: list[str]) -> dict[str, int]:
        return self.from_database(lambda old: old.games(game_ids)) if game_ids else {}

    def _fingerprinted(self, ids: Sequence[str]) -> list[str]:
        while ids and (offloaded := self.offloaded).fingerprints:
            probe = Probe(ids, offloaded.fingerprints)
            (contents,) = self.read([("HMGET", self.keys.fingerprints, *probe.buckets)])
            # Else an offload has split some of the buckets.
            if self.offloaded is offloaded:
                return probe.hits(contents)
        return []

    def _fields(self, key: str, fields: Collection[str]) -> dict[str, bytes]:
        if not fields:
            return {}
        (values,) = self.read([("HMGET", key, *fields)])
        return {field: value for field, value in zip(fields, values, strict=True) if value}


def _implied_keys(keys: StateKeys, totals: Totals, pools: list[str]) -> dict[str, str]:
    """With their types. Going on without one of them would rate players or games anew."""
    candidates = [
        (keys.games, "hash", any(totals.counts.get(game_class) for game_class in CLASSES)),
        (keys.journal, "hash", totals.records > 0),
        (keys.accounts, "hash", bool(totals.pools)),
        (keys.event_ids, "set", totals.event_ids > 0),
        *((keys.ratings(pool), "hash", True) for pool in pools),
    ]
    return {key: redis_type for key, redis_type, implied in candidates if implied}


def require_tables(commit: Commit, keys: StateKeys, totals: Totals) -> None:
    # Seasons may be thousands. A lost one shows as soon as one of its players is read.
    for key, redis_type in _implied_keys(keys, totals, totals.all_time_pools_in_use).items():
        commit.require_type(key, redis_type, must_exist=True)


def find_damage(
    server: Server, keys: Keys, totals: Totals, offloaded: Offloaded
) -> Iterator[StateDamaged]:
    implied = {**_implied_keys(keys, totals, totals.pools), keys.ruleset: "string"}
    if offloaded.fingerprints:
        implied[keys.fingerprints] = "hash"
    found = server.pipeline([("TYPE", key) for key in implied])
    for (key, redis_type), found_type in zip(implied.items(), found, strict=True):
        if found_type != redis_type.encode():
            yield StateDamaged(f"The key {key} is gone, or is no {redis_type}")


def write_records(commit: Commit, keys: StateKeys, changes: Changes) -> dict[int, bytes]:
    """All that grows with the number of entries. Returns the journal's pages as they are stored."""
    pages = formats.encode_pages(changes.pages)
    _write_column(commit, "HSET", keys.games, changes.games, _encode_lines(changes.games.values()))
    _write(commit, "HSET", keys.journal, list(chain.from_iterable(pages.items())))
    write_members(commit, keys.landmarks, landmarks_of(changes.pages))
    complete = [COMPLETE] if 0 in changes.pages else []
    write_members(commit, keys.other_games, complete + other_games_of(changes.pages))
    _write(commit, "SADD", keys.event_ids, list(changes.event_ids))
    rejected: list[Argument] = []
    for rejection in changes.rejections:
        rejected += id_order(rejection.entry[0])[0], rejection.entry[0]
    _write(commit, "ZADD", keys.rejected, rejected)
    return pages


def free_records(journal: Journal, changes: Changes, pages: dict[int, bytes]) -> None:
    """Swaps a batch's records for their encoded pages, while the processor's cache has them."""
    journal.keep_taken_as({n: partial(formats.decode_page, n, page) for n, page in pages.items()})
    changes.pages.clear()


def write_accounts(commit: Commit, keys: StateKeys, changes: Changes, state: WorkingState) -> None:
    """All that grows with the number of players. Each is written once, however often it moved."""
    now = state.totals.clock
    for pool, player_ids in changes.pools.items():
        standings: dict[str, Standing] = {}
        listed: dict[str, int] = {}
        unlisted: list[str] = []
        merged_away: list[str] = []
        for player_id in player_ids:
            account = changes.accounts[player_id]
            if (standing := account.standings.get(pool)) is None:
                merged_away.append(player_id)
                continue
            standings[player_id] = standing
            if why_unlisted(state, player_id, account, pool, now):
                unlisted.append(player_id)
            else:
                listed[player_id] = standing.rating
        lines = formats.encode_standings(standings.values(), state.ruleset)
        _write_column(commit, "HSET", keys.ratings(pool), standings, lines)
        _write(commit, "HDEL", keys.ratings(pool), merged_away)
        _write_column(commit, "ZADD", keys.board(pool), listed, _encode_lines(listed.values()))
        if unlisted := unlisted + merged_away:
            commit.require_type(keys.board(pool), "zset")
            commit.write_lines("ZREM", keys.board(pool), _column(unlisted))

    rows = [formats.encode_account(account) for account in changes.accounts.values()]
    column = _BETWEEN_ROWS.join(rows)
    _write_column(commit, "HSET", keys.accounts, changes.accounts, column, _BETWEEN_ROWS)
    write_terms(commit, keys, changes)


def _write(commit: Commit, command: str, key: str, arguments: Sequence[Argument]) -> None:
    if arguments:
        commit.require_type(key, _TYPES[command[0]])
        commit.write_many(command, key, arguments)


def _write_column(
    commit: Commit,
    command: str,
    key: str,
    ids: Collection[str],
    values: bytes,
    between: bytes = b"\n",
) -> None:
    """A value for each id, in the same order."""
    if ids:
        commit.require_type(key, _TYPES[command[0]])
        column = _column(ids)
        if command == "ZADD":
            commit.write_pairs(command, key, values, column, between)
        else:
            commit.write_pairs(command, key, column, values, between)


def _column(ids: Collection[str]) -> str:
    column = "\n".join(ids)
    # No id holds a line break. One that did would give every later value to the wrong id.
    assert column.count("\n") == len(ids) - 1
    return column
