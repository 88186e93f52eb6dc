"""Whether the database is this realm's, agrees with Redis, and holds anything that can go."""

from dataclasses import dataclass

from rating_worker.errors import DatabaseFailure
from rating_worker.store.database import tables
from rating_worker.store.database.rows import Generation
from rating_worker.store.state.claim import Claim, ClaimLost
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import Loss
from rating_worker.wire.ids import START, id_order, id_time


@dataclass(frozen=True)
class Holdings:
    """What the database has of this realm."""

    generations: dict[str, Generation]
    # History that the database has, and that Redis has neither let go of nor holds.
    ahead: Loss | None

    @property
    def lineage(self) -> str | None:
        return next((each.lineage for each in self.generations.values()), None)

    @property
    def through(self) -> str:
        written = (each.through for each in self.generations.values())
        return max(written, key=id_order, default=START)

    def refuse_if_ahead(self, realm: Realm) -> None:
        if self.ahead:
            raise DatabaseFailure(
                f"The {realm.database} is ahead of Redis, which was rolled back or restored: it "
                f"has history up to {id_time(self.through):%Y-%m-%d %H:%M:%S} UTC that Redis does "
                "not know. Bring back what an archive has with `rating-worker replay --archive "
                "DIR`, or give that history up with `rating-worker offload --force`."
            )


def holdings(realm: Realm, live: Head, first_log_id: str | None) -> Holdings:
    """Raises if the database is another realm's."""
    offloaded, found = live.offloaded, tables.generations(realm.database)
    for each in found.values():
        is_own = each.lineage == offloaded.lineage
        if not offloaded.lineage:
            is_own = (each.realm, each.first_log_id) == (realm.name, first_log_id)
        if not is_own:
            raise each.is_anothers(str(realm.database))
    own = found.get(offloaded.generation or live.generation)
    through = Holdings(found, None).through
    if own is None:
        is_ahead = not offloaded.lineage and through != START
    else:
        is_ahead = own.pages > offloaded.pages and not _redis_has_too(realm, live, own)
    return Holdings(found, Loss("rolled_back", offloaded.through, through) if is_ahead else None)


def _redis_has_too(realm: Realm, live: Head, own: Generation) -> bool:
    """As after an offload that was killed, or that is at work now."""
    copy = tables.Tables(realm.database, own.extent).page(own.pages - 1)
    if copy == realm.server.call("HGET", realm.keys.journal, own.pages - 1):
        return True
    now = realm.head()
    # Without a copy, the next offload has just removed it.
    return copy is None or (now.generation, now.offloaded) != (live.generation, live.offloaded)


def examine(realm: Realm) -> Holdings:
    """Raises unless the database is this realm's, and has all that was offloaded."""
    while True:
        live = realm.head()
        try:
            found = holdings(realm, live, live.totals.first_log_id)
            if live.offloaded.lineage:
                tables.Tables(realm.database, live.offloaded).check()
            return found
        except DatabaseFailure:
            # A switch takes the tables away from under this.
            if realm.head().offloaded == live.offloaded:
                raise


def drop_unused(realm: Realm, claim: Claim, only: str | None = None) -> None:
    """Every generation but the live one, or just one of them."""
    # Listed while the claim still holds, so whoever built them can no longer switch to them.
    found = tables.generations(realm.database)
    if realm.server.call("HGET", realm.keys.claim, "token") != claim.token.encode():
        raise ClaimLost(claim.command)
    live = realm.head().offloaded
    unused = [each for each in found if each != live.generation and only in (None, each)]
    for generation in unused:
        tables.drop(realm.database, generation)
    if found:
        realm.database.forget_dropped()
