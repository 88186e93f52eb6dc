"""Rewrites a stream by copying it whole, since Redis cannot change an entry or insert one."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from rating_worker.errors import Overtaken
from rating_worker.store.history.staging import Staging
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.log import Log
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START


class StreamCopy:
    """A copy that replaces the original, with the same ids, counters and consumer groups."""

    def __init__(
        self, realm: Realm, name: str, rewrite: Callable[[list[Entry]], list[Entry]] = list
    ) -> None:
        key = realm.log.key if name == "events" else realm.keys.prefix + name
        self._server = realm.server
        self._original = Log(realm.server, key, "")
        self._staged_key = realm.keys.staged_streams[name]
        self._rewrite = rewrite
        self._through = START

    def bytes_needed(self) -> int:
        return self._server.ask("MEMORY", "USAGE", self._original.key, "SAMPLES", 500) or 0

    def begin_with(self, staging: Staging, batches: Iterable[list[Entry]], through: str) -> None:
        """Starts the copy with `batches`, in place of the original's entries up to `through`."""
        for entries in batches:
            staging.append(self._staged_key, entries)
        self._through = through

    def catch_up(self, staging: Staging) -> None:
        last_id = self._original.view(START).last_id
        while True:
            # If the original is trimmed meanwhile, carry on: the copy does not need those entries.
            with suppress(Overtaken):
                for entries in self._original.batches(self._through, last_id):
                    self._through = entries[-1][0]
                    staging.append(self._staged_key, self._rewrite(entries))
                return

    def switch(self, commit: Commit) -> None:
        """Adds the swap to the commit. Entries since the last `catch_up` are copied unchanged."""
        key = self._original.key
        commit.require_type(key, "stream")
        commit.carry(key, self._staged_key, self._through)
        commit.inherit(key, self._staged_key)
        commit.move(self._staged_key, key)
