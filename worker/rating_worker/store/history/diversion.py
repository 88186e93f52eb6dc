"""In a rebuild, sends old records straight to the database, so that Redis never holds them."""

from itertools import takewhile

from rating_worker.errors import DatabaseFailure
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.state import Changes
from rating_worker.store import formats
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.database.rows import Rows
from rating_worker.store.history.mover import EVENT_IDS_KEPT, PAGES_A_STEP, Mover
from rating_worker.store.history.ownership import drop_unused, holdings
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.claim import Claim, replicas_have_caught_up
from rating_worker.store.state.commit import fresh_token
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.watch import record_loss
from rating_worker.wire.ids import START, id_order


def divert(
    realm: Realm, claim: Claim, generation: str, archive: Archive | None, held: Changes
) -> "Diversion | None":
    """None unless Redis, the archive or the database says that the realm has offloaded."""
    live = realm.head()
    first_log_id = live.totals.first_log_id or realm.log.view(START).first_id
    if archive and archive.manifest.segments:
        first_log_id = archive.manifest.segments[0].first_id
    archived = archive.manifest.offloaded if archive else None
    try:
        found = holdings(realm, live, first_log_id)
    except DatabaseFailure:
        # A whole realm that has never offloaded does not depend on the database.
        if live.offloaded.lineage or archived or live.totals.first_log_id != first_log_id:
            raise
        return None
    earlier = [live.offloaded, *(each.extent for each in found.generations.values())]
    earlier += [archived] if archived else []
    furthest = max(earlier, key=lambda each: id_order(each.through))
    if not any(each.lineage for each in earlier):
        return None
    if found.ahead and live.totals.entries:
        # Record the loss before its evidence is deleted.
        record_loss(realm, found.ahead)
    if live.offloaded.generation in found.generations:
        drop_unused(realm, claim)
    mover = Mover(realm, claim, realm.keys.staged, generation, Offloaded())
    mover.begin(live.offloaded.lineage or found.lineage or fresh_token(), first_log_id)
    return Diversion(realm, claim, mover, furthest, held, bool(live.offloaded.lineage))


class Diversion:
    """It gathers a step's worth in `held`, where the fold must look first."""

    def __init__(
        self,
        realm: Realm,
        claim: Claim,
        mover: Mover,
        earlier: Offloaded,
        held: Changes,
        owns_database: bool,
    ) -> None:
        self._realm, self._claim, self._mover, self._held = realm, claim, mover, held
        self._through = id_order(earlier.through)
        self._owns_database = owns_database
        self.expected_records = earlier.records
        self.is_over = False

    @property
    def offloaded(self) -> Offloaded:
        return self._mover.offloaded

    def clear_up(self) -> None:
        """Drops the generation that lost. What is left here, the next offload drops."""
        realm, own = self._realm, self.offloaded.generation
        if realm.head().offloaded.generation != own:
            drop_unused(realm, self._claim, only=own)
        # A restore may be a drill, beside a realm that still reads the older generation.
        elif self._owns_database and replicas_have_caught_up(realm):
            drop_unused(realm, self._claim)

    def take(self, changes: Changes, is_last: bool = False) -> Changes:
        """Returns what belongs in Redis. It is over at the first record that was not offloaded."""
        held, for_redis = self._held, Changes(rejections=changes.rejections)
        held.pages |= changes.pages
        held.games |= changes.games
        held.event_ids |= changes.event_ids
        old = list(takewhile(self._is_old, sorted(held.pages)))
        self.is_over = is_last or len(old) < len(held.pages)
        full = [number for number in old if len(held.pages[number]) == PAGE_RECORDS]
        if not self.is_over and len(full) < PAGES_A_STEP and len(held.event_ids) <= EVENT_IDS_KEPT:
            return for_redis

        records = {number: held.pages.pop(number) for number in full}
        event_ids = list(held.event_ids) if len(held.event_ids) > EVENT_IDS_KEPT else []
        rows = Rows(formats.encode_pages(records), records, event_ids)
        if records or event_ids:
            self._mover.move(rows, in_redis=False)
        boundary = self._mover.offloaded.records
        held.games = {game_id: n for game_id, n in held.games.items() if n > boundary}
        held.event_ids.difference_update(event_ids)
        if self.is_over:
            for_redis.pages, held.pages = held.pages, {}
            for_redis.games, held.games = held.games, {}
            for_redis.event_ids, held.event_ids = held.event_ids, set()
        for_redis.pages |= {number: records[number] for number in rows.adoption_pages}
        return for_redis

    def _is_old(self, number: int) -> bool:
        return id_order(self._held.pages[number][-1].log_id) <= self._through
