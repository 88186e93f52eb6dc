"""How a realm is doing. Whatever is wrong with it is a warning here, never an error."""

from collections.abc import Iterator

from rating_worker.errors import RedisFailure, StateDamaged, Unavailable, WrongPassword
from rating_worker.ledger.entries import START
from rating_worker.queries.reports import Memory, Status
from rating_worker.store import trim
from rating_worker.store.health import Health
from rating_worker.store.log import LogView
from rating_worker.store.realm import Checkpoint, Realm
from rating_worker.store.stored import find_damage

_WORRYING_LAG_SECONDS = 30


def status(realm: Realm) -> Status:
    server, keys = realm.server, realm.keys
    live, health = realm.checkpoint(), Health.of(server)
    warnings = health.warnings
    view = LogView(live.consumed, 0, "", live.position, live.position, False, [])
    try:
        view = realm.log.view(live.position)
        warnings += _warnings(realm, live)
    except (Unavailable, WrongPassword):
        raise
    except RedisFailure as failure:
        warnings.append(str(failure))
    lost = live.lost
    if view.was_made_again(live.position, live.consumed):
        warnings.append("The log was deleted and made again. A worker will go on from its start.")
        view = realm.log.view(START)
        lag = view.length
    else:
        lost, lag = lost + view.lost(live.position, live.consumed), view.lag(live.consumed)
    lag_seconds = view.lag_seconds(trim.now_milliseconds(server) / 1000)
    if lost:
        warnings.append(f"{lost:,} entries left the log unread. Have the game server resend them.")
    if lag_seconds > _WORRYING_LAG_SECONDS:
        warnings.append(
            f"An entry has waited {lag_seconds:,.0f} s. Check that a worker is running."
        )
    streams = {"log": realm.log.key, "changes": realm.changes, "dead": keys.dead}
    return Status(
        realm=realm.name,
        ruleset=live.ruleset.name if live.origin else None,
        position=live.position,
        lag=lag,
        lag_seconds=round(lag_seconds, 3),
        lost=lost,
        counts=live.totals.counts,
        pools={pool: server.ask("HLEN", keys.ratings(pool)) or 0 for pool in live.totals.pools},
        streams={name: server.ask("XLEN", key) or 0 for name, key in streams.items()},
        memory=Memory(used_bytes=health.used_bytes, limit_bytes=health.limit_bytes),
        warnings=warnings,
    )


def _warnings(realm: Realm, live: Checkpoint) -> Iterator[str]:
    server = realm.server
    if not live.totals.entries and server.call("EXISTS", realm.keys.restoring):
        yield "A restore has not finished. If none is running, run `rating-worker restore` again."
    elif live.origin is None:
        lost = realm.announced_through() != START
        yield str(realm.state_lost()) if lost else "No worker has run on this realm yet."
    if live.torn:
        yield str(StateDamaged("A commit failed midway"))
    if live.origin:
        yield from map(str, find_damage(server, realm.keys, live.totals))
    days = (
        trim.DEFAULT_KEEP_CHANGES_DAYS if live.keep_changes_days is None else live.keep_changes_days
    )
    for group in trim.groups_holding(server, realm.changes, trim.id_days_ago(server, days)):
        yield (
            f"The consumer group {group!r} has not acknowledged changes over {days:g} days old, "
            "which holds trimming back. Start its consumer, or remove it with XGROUP DESTROY."
        )
