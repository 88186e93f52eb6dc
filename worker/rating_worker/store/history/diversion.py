"""In a rebuild, sends old records straight to the database, so that Redis never holds them."""

from itertools import takewhile

from rating_worker.errors import DatabaseFailure
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.state import Changes
from rating_worker.store import formats
from rating_worker.store.database import tables
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.database.rows import Rows
from rating_worker.store.database.url import GIVE_IT
from rating_worker.store.history.full_log import saved_log_of
from rating_worker.store.history.mover import EVENT_IDS_KEPT, PAGES_A_STEP, Mover
from rating_worker.store.history.ownership import drop_unused
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.claim import Claim, replicas_have_caught_up
from rating_worker.store.state.realm import Realm
from rating_worker.wire.ids import id_order


def divert(
    realm: Realm, claim: Claim, generation: str, archive: Archive | None, held: Changes
) -> "Diversion | None":
    """None unless Redis, the archive or the database says that the realm has offloaded."""
    live = realm.head()
    archived = archive.manifest.offloaded if archive else None
    try:
        found = list(tables.generations(realm.database).values())
    except DatabaseFailure:
        # A realm that has never offloaded can be built from the stream alone.
        if live.offloaded.lineage or archived:
            raise
        return None
    earlier = [live.offloaded, *(each.extent for each in found), *filter(None, [archived])]
    if not (lineage := next((each.lineage for each in earlier if each.lineage), None)):
        return None
    if not (saved := saved_log_of(realm)):
        raise DatabaseFailure(f"This realm has offloaded history to a database. {GIVE_IT}.")
    if live.offloaded.generation in (each.id for each in found):
        drop_unused(realm, claim)
    furthest = max(earlier, key=lambda each: id_order(each.through))
    mover = Mover(realm, claim, realm.keys.staged, generation, Offloaded())
    mover.begin(lineage, saved.table.first_id() or "")
    return Diversion(realm, claim, mover, furthest, held, bool(live.offloaded.lineage))


class Diversion:
    """Collects records in `held` until there are enough to move. The fold reads `held` too."""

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
        """Drops the tables of the generation that is not live. The next offload drops leftovers."""
        realm, own = self._realm, self.offloaded.generation
        if realm.head().offloaded.generation != own:
            drop_unused(realm, self._claim, only=own)
        # A trial restore may share the database with a realm that still reads the older tables.
        elif self._owns_database and replicas_have_caught_up(realm):
            drop_unused(realm, self._claim)

    def take(self, changes: Changes, is_last: bool = False) -> Changes:
        """Returns the part that belongs in Redis. Sets `is_over` after the last old record."""
        held = self._held
        for_redis = Changes(rejections=changes.rejections, without_account=changes.without_account)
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
