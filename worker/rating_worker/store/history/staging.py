"""The generation that a rebuild makes beside the live one, and the switch to it."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from itertools import islice
from typing import Any, Self

from rating_worker.errors import Overtaken, RatingError, RedisFailure
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account, Changes
from rating_worker.ledger.working import WorkingState
from rating_worker.store.connection.health import Health
from rating_worker.store.database.extent import FIELD
from rating_worker.store.formats.indexes import COMPLETE
from rating_worker.store.history.diversion import Diversion, divert
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.claim import Claim, ClaimLost, clear_staged
from rating_worker.store.state.commit import Commit, fresh_token
from rating_worker.store.state.damage import require_tables
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.store.state.writing import (
    free_records,
    write_accounts,
    write_members,
    write_records,
)
from rating_worker.wire.entries import Entry

# Estimates of Redis's memory use, with short ids, for state that cannot be measured.
BYTES_A_RECORD = 200
BYTES_A_STANDING = 600
BYTES_AN_OFFLOADED_RECORD = 10
# A factor on the finished state's size. While a table grows, Redis holds its old and new index.
ROOM_TO_GROW = 1.25


def check_memory(realm: Realm, needed_bytes: float) -> None:
    free = Health.of(realm.server).free_bytes
    if free is not None and needed_bytes > free:
        raise RedisFailure(
            f"This needs about {needed_bytes / 2**20:.1f} MiB more of Redis's memory, and only "
            f"{free / 2**20:.1f} MiB is free. Raise maxmemory, or make room with "
            "`rating-worker run --keep-days N`."
        )


class _StagedState(StoredState):
    def __init__(self, realm: Realm, generation: str) -> None:
        super().__init__(realm, Head(generation=generation), keys=realm.keys.staged)
        # Records that wait to be written to the database, and so are in neither store yet.
        self.held = Changes()

    @contextmanager
    def finding_games(self, game_ids: Collection[str]) -> Iterator[dict[str, int]]:
        with super().finding_games(game_ids) as found:
            yield found
        if held := self.held.games:
            found.update((game_id, held[game_id]) for game_id in game_ids if game_id in held)

    def event_ids(self, event_ids: Collection[str]) -> set[str]:
        return super().event_ids(event_ids) | self.held.event_ids.intersection(event_ids)

    def page(self, number: int) -> list[Record]:
        return self.held.pages.get(number) or super().page(number)

    def accounts(self, player_ids: Collection[str]) -> dict[str, Account]:
        """The fold began from nothing and keeps every account, so there is none to load."""
        return {}


class Staging:
    """Builds a staged generation. It holds the realm's claim, which each commit requires."""

    def __init__(self, realm: Realm, command: str = "replay") -> None:
        self._realm = realm
        self._server = realm.server
        self.keys = realm.keys.staged
        self.claim = Claim(realm, command)
        self._token = ""
        self._generation = fresh_token()
        self.source = _StagedState(realm, self._generation)
        self._diversion: Diversion | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.claim)
            first = self.commit()
            first.write("HSET", self.keys.realm, "generation", self._generation, "pools", "")
            self.run(first)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        # If this fails, the next command to take the claim clears up instead.
        with suppress(RatingError):
            if (
                self._server.call("HGET", self.keys.realm, "generation")
                == self._generation.encode()
            ):
                clear_staged(self._realm)
            # Drop tables only now that the staged keys are gone, when no late switch can land.
            if self._diversion:
                self._diversion.clear_up()
        self._exit_stack.__exit__(*error)

    def follow_offloads(self, archive: Archive | None) -> None:
        """Call before the fold, to send already offloaded history straight to the database."""
        self._diversion = divert(
            self._realm, self.claim, self._generation, archive, self.source.held
        )
        if self._diversion:
            commit = self.commit()
            write_members(commit, self.keys.other_games, [COMPLETE])
            self.run(commit)

    def bytes_for(self, entries: int, archive: Archive | None = None) -> float:
        """Estimates the Redis memory for so many entries, using the archive's figure if larger."""
        old = min(self._diversion.expected_records, entries) if self._diversion else 0
        guessed = (entries - old) * BYTES_A_RECORD + old * BYTES_AN_OFFLOADED_RECORD
        if archive is None:
            return guessed
        then = archive.manifest.offloaded
        offloaded_since = max(old - (then.records if then else 0), 0) * BYTES_A_RECORD
        return max(guessed, (archive.manifest.state_bytes - offloaded_since) * ROOM_TO_GROW)

    def commit(self) -> Commit:
        commit = Commit(self.keys.realm, self._token)
        self.claim.require(commit)
        return commit

    def run(self, commit: Commit) -> None:
        with self._underway(commit):
            pass

    @contextmanager
    def _underway(self, commit: Commit) -> Iterator[None]:
        # Set early, so that the block can build the next commit. Any failure ends this staging.
        self._token = commit.new_token
        try:
            with commit.underway(self._server):
                yield
        except Overtaken:
            raise ClaimLost(self.claim.command) from None

    def saving_records(self, state: WorkingState) -> AbstractContextManager[None]:
        if self._divert(state.changes):
            return nullcontext()
        commit = self.commit()
        pages = write_records(commit, self.keys, state.changes)
        free_records(state.journal, state.changes, pages)
        return self._underway(commit)

    def _divert(self, changes: Changes, is_last: bool = False) -> bool:
        """Saves old records in the database, and the rest in Redis.

        Returns False, and saves nothing, if no more of this generation goes to the database.
        """
        if not self._diversion or self._diversion.is_over:
            return False
        for_redis = self._diversion.take(changes, is_last)
        commit = self.commit()
        write_records(commit, self.keys, for_redis)
        self.run(commit)
        return True

    def save_accounts(self, state: WorkingState, unsaved: dict[str, str | None]) -> None:
        """`unsaved` maps each account to its name when it was last saved."""
        self._divert(Changes(), is_last=True)
        commits = self._account_commits(state, unsaved)
        ready = list(islice(commits, 1))
        while ready:
            # Build the next commit while Redis runs this one. It expects this one's new token.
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
                    changes.pools[pool][player_id] = account
            commit = self.commit()
            commit.write("HSET", self.keys.realm, "pools", " ".join(state.totals.pools))
            write_accounts(commit, self.keys, changes, state)
            commit.seal()
            yield commit

    def append(self, stream: str, entries: list[Entry]) -> None:
        """Appends to a staged stream, keeping the ids. Not in Lua, which fails on huge entries."""
        self.run(self.commit())
        self._server.pipeline([("XADD", stream, log_id, *fields) for log_id, fields in entries])

    @contextmanager
    def workers_paused(self, milliseconds: int) -> Iterator[None]:
        """Pauses the workers' commits during the block, for at most `milliseconds`."""
        pause = self._realm.keys.pause
        self._server.call("SET", pause, self.claim.command, "PX", milliseconds)
        try:
            yield
        finally:
            with suppress(RedisFailure):
                self._server.call("UNLINK", pause)

    def switch(self, head: Head, state: WorkingState, stale_pools: list[str]) -> Commit:
        """Begins the commit that makes this generation live. The caller completes and runs it."""
        live = self._realm.keys
        commit = Commit(live.realm, head.token)
        self.claim.require(commit)
        commit.require_token(self.keys.realm, self._token)
        require_tables(commit, self.keys, state.totals)
        pools = sorted({*state.totals.pools, *stale_pools})
        for source, target in zip(self.keys.tables(pools), live.tables(pools), strict=True):
            commit.move(source, target)
        commit.write("UNLINK", self.keys.realm)
        commit.write("UNLINK", live.restoring)
        if head.torn:
            commit.write("HDEL", live.realm, *head.torn)
        if self._diversion:
            commit.write("HSET", live.realm, FIELD, self._diversion.offloaded.encode())
        else:
            commit.write("HDEL", live.realm, FIELD)
        return commit
