"""The generation that a replay or a restore builds beside the live one, and its claim on it."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import Self

from rating_worker.errors import RatingError, RedisFailure
from rating_worker.ledger.entries import Entry
from rating_worker.ledger.state import Account, Changes
from rating_worker.ledger.working import WorkingState
from rating_worker.store.commit import Commit, Overtaken, fresh_token
from rating_worker.store.health import Health
from rating_worker.store.log import BATCH
from rating_worker.store.realm import Realm
from rating_worker.store.stored import StoredState, require_tables, write_accounts, write_records

# A generous figure for the state that one entry leaves.
BYTES_A_RECORD = 200

_BEAT_SECONDS = 0.2
_PRESUMED_DEAD_SECONDS = 2.5
_BEAT = """
if redis.call('HGET', KEYS[1], 'generation') == ARGV[1] then
  redis.call('HINCRBY', KEYS[1], 'beat', 1)
end
"""


def check_memory(realm: Realm, needed_bytes: int) -> None:
    free = Health.of(realm.server).free_bytes
    if free is not None and needed_bytes > free:
        raise RatingError(
            f"This needs about {needed_bytes / 2**20:.1f} MiB more of Redis's memory, and only "
            f"{free / 2**20:.1f} MiB is free. Raise maxmemory, or make room with "
            "`rating-worker archive DIR --trim`."
        )


def pools_with_keys(realm: Realm) -> list[str]:
    """By the keys themselves, for when the realm's record is lost or wrong."""
    pools, cursor = set(), b"0"
    prefixes = realm.keys.ratings(""), realm.keys.board("")
    while True:
        cursor, keys = realm.server.call(
            "SCAN", cursor, "MATCH", f"{realm.keys.prefix}*", "COUNT", 1000
        )
        names = (key.decode(errors="replace") for key in keys)
        pools |= {name.removeprefix(p) for name in names for p in prefixes if name.startswith(p)}
        if cursor == b"0":
            return sorted(pools)


class _StagedState(StoredState):
    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]:
        """The fold began from nothing and keeps every account, so there is none to load."""
        return {}


class Staging:
    """Only one exists at a time. Its token fences out a predecessor that was merely frozen."""

    def __init__(self, realm: Realm) -> None:
        self._realm = realm
        self._server = realm.server
        self.keys = realm.keys.staged
        self._token = ""
        self._generation = ""
        self._done = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self.source = _StagedState(self._server, self.keys, "generation", "")

    def __enter__(self) -> Self:
        if self._predecessor_died():
            self._clear()
        claim = self.commit()
        self._generation = fresh_token()
        self.source.expected = {self._generation}
        claim.write("HSET", self.keys.realm, "generation", self._generation, "beat", 0, "pools", "")
        self.run(claim)
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._heart.join()
        # If this fails, the next replay clears up instead.
        with suppress(RatingError):
            if (
                self._server.call("HGET", self.keys.realm, "generation")
                == self._generation.encode()
            ):
                self._clear()

    @property
    def log_key(self) -> str:
        return f"{self.keys.prefix}events"

    def commit(self) -> Commit:
        return Commit(self.keys.realm, self._token)

    def run(self, commit: Commit) -> None:
        with self._underway(commit):
            pass

    @contextmanager
    def _underway(self, commit: Commit) -> Iterator[None]:
        # Early, so that the block can build the next commit. Any failure ends this staging.
        self._token = commit.new_token
        try:
            with commit.underway(self._server):
                yield
        except Overtaken:
            raise RatingError(
                "Another replay or restore took over, or Redis lost this one's work. "
                "Live state is untouched. Run it again once no other is running."
            ) from None

    def saving_records(self, changes: Changes) -> AbstractContextManager[None]:
        commit = self.commit()
        write_records(commit, self.keys, changes)
        return self._underway(commit)

    def save_accounts(self, state: WorkingState, unsaved: dict[str, str | None]) -> None:
        """`unsaved` maps each account to its name when it was last saved."""
        commits = self._account_commits(state, unsaved)
        ready = list(islice(commits, 1))
        while ready:
            # Each is built while Redis runs the one before, from the token that that one sets.
            with self._underway(ready.pop()):
                ready += islice(commits, 1)

    def _account_commits(
        self, state: WorkingState, unsaved: dict[str, str | None]
    ) -> Iterator[Commit]:
        remaining = iter(unsaved.items())
        while former_names := dict(islice(remaining, BATCH)):
            changes = Changes(former_names=former_names)
            for player_id in former_names:
                account = state.accounts[player_id]
                changes.accounts[player_id] = account
                for pool in account.standings:
                    changes.pools[pool].append(player_id)
            commit = self.commit()
            commit.write("HSET", self.keys.realm, "pools", " ".join(state.totals.pools))
            write_accounts(commit, self.keys, changes, state.board_rating)
            commit.seal()
            yield commit

    def append(self, entries: list[Entry]) -> None:
        """To the staged log, with their own ids. Not by script, which cannot take every entry."""
        self.run(self.commit())
        self._server.pipeline(
            [("XADD", self.log_key, log_id, *fields) for log_id, fields in entries]
        )

    def switch(self, live_token: str, state: WorkingState, stale_pools: list[str]) -> Commit:
        """The start of the commit that makes this generation the live one."""
        live = self._realm.keys
        commit = Commit(live.realm, live_token)
        commit.require_token(self.keys.realm, self._token)
        require_tables(commit, self.keys, state.totals)
        pools = sorted({*state.totals.pools, *stale_pools})
        for source, target in zip(self.keys.tables(pools), live.tables(pools), strict=True):
            commit.move(source, target)
        commit.write("UNLINK", self.keys.realm)
        return commit

    def _clear(self) -> None:
        pools = (self._server.call("HGET", self.keys.realm, "pools") or b"").decode().split()
        # Not as a commit, which Redis would refuse just when these keys have filled its memory.
        self._server.call("UNLINK", self.keys.realm, self.log_key, *self.keys.tables(pools))

    def _predecessor_died(self) -> bool:
        pulse = ("HMGET", self.keys.realm, "token", "beat")
        first = self._server.call(*pulse)
        deadline = time.monotonic() + _PRESUMED_DEAD_SECONDS
        while first[0] and time.monotonic() < deadline:
            time.sleep(0.05)
            if self._server.call(*pulse) != first:
                raise RatingError(
                    "Another replay or restore of this realm is running. Wait for it to end."
                )
        return first[0] is not None

    def _beat(self) -> None:
        while not self._done.wait(_BEAT_SECONDS):
            with suppress(RedisFailure):
                self._server.call("EVAL", _BEAT, 1, self.keys.realm, self._generation)
