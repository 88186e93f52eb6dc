"""Rebuilds all state from history beside a busy worker, then switches over in one step."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from rating_schemas import RatingsRebuilt
from rating_worker.errors import RatingError, RedisFailure, StateDamaged
from rating_worker.ledger.entries import START, Entry, id_order
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.state import Changes, Origin, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.maintenance.differences import Difference, Differences
from rating_worker.maintenance.full_log import FullLog, open_archive
from rating_worker.maintenance.refold import Destination, Refold
from rating_worker.maintenance.reversals import Reversals
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.commit import Overtaken
from rating_worker.store.dead import append_dead_letters
from rating_worker.store.realm import Checkpoint, Realm
from rating_worker.store.rejected import forget_old_rejections
from rating_worker.store.scratch import Scratch
from rating_worker.store.segments import Archive
from rating_worker.store.staging import BYTES_A_RECORD, Staging, check_memory
from rating_worker.store.stored import StoredState

_PAUSE_MILLISECONDS = 700
# A round of catching up as short as this will fit into the pause with room to spare.
_CLOSE_ENOUGH_SECONDS = 0.1
_BYTES_A_STANDING = 600


@dataclass(frozen=True)
class Request:
    ruleset: Ruleset | None = None
    keep_adoptions: bool = False
    archive_dir: Path | None = None
    archive_lost: bool = False
    dry_run: bool = False
    force: bool = False


@dataclass(frozen=True)
class Replayed:
    switched: bool
    ruleset: str
    entries: int
    missing: int
    reversals: Reversals
    players_changed: int
    differences: list[Difference] = field(repr=False)


def replay(realm: Realm, request: Request, progress: Progress = unwatched) -> Replayed:
    archive = open_archive(realm, request.archive_dir)
    if request.dry_run:
        return _Replay(realm, request, archive, Scratch(), progress).preview()
    with Staging(realm) as staging:
        return _Replay(realm, request, archive, staging, progress).rebuild(staging)


class _Replay:
    def __init__(
        self,
        realm: Realm,
        request: Request,
        archive: Archive | None,
        destination: Destination,
        progress: Progress,
    ) -> None:
        self._realm, self._request, self._progress = realm, request, progress
        self._live = realm.checkpoint()
        if self._live.origin is None:
            self._live = _as_announced(realm, self._live)
        self._origin = _origin(realm, self._live, request, archive)
        self._history = FullLog(realm, archive)
        self._may_lack_archive = (
            archive or request.archive_lost or not self._live.trimmed_by_archive
        )
        self._reversals = Reversals(realm, self._live)
        self._refold = Refold(self._history, self._origin, destination, progress, self._observe)
        self._differences = Differences(realm, self._refold, self._live)
        # Accounts that changed since they were staged -> their name then. None at first.
        self._unsaved: dict[str, str | None] | None = None
        if self._history.start_is_gone(self._live):
            self._refuse_gap(None)

    @property
    def _state(self) -> WorkingState:
        return self._refold.state

    def preview(self) -> Replayed:
        self._advance()
        self._differences.check_everybody(self._progress)
        return self._report(switched=False)

    def rebuild(self, staging: Staging) -> Replayed:
        realm = self._realm
        pools = self._differences.stored_pools
        standings = sum(realm.server.ask("HLEN", realm.keys.ratings(pool)) or 0 for pool in pools)
        check_memory(
            realm, self._live.totals.entries * BYTES_A_RECORD + standings * _BYTES_A_STANDING
        )
        self._advance()
        self._unsaved = {}
        staging.save_accounts(self._state, dict.fromkeys(self._state.accounts))
        self._differences.check_everybody(self._progress)
        close, took = False, math.inf
        while self._request.force or not self._reversals.count:
            started = time.monotonic()
            if not close:
                self._catch_up(staging)
            elif self._switch(staging):
                append_dead_letters(realm, self._reversals.rejections)
                forget_old_rejections(realm)
                return self._report(switched=True)
            before, took = took, time.monotonic() - started
            # Over a slow link, rounds stop shrinking before they are that short.
            close = took < _CLOSE_ENOUGH_SECONDS or before <= took < _PAUSE_MILLISECONDS / 1000
        return self._report(switched=False)

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        self._reversals.note(entries, changes.rejections)
        if self._unsaved is not None:
            for player_id, account in changes.accounts.items():
                self._unsaved.setdefault(
                    player_id, changes.former_names.get(player_id, account.name)
                )

    def _advance(self) -> None:
        self._refold.advance(self._live)
        self._reversals.count_forgotten(self._refold.reached)
        if self._refold.missing:
            self._refuse_gap(self._refold.missing)

    def _refuse_gap(self, missing: int | None) -> None:
        if not self._may_lack_archive:
            lost = ". If that archive is lost for good, add --archive-lost --force"
            raise self._history.gap(missing, lost)
        if not self._request.force:
            raise self._history.gap(missing, ", or rebuild from what is left with --force")

    def _catch_up(self, staging: Staging) -> None:
        """Folds what the realm has applied since, and compares again whoever either side moved."""
        before, now = self._live, self._realm.checkpoint()
        if now.generation != before.generation:
            raise Overtaken
        if now.origin is not None:
            self._live = now
            self._advance()
        unsaved, self._unsaved = self._unsaved or {}, {}
        staging.save_accounts(self._state, unsaved)
        self._differences.check({*unsaved, *self._moved_live(before)})

    def _moved_live(self, since: Checkpoint) -> set[str]:
        tables = StoredState(self._realm.server, self._realm.keys, "generation", since.generation)
        journal = Journal(self._live.totals.records, tables.page)
        moved: set[str] = set()
        with suppress(StateDamaged):
            for record in journal.after(since.totals.records):
                moved.update(record.previous)
        return moved

    def _switch(self, staging: Staging) -> bool:
        realm = self._realm
        realm.server.call("SET", realm.keys.pause, "replay", "PX", _PAUSE_MILLISECONDS)
        try:
            self._catch_up(staging)
            if self._reversals.count and not self._request.force:
                return False
            live = self._live
            position, consumed = live.position, live.consumed
            log = realm.log.view(position)
            if log.was_made_again(position, consumed):
                position, consumed = START, 0
            commit = staging.switch(
                live.token, self._state, [*self._differences.stored_pools, *live.totals.pools]
            )
            realm.write_generation(commit, self._origin, self._state.ruleset)
            realm.write_progress(commit, self._state.totals, position, consumed, live.lost)
            if self._request.archive_dir and log.first_id != self._state.totals.first_log_id:
                commit.write("HSET", realm.keys.realm, "trimmed_by_archive", 1)
            if players_changed := self._differences.players_changed:
                event = RatingsRebuilt(
                    event_id=f"rebuilt:{commit.new_token}",
                    log_id=live.position,
                    players_changed=players_changed,
                    occurred_at=datetime.now(UTC),
                )
                commit.publish(realm.changes, event.type, [event.model_dump_json().encode()])
            try:
                return commit.run(realm.server)
            except Overtaken:
                # If it was only the pause that ran out, try again.
                staging.run(staging.commit())
                return False
        finally:
            with suppress(RedisFailure):
                realm.server.call("UNLINK", realm.keys.pause)

    def _report(self, switched: bool) -> Replayed:
        return Replayed(
            switched,
            self._state.ruleset.name,
            self._state.totals.entries,
            self._refold.missing,
            self._reversals,
            self._differences.players_changed,
            list(self._differences),
        )


def _as_announced(realm: Realm, empty: Checkpoint) -> Checkpoint:
    """Stands in for a lost record: rebuild through what was announced, and leave the rest."""
    position = realm.announced_through()
    if position == START:
        raise RatingError(
            f"Nothing in {realm.log.key} has been applied, so there is nothing to replay. If the "
            "realm's streams have other names, give --in-stream and --out-stream. Else use "
            "`rating-worker run`, or `rating-worker restore DIR` to bring back an archived realm."
        )
    view = realm.log.view(position)
    consumed = view.added - sum(map(len, realm.log.batches(position, view.last_id)))
    totals = Totals(counts={"announced": consumed})
    return replace(empty, position=position, consumed=consumed, totals=totals)


def _origin(realm: Realm, live: Checkpoint, request: Request, archive: Archive | None) -> Origin:
    earlier = tuple(sorted(live.rulesets_had()))
    if request.ruleset is not None:
        overridden_through = START if request.keep_adoptions else live.position
        return Origin(request.ruleset.to_json(), overridden_through, earlier)
    first = live.totals.first_log_id
    # The record is lost, or is one that a worker made anew after Redis was.
    if archive and (first is None or (0, 0) < id_order(archive.manifest.last_id) < id_order(first)):
        origin = archive.manifest.origin
        earlier = tuple(sorted({*earlier, *origin.earlier_rulesets}))
        return Origin(origin.ruleset_json, origin.adoptions_overridden_through, earlier)
    if live.origin is None:
        raise realm.state_lost()
    return live.origin
