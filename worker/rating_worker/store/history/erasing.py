"""What `erase` does in Redis beside building a new generation."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from rating_worker.errors import RatingError
from rating_worker.store.history.segments import WHOLE_BYTES
from rating_worker.store.history.staging import Staging
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.live import pools_with_keys
from rating_worker.store.state.log import Log, TrimmedMeanwhile
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Entry, Fields
from rating_worker.wire.ids import START, id_order


class StreamCopy:
    """A stream rewritten entry by entry under the same ids, to take the original's place."""

    def __init__(
        self, realm: Realm, key: str, staged_key: str, rewrite: Callable[[Entry], Fields]
    ) -> None:
        self.changed = 0
        self._server = realm.server
        self._original = Log(realm.server, key, "")
        self._staged_key = staged_key
        self._rewrite = rewrite
        self._through = START

    def bytes_needed(self) -> int:
        return self._server.ask("MEMORY", "USAGE", self._original.key, "SAMPLES", 500) or 0

    def skip_through(self, log_id: str) -> None:
        self._through = log_id

    def rewritten(self) -> Iterator[list[Entry]]:
        """What has come since the last call."""
        last_id = self._original.view(START).last_id
        while True:
            with suppress(TrimmedMeanwhile):
                for batch in self._original.batches(self._through, last_id, False, WHOLE_BYTES):
                    entries = [(entry[0], self._rewrite(entry)) for entry in batch]
                    pairs = zip(batch, entries, strict=True)
                    self.changed += sum(old[1] is not new[1] for old, new in pairs)
                    self._through = batch[-1][0]
                    yield entries
                return

    def catch_up(self, staging: Staging, on_batch: Callable[[int], None] | None = None) -> None:
        server, staged = self._server, self._staged_key
        before, copied = self._original.view(START), 0
        for entries in self.rewritten():
            staging.run(staging.commit())
            server.pipeline([("XADD", staged, log_id, *fields) for log_id, fields in entries])
            copied += len(entries)
            if on_batch:
                on_batch(copied)
        after = self._original.view(START)
        if not after.length or after.first_id != before.first_id:
            return  # it is being trimmed, so lengths say nothing
        server.call("XTRIM", staged, "MINID", after.first_id)
        is_short_or_long = not before.length <= server.call("XLEN", staged) <= after.length
        if is_short_or_long or id_order(after.last_id) < id_order(self._through):
            raise RatingError(
                f"Entries were deleted from {self._original.key} while it was being copied, or "
                "Redis lost some. Nothing was changed. Run this again."
            )

    def switch(self, commit: Commit) -> None:
        """What arrives between the last `catch_up` and this commit is kept as it came."""
        key = self._original.key
        commit.require_type(key, "stream")
        commit.carry(key, self._staged_key, self._through)
        commit.inherit(key, self._staged_key)
        commit.move(self._staged_key, key)


def pools_with_ranks(realm: Realm) -> set[str]:
    """By the keys themselves, since a replay may have ended a pool and left its ranks."""
    return set(pools_with_keys(realm, [realm.keys.ranks("")]))


def forget_ranks(
    commit: Commit, realm: Realm, pools: Collection[str], ids: Collection[str], top: int, at: str
) -> None:
    """After the boards are switched. It announces who moves up, and nothing of who has gone."""
    keys = realm.keys
    ranked = realm.server.pipeline([("HKEYS", keys.ranks(pool)) for pool in pools])
    for pool, members in zip(pools, ranked, strict=True):
        if gone := [member for member in members if member.decode() in ids]:
            commit.write_many("HDEL", keys.ranks(pool), gone)
            if top:
                commit.announce_ranks(
                    keys.ranks(pool), keys.board(pool), top, realm.changes, pool, at
                )


def forget_digests(commit: Commit, realm: Realm, event_ids: Collection[str]) -> None:
    """A digest of an event would confirm a guess at the id in it."""
    commit.require_type(realm.keys.digests, "hash")
    commit.write_many("HDEL", realm.keys.digests, list(event_ids))
