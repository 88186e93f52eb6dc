"""The ids of rejected entries, so that a replay can report which entries it judges differently."""

from dataclasses import dataclass

from rating_worker.store.state.realm import Head, Realm

KEPT = 100_000


@dataclass(frozen=True)
class RejectedIds:
    log_ids: set[str]
    # For entries up to this millisecond, it is no longer known which were rejected.
    forgotten_through: int


def forget_old_rejections(realm: Realm) -> None:
    """Keeps the newest `KEPT` ids. Not in a commit, so that an ACL denial cannot stop rating."""
    if realm.head().totals.counts.get("rejected", 0) > KEPT:
        realm.server.ask("ZREMRANGEBYRANK", realm.keys.rejected, 0, -KEPT - 1)


def rejections_are_known(realm: Realm, live: Head) -> bool:
    """Whether Redis still knows which entries were rejected. That is lost with the state."""
    if realm.server.ask("ZCARD", realm.keys.rejected):
        return True
    has_state = live.origin is not None or realm.server.call("EXISTS", realm.keys.games)
    return bool(has_state) and not live.totals.counts.get("rejected")


def rejected_between(realm: Realm, first_millisecond: int, last_millisecond: int) -> RejectedIds:
    key, span = realm.keys.rejected, (first_millisecond, last_millisecond)
    found = realm.server.ask("ZRANGE", key, *span, "BYSCORE") or ()
    # Read second, so that it covers any ids that a worker dropped before the first read.
    last_kept = realm.server.ask("ZRANGE", key, -KEPT, -KEPT, "WITHSCORES")
    forgotten_through = int(float(last_kept[1])) if last_kept else -1
    return RejectedIds({log_id.decode() for log_id in found}, forgotten_through)
