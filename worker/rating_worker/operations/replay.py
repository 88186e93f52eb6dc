"""Rebuilds all state from history beside a busy worker, then switches over in one step."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from rating_schemas import RatingsRebuilt, RulesetAdopted
from rating_worker.errors import RatingError, StateDamaged
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.state import Changes, Origin
from rating_worker.operations.rebuilding.differences import Difference
from rating_worker.operations.rebuilding.rebuild import Rebuild
from rating_worker.operations.rebuilding.refold import Destination
from rating_worker.operations.rebuilding.reversals import Reversals
from rating_worker.operations.recovery import archive_knows_better, as_announced, tell_status
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import all_time_pool
from rating_worker.store.history.full_log import (
    FullLog,
    Recoverable,
    check_log_is_archived,
    open_archive,
    recoverable,
)
from rating_worker.store.history.segments import Archive
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.state.commit import Commit, Overtaken
from rating_worker.store.state.log import BATCH, LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.rejected import forget_old_rejections
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.state.stored import StoredState
from rating_worker.store.streams.dead import append_dead_letters
from rating_worker.wire.entries import Entry, parse
from rating_worker.wire.ids import START, id_order


@dataclass(frozen=True)
class Request:
    ruleset: Ruleset | None = None
    keep_adoptions: bool = False
    archive_dir: Path | None = None
    archive_lost: bool = False
    dry_run: bool = False
    force: bool = False
    recompute: bool = False
    # Old pool -> new pool.
    pool_map: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Replayed:
    switched: bool
    ruleset: str
    entries: int
    missing: int
    reversals: Reversals
    needs_force: bool
    players_changed: int
    recovered: Recoverable | None
    differences: list[Difference] = field(repr=False)


def replay(realm: Realm, request: Request, progress: Progress = unwatched) -> Replayed:
    if request.dry_run:
        # Another replay may switch meanwhile, so begin again once.
        with suppress(Overtaken):
            return _Replay(realm, request, Scratch(), progress).preview()
        return _Replay(realm, request, Scratch(), progress).preview()
    with Staging(realm, "replay") as staging:
        return _Replay(realm, request, staging, progress).rebuild(staging)


class _Replay(Rebuild):
    def __init__(
        self,
        realm: Realm,
        request: Request,
        destination: Destination,
        progress: Progress,
    ) -> None:
        self._request = request
        archive = open_archive(realm, request.archive_dir, request.force)
        live = realm.head()
        if live.origin is None:
            live = as_announced(realm, live)
        self._recovering = recoverable(realm, archive, live)
        origin = _origin(realm, live, request, archive, self._recovering)
        super().__init__(realm, live, FullLog(realm, archive), origin, destination, progress)
        # No adoption lies between the entry at which this began and this one.
        self._no_adoption_through = self._position
        self._reversals = Reversals(realm, live)
        if self._history.start_is_gone(live):
            self._refuse_gap(None)

    @property
    def _position(self) -> str:
        """The last entry that the new generation has applied."""
        recovered = self._recovering.through if self._recovering else START
        return max(self._live.position, recovered, key=id_order)

    def preview(self) -> Replayed:
        self._compare()
        return self._report(switched=False)

    def rebuild(self, staging: Staging) -> Replayed:
        realm, needed = self._realm, self._state_bytes(staging)
        if self._recovering and (archive := self._history.archive):
            needed = max(needed, staging.bytes_for(0, archive))
            realm.log.skip_ids_through(self._recovering.through)
            check_log_is_archived(realm, archive)
        check_memory(realm, needed)
        self._refuse_late_adoption()
        if switched := self._build_and_switch(staging):
            append_dead_letters(realm, self._reversals.rejections)
            forget_old_rejections(realm)
            tell_status(realm, self._history.archive, self._recovering, self._refold.missing > 0)
        return self._report(switched)

    def _may_switch(self) -> bool:
        self._refuse_late_adoption()
        return not self._needs_force()

    def _needs_force(self) -> bool:
        request = self._request
        # What came after lost entries was judged without them, so a recovery should reverse some.
        only_recovers = self._recovering and not (
            request.ruleset or request.recompute or request.pool_map
        )
        return bool(self._reversals.count) and not (request.force or only_recovers)

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        super()._observe(entries, changes)
        rejections = changes.rejections
        if lost := self._recovering:
            # The realm has no verdict on these, so none is reversed.
            entries = [entry for entry in entries if not lost.includes(entry[0])]
            rejections = [each for each in rejections if not lost.includes(each.entry[0])]
        if entries:
            self._reversals.note(entries, rejections)

    def _advance(self) -> None:
        self._refold.advance(self._live)
        self._reversals.count_forgotten(self._refold.reached)
        if self._refold.missing:
            self._refuse_gap(self._refold.missing)

    def _refuse_gap(self, missing: int | None) -> None:
        request, history = self._request, self._history
        passes_over_archive = (
            not request.archive_lost
            and self._realm.head().trimmed_by_archive
            and history.is_archived_elsewhere()
        )
        if passes_over_archive or not request.force:
            raise history.gap(missing, ". If none has them, --force rebuilds from what is left")

    def _refuse_late_adoption(self) -> None:
        """It was checked against the old standings, and would strand or misread the new."""
        if self._request.ruleset is None or self._live.origin is None:
            return
        for entries in self._realm.log.batches(self._no_adoption_through, LAST_POSSIBLE_ID):
            for log_id, fields in entries:
                if isinstance(parse(fields), RulesetAdopted):
                    raise RatingError(
                        f"The entry {log_id} adopts a ruleset, and had not been applied when this "
                        "replay began. Nothing was changed. Once a worker has applied it, decide "
                        "which rules you want, and run this again."
                    )
            self._no_adoption_through = entries[-1][0]

    def _switching(self, staging: Staging) -> Commit:
        realm, live = self._realm, self._live
        position, consumed = live.position, live.consumed
        log = realm.log.view(position)
        if log.was_made_again(position, consumed):
            position, consumed = START, 0
        if self._recovering and id_order(position) < id_order(self._recovering.through):
            # The archive has brought these too, so no worker may apply them again.
            consumed += realm.log.count(position, self._recovering.through)
            position = self._recovering.through
        commit = self._start_of_switch(staging)
        realm.write_progress(commit, self._state.totals, position, consumed, live.lost)
        whole_in_log = log.first_id == self._state.totals.first_log_id and not self._recovering
        staging.write_trimmed(commit, bool(self._history.archive) and not whole_in_log)
        if players_changed := self._differences.players_changed:
            event = RatingsRebuilt(
                event_id=f"rebuilt:{commit.new_token}",
                log_id=self._position,
                players_changed=players_changed,
                occurred_at=datetime.now(UTC),
            )
            commit.publish(realm.changes, event.type, event.model_dump_json().encode())
        return commit

    def _report(self, switched: bool) -> Replayed:
        return Replayed(
            switched,
            self._state.ruleset.name,
            self._state.totals.entries,
            self._refold.missing,
            self._reversals,
            self._needs_force(),
            self._differences.players_changed,
            self._recovering,
            list(self._differences),
        )


def _origin(
    realm: Realm,
    live: Head,
    request: Request,
    archive: Archive | None,
    recovering: Recoverable | None,
) -> Origin:
    """What the realm remembers, with what the request changes."""
    amended, origin = msgspec.structs.replace, live.origin
    earlier = live.rulesets_had()
    if archive and archive_knows_better(archive, live, recovering):
        origin = archive.manifest.origin
        earlier |= set(origin.earlier_rulesets)
        origin = amended(origin, earlier_rulesets=tuple(sorted(earlier)))
    position = max(live.position, recovering.through if recovering else START, key=id_order)
    if (ruleset := request.ruleset) is not None:
        origin = origin or Origin("")
        # A pair is of no more use once its old pool is back, or its new one is gone.
        kept = [pair for pair in origin.pool_map if pair[0] not in ruleset.pools.named]
        targets = {*request.pool_map, *(new for _, new in kept if ruleset.can_have(new))}
        origin = amended(
            origin,
            ruleset_json=ruleset.to_json(),
            adoptions_overridden_through=START if request.keep_adoptions else position,
            earlier_rulesets=tuple(sorted(earlier)),
            pool_map=tuple(pair for pair in kept if pair[1] in targets),
        )
    if origin is None:
        raise realm.state_lost()
    if archive:
        origin = amended(origin, last_erasure=archive.manifest.origin.last_erasure)
    if request.recompute:
        merges = origin.merges_as_decided | _merges_since_recompute(realm, live)
        origin = amended(origin, recomputed_through=position, merges_as_decided=merges)
    if request.pool_map:
        _require_pools(request, live)
        pool_map = _remapped(dict(origin.pool_map), request.pool_map)
        origin = amended(origin, pool_map=pool_map, pools_mapped_through=position)
    return origin


def _merges_since_recompute(realm: Realm, live: Head) -> dict[str, dict[str, bool]]:
    """By log id, whose ratings each kept. State that cannot be read leaves it to the log."""
    found: dict[str, dict[str, bool]] = {}
    if not (live.origin and live.origin.recomputed_through != START and live.totals.merges):
        return found
    stored = StoredState(realm, live)
    journal = Journal(live.totals.records, stored.page)
    with suppress(StateDamaged):
        for player_ids in stored.account_ids(BATCH):
            for account in stored.accounts(player_ids).values():
                if account.merged_into and (merge := journal[account.latest_record]).kept_old:
                    found[merge.log_id] = merge.kept_old
    since = id_order(live.origin.recomputed_through)
    return {log_id: kept for log_id, kept in found.items() if id_order(log_id) > since}


def _remapped(earlier: Mapping[str, str], now: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """What an earlier map sent to a pool moves on with it."""
    return tuple(
        sorted(({old: now.get(new, new) for old, new in earlier.items()} | {**now}).items())
    )


def _require_pools(request: Request, live: Head) -> None:
    if live.origin is None or request.force:
        return
    known = {*map(all_time_pool, live.totals.pools), *dict(live.origin.pool_map)}
    for pool in request.pool_map.keys() - known:
        raise RatingError(
            f"--map-pool names {pool!r}, and this realm has no ratings there. "
            f"Give one of: {', '.join(sorted(known)) or 'none'}."
        )
