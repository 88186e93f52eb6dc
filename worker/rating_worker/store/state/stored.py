"""How the fold's state is laid out in Redis: reading it, and writing a batch's changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any, Literal, TypeVar

import msgspec

from rating_worker.errors import DatabaseFailure, Overtaken, StateDamaged
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account
from rating_worker.rules.standing import Standing
from rating_worker.store import formats
from rating_worker.store.connection.server import Command, pack, scan
from rating_worker.store.database.extent import FIELD, Offloaded
from rating_worker.store.database.tables import Tables
from rating_worker.store.state.fingerprints import EVENT, Probe
from rating_worker.store.state.keys import StateKeys
from rating_worker.store.state.realm import Head, Realm

Answer = TypeVar("Answer")


class StoredState:
    """A `Source` that reads Redis, and the database for offloaded history.

    Reads raise `Overtaken` once the head's `field` changes, so none can come unnoticed from a
    lagging replica, or from after a switch.
    """

    def __init__(
        self,
        realm: Realm,
        live: Head,
        field: Literal["generation", "token"] = "generation",
        keys: StateKeys | None = None,
    ) -> None:
        # The accepted values of `field`. There are two while a commit of ours is in flight.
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
        # Tokens and generations never repeat, so checking last validates the earlier reads.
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
        """The players' standings in one pool. One round trip, however many pools they have."""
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
        """Yields all account ids, about `count` at a time. An id may come twice."""
        return self.members("HSCAN", self.keys.accounts, count)

    def members(self, command: str, key: str, count: int) -> Iterator[list[str]]:
        """The fields of a hash, or the members of a sorted set."""
        for pairs in scan(lambda *step: self.read([step])[0], command, key, count=count):
            yield [member.decode(errors="replace") for member in pairs[::2]]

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
        """The number of the game's latest record, or None for an unknown game."""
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
        return list(self.page_to_pick_from(number))

    def page_to_pick_from(self, number: int) -> formats.Page:
        packed = None
        if not self.offloaded.has_page(number):
            (packed,) = self.read([("HGET", self.keys.journal, number)])
        # An offload may have moved the page to the database just now.
        if packed is None and self.offloaded.has_page(number):
            packed = self.from_database(lambda old: old.page(number), found_is_enough=True)
        return formats.Page(number, packed)

    def pages_in_redis(self, numbers: Collection[int]) -> dict[int, formats.Page]:
        """Those of these pages that Redis has, read in one round trip."""
        (found,) = self.read([("HMGET", self.keys.journal, *numbers)])
        return {n: formats.Page(n, page) for n, page in zip(numbers, found, strict=True) if page}

    def offloaded_through(self, record: int) -> str | None:
        is_there = self.offloaded.has_page((record - 1) // PAGE_RECORDS)
        return self.offloaded.through if is_there else None

    def offloaded_games(self, game_ids: Sequence[str]) -> dict[str, int]:
        """Each game's latest record in the database. Check Redis first: it may have a newer one."""
        return self._confirmed(self._fingerprinted(game_ids))

    def offloaded_event_ids(self, event_ids: Sequence[str]) -> set[str]:
        marked = [EVENT + id_ for id_ in event_ids] if self.offloaded.event_ids else []
        hits = [each.removeprefix(EVENT) for each in self._fingerprinted(marked)]
        return self.from_database(lambda old: old.event_ids(hits)) if hits else set()

    def from_database(
        self, question: Callable[[Tables], Answer], found_is_enough: bool = False
    ) -> Answer:
        try:
            return Tables(self._realm.database, self.offloaded).ask(question, found_is_enough)
        except DatabaseFailure:
            # A switch drops the old tables. If that is the cause, this read raises `Overtaken`.
            self.read([])
            raise

    def _confirmed(self, game_ids: list[str]) -> dict[str, int]:
        return self.from_database(lambda old: old.games(game_ids)) if game_ids else {}

    def _fingerprinted(self, ids: Sequence[str]) -> list[str]:
        while ids and (offloaded := self.offloaded).fingerprints:
            probe = Probe(ids, offloaded.fingerprints)
            (contents,) = self.read([("HMGET", self.keys.fingerprints, *probe.buckets)])
            # If an offload ran meanwhile, it may have split some buckets, so probe again.
            if self.offloaded is offloaded:
                return probe.hits(contents)
        return []

    def _fields(self, key: str, fields: Collection[str]) -> dict[str, bytes]:
        if not fields:
            return {}
        (values,) = self.read([("HMGET", key, *fields)])
        return {field: value for field, value in zip(fields, values, strict=True) if value}
