"""Rewrites history beside a busy realm, proves that the numbers are the same, and switches.

Redis's switch decides. Until then the archive's rewritten segments lie unused beside the old ones,
and after it the old ones are only waiting to be removed. Which id got which alias is known to this
process alone.
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from rating_schemas import PlayerErased
from rating_worker.errors import RatingError, Unavailable
from rating_worker.ledger.state import Changes
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.erase.proof import first_difference
from rating_worker.operations.erase.rewriting import Rewriter
from rating_worker.operations.rebuilding.rebuild import Rebuild
from rating_worker.operations.rebuilding.refold import Destination
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.aliases import RANDOM_DIGITS, alias_from
from rating_worker.store.files import sole_use_of
from rating_worker.store.history import erasing
from rating_worker.store.history.erasing import StreamCopy
from rating_worker.store.history.full_log import FullLog, open_archive, recoverable, started
from rating_worker.store.history.segments import NEXT_MANIFEST, Archive
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.state.claim import replicas_have_caught_up
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.state.stored import StoredState
from rating_worker.store.state.trim import DEFAULT_KEEP_CHANGES_DAYS
from rating_worker.store.state.watch import read_watch, record_last_words, record_whole_history
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, id_order

_WAITS_FOR_REPLICAS = 15


@dataclass(frozen=True)
class Request:
    player_ids: list[str]
    archive_dir: Path | None = None
    archive_lost: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Erased:
    switched: bool
    # Those asked for that were found, then the accounts that a merge joined to them.
    erased: list[str]
    not_found: list[str]
    # How many were rewritten.
    log_entries: int
    archive_entries: int
    dead_letters: int
    # Game ids and event ids that hold an erased id or name.
    kept_ids: list[str]
    changes_expire_at: datetime
    answers_expire_at: datetime


def erase(realm: Realm, request: Request, progress: Progress = unwatched) -> Erased:
    if request.dry_run:
        return _Erase(realm, request, Scratch(), progress).preview()
    with ExitStack() as stack:
        staging = stack.enter_context(Staging(realm, "erase"))
        if request.archive_dir and request.archive_dir.is_dir():
            stack.enter_context(sole_use_of(request.archive_dir, "archive or erase command"))
        result = _Erase(realm, request, staging, progress).rewrite(staging)
        # Also if nothing was found: an earlier run may have been killed just before this.
        if staging.offloads:
            _drop_old_tables(realm, staging)
        return result


class _RewrittenLog(FullLog):
    def __init__(self, realm: Realm, archive: Archive | None, rewriter: Rewriter) -> None:
        super().__init__(realm, archive)
        self._rewriter = rewriter

    def through(self, position: str) -> Iterator[list[Entry]]:
        for entries in super().through(position):
            yield [(entry[0], self._rewriter.entry(entry)) for entry in entries]


class _Erase(Rebuild):
    def __init__(
        self, realm: Realm, request: Request, destination: Destination, progress: Progress
    ) -> None:
        self._request = request
        self._archive = archive = open_archive(realm, request.archive_dir)
        live, origin = started(realm, request.archive_dir)
        _require_whole_history(realm, live, archive, request)
        stored = StoredState(realm, live)
        everybody = _with_merged(WorkingState(origin, live.totals, stored), request.player_ids)
        self._aliases = {
            id_: alias_from(secrets.token_hex(RANDOM_DIGITS // 2)) for id_ in everybody
        }
        self._rewriter = Rewriter(self._aliases)
        self._mark = secrets.token_hex(6)
        history = _RewrittenLog(realm, archive, self._rewriter)
        origin = replace(origin, last_erasure=self._mark)
        super().__init__(realm, live, history, origin, destination, progress, self._aliases)
        self._began_at = live.position
        self._log, self._dead, self._receipts = self._copies()
        self._archive_entries = 0
        self._ranked_pools = erasing.pools_with_ranks(realm)
        self._may_have_switched = False

    def _copies(self) -> list[StreamCopy]:
        realm, keys, rewriter = self._realm, self._realm.keys, self._rewriter
        log, dead, receipts = keys.staged_streams
        return [
            StreamCopy(realm, realm.log.key, log, rewriter.entry),
            StreamCopy(realm, keys.dead, dead, rewriter.letter),
            StreamCopy(realm, keys.receipts, receipts, rewriter.receipt),
        ]

    def preview(self) -> Erased:
        if self._learn():
            if self._archive:
                self._archive_entries = self._changed_among(
                    entry for batch in self._archive.batches() for entry in batch
                )
            _read_through([self._log, self._dead])
            self._compare()
            self._may_switch()
        return self._report(switched=False)

    def rewrite(self, staging: Staging) -> Erased:
        realm, archive = self._realm, self._archive
        if archive and archive.awaits_settling:
            self._clear_up(archive)
        if not self._learn():
            return self._report(switched=False)
        copies = self._log, self._dead, self._receipts
        check_memory(
            realm, self._state_bytes(staging) + sum(copy.bytes_needed() for copy in copies)
        )
        try:
            rewritten = archive and self._rewrite_archive(archive)
            length = realm.log.view(START).length
            self._log.catch_up(
                staging, lambda done: self._progress("Rewriting the log", done, max(length, done))
            )
            self._build_and_switch(staging)
        except BaseException:
            if archive and not self._may_have_switched:
                for path in [
                    *archive.directory.glob(f"*{self._mark}*"),
                    archive.directory / NEXT_MANIFEST,
                ]:
                    path.unlink(missing_ok=True)
            raise
        self._clear_up(rewritten)
        record_last_words(realm, None)
        return self._report(switched=True)

    def _learn(self) -> bool:
        """Gathers every name that they went by. False if there is nothing to erase."""
        rewriter, live, done = self._rewriter, self._live, 0
        self._spare_the_others()
        history = _RewrittenLog(self._realm, self._archive, rewriter)
        for entries in history.through(live.position):
            done += len(entries)
            self._progress("Looking for names", done, max(live.totals.entries, done))
        if done < live.totals.entries:
            raise history.gap(live.totals.entries - done)
        log, *others = self._copies()
        log.skip_through(live.position)
        _read_through([log, *others])
        rewriter.stop_learning()
        # Again, for the ids that hold one of those names.
        self._spare_the_others()
        return bool(rewriter.mentions.found)

    def _spare_the_others(self) -> None:
        for player_ids in chain(self._stored.account_ids(BATCH), [list(self._aliases.values())]):
            for other in set(player_ids).difference(self._aliases):
                self._rewriter.mentions.spare(other)

    def _changed_among(self, entries: Iterable[Entry]) -> int:
        return sum(self._rewriter.entry(entry) is not entry[1] for entry in entries)

    def _rewrite_archive(self, old: Archive) -> Archive:
        segments, rewrite = list(old.manifest.segments), self._rewriter.entry
        for index, segment in enumerate(old.manifest.segments):
            if changed := self._changed_among(old.entries_of(segment)):
                entries = ((entry[0], rewrite(entry)) for entry in old.entries_of(segment))
                segments[index] = old.write_segment(index + 1, entries, self._mark)
                self._archive_entries += changed
            self._progress("Rewriting the archive", index + 1, len(segments))
        origin = replace(old.manifest.origin, last_erasure=self._mark)
        new = Archive(old.directory, replace(old.manifest, origin=origin, segments=segments))
        new.save_manifest(NEXT_MANIFEST)
        return new

    def _advance(self) -> None:
        self._refold.advance(self._live)
        if self._refold.missing:
            raise self._history.gap(self._refold.missing)

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        super()._observe(entries, changes)
        if log_id := first_difference(changes.pages, self._stored.page, self._aliases):
            raise self._disproved(f"the history of the entry {log_id}")

    def _catch_up(self, staging: Staging) -> None:
        super()._catch_up(staging)
        # After the fold, so that the copies have all that it has applied.
        for copy in (self._log, self._dead, self._receipts):
            copy.catch_up(staging)

    def _may_switch(self) -> bool:
        if late := [id_ for id_ in self._rewriter.half_merges if self._is_late(id_)]:
            raise RatingError(
                f"The entry {late[0]} merges one of these accounts with another, and had not been "
                "applied when this began. Nothing was changed. Once a worker has applied it, run "
                "this again to erase both."
            )
        if moved := sum(difference.what == "standing" for difference in self._differences):
            raise self._disproved(f"{moved:,} standings")
        return True

    def _is_late(self, log_id: str) -> bool:
        return id_order(log_id) > id_order(self._began_at)

    def _disproved(self, what: str) -> RatingError:
        archive = f" --archive {self._archive.directory}" if self._archive else ""
        return RatingError(
            f"Erasing would change {what}, so nothing was changed. The state may not follow from "
            f"the log: run `rating-worker verify{archive}`, mend what it finds with `replay`, "
            "and run this again."
        )

    def _switching(self, staging: Staging) -> Commit:
        realm, live, erased = self._realm, self._live, self._erased
        _require_same_log(realm, live)
        commit = self._start_of_switch(staging)
        for copy in (self._log, self._dead, self._receipts):
            copy.switch(commit)
        realm.write_progress(commit, self._state.totals, live.position, live.consumed, live.lost)
        erasing.forget_digests(commit, realm, self._rewriter.event_ids)
        now = datetime.now(UTC)
        events = [
            PlayerErased(
                event_id=f"erased:{self._mark}:{number}",
                player_id=player_id,
                log_id=live.position,
                occurred_at=now,
            )
            for number, player_id in enumerate(erased, 1)
        ]
        bodies = "\n".join(event.model_dump_json() for event in events)
        commit.publish(realm.changes, events[0].type, bodies.encode())
        board, pools = self._state.ruleset.board, sorted({*self._ranked_pools, *live.totals.pools})
        top = board.announce_top if board else 0
        erasing.forget_ranks(commit, realm, pools, self._aliases, top or 0, live.position)
        self._may_have_switched = True
        return commit

    def _clear_up(self, archive: Archive | None) -> None:
        """Removes what the switch has made obsolete. It is repeated if it is cut short."""
        realm = self._realm
        _require_on_replicas(realm, archive.manifest.origin.last_erasure if archive else self._mark)
        if archive:
            archive.settle()
        else:
            record_whole_history(realm, None)

    @property
    def _erased(self) -> list[str]:
        return [id_ for id_ in self._aliases if id_ in self._rewriter.mentions.found]

    def _report(self, switched: bool) -> Erased:
        now, days = datetime.now(UTC).replace(microsecond=0), self._live.keep_changes_days
        found = self._rewriter.mentions.found
        return Erased(
            switched,
            self._erased,
            [player_id for player_id in self._aliases if player_id not in found],
            self._log.changed,
            self._archive_entries,
            self._dead.changed,
            sorted(self._rewriter.kept_keys),
            now + timedelta(days=min(DEFAULT_KEEP_CHANGES_DAYS if days is None else days, 36_500)),
            now + timedelta(hours=1),
        )


def _drop_old_tables(realm: Realm, staging: Staging) -> None:
    from rating_worker.store.history.ownership import drop_unused, examine

    examine(realm)
    _require_on_replicas(realm, None)
    drop_unused(realm, staging.claim)


def _require_on_replicas(realm: Realm, mark: str | None) -> None:
    """A failover could undo the switch, and then only the old history would fit the realm."""
    replicated = any(replicas_have_caught_up(realm) for _ in range(_WAITS_FOR_REPLICAS))
    if not replicated or mark not in (None, realm.started()[1].last_erasure):
        raise Unavailable(
            "Redis's replicas have not confirmed the erasure, so it is not finished. "
            "Run this again."
        )


def _read_through(copies: Iterable[StreamCopy]) -> None:
    for copy in copies:
        for _ in copy.rewritten():
            pass


def _with_merged(state: WorkingState, player_ids: list[str]) -> list[str]:
    """Accounts that were merged are one person."""
    accounts = state.peek(player_ids)
    holders = state.peek([state.holder(player_id) for player_id in accounts])
    joined = (id_ for holder, account in holders.items() for id_ in (holder, *account.absorbed))
    return list(dict.fromkeys([*player_ids, *joined]))


def _require_whole_history(
    realm: Realm, live: Head, archive: Archive | None, request: Request
) -> None:
    history = FullLog(realm, archive)
    if archive and (lost := recoverable(realm, archive, live)):
        raise lost.refusal(archive)
    if history.start_is_gone(live):
        raise history.gap(None)
    if not archive and not request.archive_lost and read_watch(realm).archived:
        raise RatingError(
            "This realm has an archive, which would keep their ids and names. Give it with "
            "--archive DIR. If it no longer exists, add --archive-lost."
        )
    _require_same_log(realm, live)


def _require_same_log(realm: Realm, live: Head) -> None:
    if realm.log.view(live.position).was_made_again(live.position, live.consumed):
        raise RatingError(
            "The log was deleted and made again, and no worker has seen that yet. Nothing was "
            "changed. Start a worker, then run this again."
        )
