"""How a realm is doing. Whatever is wrong with it is a warning here, never an error."""

from collections.abc import Iterator

from rating_worker.errors import RedisFailure, Unavailable, WrongPassword
from rating_worker.queries.database import database_problems
from rating_worker.queries.reports import Memory, Status
from rating_worker.queries.survey import Problem, Survey, leftovers, losses, shared_pool, survey
from rating_worker.rules.loading import is_edited_preset
from rating_worker.store.connection.health import Health
from rating_worker.store.state import trim
from rating_worker.store.state.claim import holder_of
from rating_worker.store.state.damage import find_damage
from rating_worker.store.state.live import restore_is_unfinished, standings_in, stream_length
from rating_worker.store.state.log import LogView
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.watch import Watch
from rating_worker.wire.ids import START, id_time

_WORRYING_LAG_SECONDS = 30


def status(realm: Realm) -> Status:
    live, health = realm.head(), Health.of(realm.server)
    unknown = LogView(live.consumed, 0, "", live.position, live.position, False, [])
    found, running = Survey(live, unknown, Watch(), log_is_new=False), None
    problems: list[Problem] = []
    try:
        found, running = survey(realm), holder_of(realm)
        problems += database_problems(realm, found)
        is_emptied = any(problem.kind == "emptied" for problem in problems)
        for some in (
            losses(realm, found),
            _stoppages(realm, found, running, is_emptied),
            leftovers(realm, found),
            shared_pool(found),
        ):
            problems += some
    except (Unavailable, WrongPassword):
        raise
    except RedisFailure as failure:
        problems.append(Problem("redis_refuses", str(failure)))
    lag_seconds = found.view.lag_seconds(trim.now_milliseconds(realm.server) / 1000)
    if lag_seconds > _WORRYING_LAG_SECONDS:
        waited = f"An entry has waited {lag_seconds:,.0f} s. Check that a worker is running."
        problems.append(Problem("lagging", waited))
    problems += (Problem("redis_unsafe", warning) for warning in health.warnings)
    problems, live = list(dict.fromkeys(problems)), found.live
    streams = {"log": realm.log.key, "changes": realm.changes, "dead": realm.keys.dead}
    return Status(
        realm=realm.name,
        ruleset=live.ruleset.name if live.origin else None,
        position=live.position,
        lag=found.lag,
        lag_seconds=round(lag_seconds, 3),
        lost=found.lost,
        counts=live.totals.counts,
        pools={pool: standings_in(realm, pool) for pool in live.totals.pools_in_use},
        streams={name: stream_length(realm, key) for name, key in streams.items()},
        memory=Memory(used_bytes=health.used_bytes, limit_bytes=health.limit_bytes),
        database=live.database.url if live.database else None,
        healed=[
            f"{id_time(f'{each.at}-0'):%Y-%m-%d %H:%M:%S} UTC: {each.what}"
            for each in found.watch.healings
        ],
        offloaded=live.offloaded.records,
        warnings=[problem.text for problem in problems],
        problems=[problem.kind for problem in problems],
        workers=len(found.watch.workers),
        running=running,
        ruleset_edited=bool(live.origin) and is_edited_preset(live.ruleset),
        relisting=live.is_relisting,
    )


def _stoppages(
    realm: Realm, found: Survey, running: str | None, is_emptied: bool
) -> Iterator[Problem]:
    """Why games are not being rated."""
    live, watch = found.live, found.watch
    if not live.totals.entries and restore_is_unfinished(realm):
        cure = "Wait for it." if running == "restore" else "Run `rating-worker restore` again."
        yield Problem("restore_unfinished", f"A restore has not finished. {cure}")
        return
    damage = ["Redis holds half a commit"] if live.torn else []
    if live.origin:
        damage += (
            it.what for it in find_damage(realm.server, realm.keys, live.totals, live.offloaded)
        )
    damage = [f"{what}. A worker builds the state again by itself." for what in damage]
    if not (live.origin or is_emptied) and realm.announced_through() != START:
        damage.append(str(realm.state_lost()))
    if watch.exit_reason:
        damage = [f"A worker has exited: {watch.exit_reason}"]
    for text in damage:
        yield Problem("state_damaged", text)
    for beat in watch.workers.values():
        if beat.failure:
            yield Problem(beat.kind, beat.failure)
    if not (live.origin or damage or is_emptied or watch.workers):
        yield Problem("no_worker", "No worker has run on this realm yet.")
    elif not watch.workers:
        yield Problem(
            "no_worker", "No worker is running, so games wait. Start one with `rating-worker run`."
        )
