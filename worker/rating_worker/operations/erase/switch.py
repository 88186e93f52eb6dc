"""Rewrites history beside a busy realm, proves that the numbers are the same, and switches.

The database switches first. If Redis does not follow, because this is killed or Redis is rolled
back, a worker heals it from the database. Which id got which alias is known to this process alone.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from rating_schemas import PlayerMerged
from rating_worker.errors import Overtaken, RatingError
from rating_worker.ledger.state import Changes
from rating_worker.operations.erase.announcing import announce_erased
from rating_worker.operations.erase.proof import first_difference
from rating_worker.operations.erase.reports import Reports
from rating_worker.operations.erase.rewriting import Rewriter
from rating_worker.operations.rebuilding.rebuild import Rebuild
from rating_worker.operations.rebuilding.refold import Destination
from rating_worker.progress import Progress
from rating_worker.rules.aliases import is_alias
from rating_worker.store import formats
from rating_worker.store.database.log_table import NAME_START, LogTable, row_of
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.history.stream_copy import StreamCopy
from rating_worker.store.state import watch
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.live import pools_with_keys
from rating_worker.store.state.log import LAST_POSSIBLE_ID, Log
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Entry, read_event
from rating_worker.wire.ids import START, is_before

_ROWS_A_WRITE = 32


class _RewrittenLog(FullLog):
    def __init__(self, realm: Realm, history: FullLog, rewriter: Rewriter) -> None:
        super().__init__(realm, history.saved)
        self.archive, self._rewriter = history.archive, rewriter

    def between(self, after: str, through: str) -> Iterator[list[Entry]]:
        return map(self._rewriter.entries, super().between(after, through))


class Erasure(Rebuild):
    def __init__(
        self,
        realm: Realm,
        history: FullLog,
        rewriter: Rewriter,
        began_at: str,
        destination: Destination,
        progress: Progress,
    ) -> None:
        self._rewriter, self._began_at, self._mark = rewriter, began_at, secrets.token_hex(6)
        self.reports = Reports(rewriter)
        live, origin = realm.started()
        origin = replace(origin, last_erasure=self._mark)
        rewritten = _RewrittenLog(realm, history, rewriter)
        super().__init__(realm, live, rewritten, origin, destination, progress, rewriter.aliases)
        self._copies = [
            StreamCopy(realm, "events", rewriter.entries),
            StreamCopy(realm, "dead", self.reports.letters),
            StreamCopy(realm, "answers", self.reports.outcomes),
            StreamCopy(realm, "receipts", self.reports.outcomes),
        ]
        self._table_through = START
        self._ranked_pools = pools_with_keys(realm, [realm.keys.ranks("")])

    def preview(self) -> None:
        self._compare()
        for entries in self._realm.log.batches(self._live.position, LAST_POSSIBLE_ID):
            self._rewriter.entries(entries)
        dead = Log(self._realm.server, self._realm.keys.dead, "")
        for letters in dead.batches(START, LAST_POSSIBLE_ID):
            self.reports.letters(letters)
        self._may_switch()

    def carry_out(self, staging: Staging) -> None:
        needed = self._state_bytes(staging) + sum(copy.bytes_needed() for copy in self._copies)
        check_memory(self._realm, needed)
        with self._new_table.database.writing() as connection:
            self._new_table.create(connection)
        self._build_and_switch(staging)

    @property
    def _new_table(self) -> LogTable:
        assert self._history.saved
        return LogTable(self._history.saved.database, NAME_START + self._mark)

    def _advance(self) -> None:
        self._refold.advance(self._live)
        if self._refold.missing:
            raise self._history.gap(self._refold.missing)

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        super()._observe(entries, changes)
        self.reports.note(changes.rejections)
        # Batches without a rewritten entry need no check: all standings are compared at the end.
        if any(log_id in self._rewriter.changed for log_id, _ in entries):
            aliases = self._rewriter.aliases
            if log_id := first_difference(changes.pages, self._stored.page, aliases):
                raise _disproved(f"the history of the entry {log_id}")

    def _catch_up(self, staging: Staging) -> None:
        super()._catch_up(staging)
        # Copy after folding, since the dead letters need the fold's new errors.
        self._copy_table()
        for copy in self._copies:
            copy.catch_up(staging)

    def _copy_table(self) -> None:
        saved = self._history.saved
        assert saved
        saved.refresh()
        rows = (
            row_of(list(map(self._rewriter.entries, chunks)), saved_at)
            for chunks, saved_at in saved.table.rows(self._table_through, saved.head.last_id)
        )
        while some := list(islice(rows, _ROWS_A_WRITE)):
            self._new_table.add(some)
        self._table_through = saved.head.last_id

    def _may_switch(self) -> bool:
        for log_id, fields in self._rewriter.changed.items():
            if (
                is_before(self._began_at, log_id)
                and isinstance(event := read_event(fields), PlayerMerged)
                and is_alias(event.player_id) != is_alias(event.into)
            ):
                raise RatingError(
                    f"The entry {log_id} merges one of these accounts with another, and had "
                    "not been applied when this began. Nothing was changed. Once a worker has "
                    "applied it, run this again to erase both."
                )
        if moved := sum(difference.what == "standing" for difference in self._differences):
            raise _disproved(f"{moved:,} standings")
        return True

    def _switching(self, staging: Staging) -> Commit:
        realm, live, erased = self._realm, self._live, list(self._rewriter.aliases)
        staging.run(staging.commit())
        watch.record(realm, erasing=erased)
        self._switch_database()
        for copy in self._copies:
            copy.catch_up(staging)
        commit = self._start_of_switch(staging, is_revision=True)
        for copy in self._copies:
            copy.switch(commit)
        realm.write_progress(commit, self._state.totals, live.position, live.consumed, live.lost)
        events = map(read_event, self._rewriter.changed.values())
        if event_ids := list(filter(None, (getattr(it, "event_id", None) for it in events))):
            commit.require_type(realm.keys.digests, "hash")
            commit.write_many("HDEL", realm.keys.digests, event_ids)
        announce_erased(commit, realm, erased, self._mark, live.position)
        self._forget_ranks(commit)
        return commit

    def _switch_database(self) -> None:
        saved = self._history.saved
        assert saved
        while True:
            # A paused worker saves a few more batches at most.
            self._copy_table()
            with suppress(Overtaken):
                return saved.set(
                    log_table=self._new_table.name,
                    last_id=self._table_through,
                    origin_json=formats.encode_origin(self._state.origin).decode(),
                    revision=self._live.revision + 1,
                    revised_through=self._live.position,
                )

    def _forget_ranks(self, commit: Commit) -> None:
        """Drops the erased players' stored ranks, so that only the others' moves are announced."""
        realm, ruleset = self._realm, self._state.ruleset
        pools, keys = sorted({*self._ranked_pools, *self._live.totals.pools}), realm.keys
        ranked = realm.server.pipeline([("HKEYS", keys.ranks(pool)) for pool in pools])
        for pool, members in zip(pools, ranked, strict=True):
            if gone := [it for it in members if it.decode() in self._rewriter.aliases]:
                commit.write_many("HDEL", keys.ranks(pool), gone)
                if top := ruleset.ranks_announced_in(pool):
                    place = keys.ranks(pool), keys.board(pool), top
                    at = self._live.position, f"#{self._state.origin.last_erasure}"
                    commit.announce_ranks(*place, realm.changes, pool, *at)


def _disproved(what: str) -> RatingError:
    return RatingError(
        f"Erasing would change {what}, so nothing was changed. The state may not follow from the "
        "log, as after an upgrade: run `rating-worker verify`, mend what it finds with `replay`, "
        "and run this again."
    )
