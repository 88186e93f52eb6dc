"""Rebuilds all state from history beside a busy worker, then switches over in one step."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from rating_schemas import RatingsRebuilt, RulesetAdopted
from rating_worker.errors import DatabaseFailure, Overtaken, RatingError, StateDamaged
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.state import HELD, Changes, Origin
from rating_worker.operations.rebuilding.differences import Difference
from rating_worker.operations.rebuilding.rebuild import Rebuild
from rating_worker.operations.rebuilding.refold import Destination
from rating_worker.operations.rebuilding.reversals import Reversals
from rating_worker.operations.recovery import Recovered, as_announced
from rating_worker.progress import Progress, unwatched
from rating_worker.queries.reader import again_if_overtaken
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import all_time_pool
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.handing_over import complete, open_archive, origin_with, surplus
from rating_worker.store.history.staging import Staging, check_memory
from rating_worker.store.state import watch
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.log import BATCH, LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.rejected import forget_old_rejections
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.state.stored import StoredState
from rating_worker.store.streams.dead import append_dead_letters
from rating_worker.wire.entries import Entry, parse
from rating_worker.wire.ids import START, id_order, latest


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
    # For a dry run: reads the games of a back-fill that has not been appended.
    unsent: Callable[[], Iterable[list[Entry]]] | None = None


@dataclass(frozen=True)
class Replayed:
    switched: bool
    ruleset: str
    entries: int
    missing: int
    reversals: Reversals
    needs_force: bool
    players_changed: int
    recovered: Recovered | None
    differences: list[Difference] = field(repr=False)


def replay(realm: Realm, request: Request, progress: Progress = unwatched) -> Replayed:
    if request.dry_run:
        return again_if_overtaken(lambda: _Replay(realm, request, Scratch(), progress).preview())
    with Staging(realm, "replay") as staging:
        return _Replay(realm, request, staging, progress).rebuild(staging)


class _Replay(Rebuild):
    def __init__(
        self, realm: Realm, request: Request, destination: Destination, progress: Progress
    ) -> None:
        self._request = request
        history, live = FullLog(realm), realm.head()
        self._archive = archive = (
            open_archive(realm, request.archive_dir) if request.archive_dir else None
        )
        known = live.origin or (history.saved.head.origin if history.saved else None)
        # Only in a dry run is there anything left to recover.
        self._recovered = None
        if archive and (entries := surplus(history, archive, live)):
            self._recovered = Recovered(entries, archive.manifest.last_id)
            known = origin_with(archive, known, live.totals.first_log_id)
            history.at_least_through = archive.manifest.last_id
        elif live.origin is None:
            live = as_announced(realm, live)
        if archive:
            complete(realm, history, archive, live, request.force, request.dry_run)
            known = known or archive.manifest.origin
        through = latest(live.position, history.at_least_through)
        origin = _origin(realm, replace(live, position=through), known, request)
        unsent = request.unsent() if request.unsent else None
        super().__init__(realm, live, history, origin, destination, progress, unsent=unsent)
        # The log has been checked for new ruleset adoptions up to this entry.
        self._no_adoption_through = live.position
        self._reversals = Reversals(realm, live)
        if history.surely_has_a_gap(live):
            self._refuse_gap(None)

    def preview(self) -> Replayed:
        self._compare()
        return self._report(switched=False)

    def rebuild(self, staging: Staging) -> Replayed:
        realm = self._realm
        check_memory(realm, self._state_bytes(staging))
        self._refuse_late_adoption()
        if switched := self._build_and_switch(staging):
            self._tell_the_database()
            append_dead_letters(realm, self._reversals.rejections, realm.keys.dead)
            forget_old_rejections(realm)
            watch.record_exit_reason(realm, None)
            if self._refold.missing:
                watch.record(realm, archived=None, unarchived=0, acknowledged_unarchived=0)
        return self._report(switched)

    def _tell_the_database(self) -> None:
        """Copies the new origin to the database. If that fails, a worker does it before rating."""
        if self._history.saved:
            with suppress(DatabaseFailure, Overtaken):
                attach(self._realm)

    def _may_switch(self) -> bool:
        self._refuse_late_adoption()
        return not self._needs_force()

    def _needs_force(self) -> bool:
        return bool(self._reversals.count) and not (self._request.force or self._recovered)

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        super()._observe(entries, changes)
        if not self._recovered:
            self._reversals.note(entries, changes.rejections)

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
            and history.is_archived_elsewhere(self._archive)
        )
        is_out_of_reach = self._live.database and not history.saved
        if passes_over_archive or is_out_of_reach or not request.force:
            raise history.gap(missing, ". If none has them, --force rebuilds from what is left")

    def _refuse_late_adoption(self) -> None:
        """Raises if a ruleset was adopted meanwhile, as only the old standings were checked."""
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
        players_changed, totals = self._differences.players_changed, self._state.totals
        is_same = (self._state.origin, totals.counts) == (live.origin, live.totals.counts)
        commit = self._start_of_switch(staging, is_revision=bool(players_changed) or not is_same)
        realm.write_progress(commit, totals, live.position, live.consumed, live.lost)
        if players_changed:
            event = RatingsRebuilt(
                event_id=f"rebuilt:{commit.new_token}",
                log_id=live.position,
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
            self._recovered,
            list(self._differences),
        )


def _origin(realm: Realm, live: Head, origin: Origin | None, request: Request) -> Origin:
    """Returns the origin to replay from: the realm's own, changed as the request asks."""
    amended, position = msgspec.structs.replace, live.position
    earlier = live.rulesets_had().union(origin.earlier_rulesets if origin else ())
    if (ruleset := request.ruleset) is not None:
        origin = origin or Origin("")
        # Drop a pool mapping if the new rules have its old pool again, or lack its new pool.
        kept = [pair for pair in origin.pool_map if pair[0] not in ruleset.named_pools]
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
    if request.recompute or live.totals.counts.get(HELD):
        merges = origin.merges_as_decided | _merges_since_recompute(realm, live)
        origin = amended(origin, recomputed_through=position, merges_as_decided=merges)
    if request.pool_map:
        _require_pools(request, live)
        pool_map = _remapped(dict(origin.pool_map), request.pool_map)
        origin = amended(origin, pool_map=pool_map, pools_mapped_through=position)
    return origin


def _merges_since_recompute(realm: Realm, live: Head) -> dict[str, dict[str, bool]]:
    """Log id -> `Record.kept_old`, for merges since the last recompute. Stops at damaged state."""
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
    """Combines two pool maps: if `earlier` maps A to B and `now` maps B to C, A goes to C."""
    moved_on = {old: now.get(new, new) for old, new in earlier.items()}
    return tuple(sorted({**moved_on, **now}.items()))


def _require_pools(request: Request, live: Head) -> None:
    if live.origin is None or request.force:
        return
    known = {*map(all_time_pool, live.totals.pools), *dict(live.origin.pool_map)}
    for pool in request.pool_map.keys() - known:
        raise RatingError(
            f"--map-pool names {pool!r}, and this realm has no ratings there. "
            f"Give one of: {', '.join(sorted(known)) or 'none'}."
        )
