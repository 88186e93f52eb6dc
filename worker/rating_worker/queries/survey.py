"""What has been lost or left behind in a realm, for `status` and for the workers' metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from rating_worker.ledger.shared_pools import shared_pool_warning
from rating_worker.ledger.state import HELD
from rating_worker.ledger.times import LEEWAY
from rating_worker.rules.pools import MAX_POOLS
from rating_worker.store.connection.server import as_dict
from rating_worker.store.state import trim
from rating_worker.store.state.claim import has_staged, holder_of
from rating_worker.store.state.log import Log, LogView
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import Loss, LossKind, Watch, read_watch
from rating_worker.wire.ids import START, id_order, id_time
from rating_worker.words import counted

# The kinds of problem that are reported until they are mended or acknowledged.
LOSSES: tuple[str, ...] = (*get_args(LossKind), "entries_lost", "unarchived", "ids_ahead")
LEFTOVERS: tuple[str, ...] = (
    "log_group",
    "changes_group",
    "staged_keys",
    "pools_full",
    "backfill_unfinished",
    "delivery",
)

# The name under which `deliver` reads, and how far behind it may fall.
WEBHOOK_CONSUMER, WEBHOOK_BEHIND_SECONDS = "rating-worker deliver", 30
_FORGOTTEN_AFTER_DAYS = 1 / 24
_ACKNOWLEDGE = "then run `rating-worker acknowledge`"


@dataclass(frozen=True)
class Problem:
    kind: str
    # What happened, and the cure.
    text: str


@dataclass(frozen=True)
class Survey:
    live: Head
    # The log, seen from the position at which a worker will resume.
    view: LogView
    watch: Watch
    log_is_new: bool

    @property
    def lag(self) -> int:
        return self.view.length if self.log_is_new else self.view.lag(self.live.consumed)

    @property
    def lost(self) -> int:
        """Entries that left the log unread, whether or not a worker has counted them yet."""
        live = self.live
        return live.lost + (0 if self.log_is_new else self.view.lost(live.position, live.consumed))


def survey(realm: Realm) -> Survey:
    found = _survey(realm)
    # `_survey` is not atomic, and a trim between its reads looks like a loss. So check a loss
    # twice.
    return _survey(realm) if found.log_is_new or found.lost > found.live.lost else found


def _survey(realm: Realm) -> Survey:
    live = realm.head()
    view = realm.log.view(live.position)
    log_is_new = view.was_made_again(live.position, live.consumed)
    return Survey(
        live, realm.log.view(START) if log_is_new else view, read_watch(realm), log_is_new
    )


def losses(realm: Realm, found: Survey) -> Iterator[Problem]:
    watch, position = found.watch, found.live.position
    known = dict(watch.losses)
    if found.log_is_new:
        known.setdefault("log_recreated", Loss("log_recreated", position))
    for loss in known.values():
        yield Problem(loss.kind, describe(loss))
    if (lost := found.lost - watch.acknowledged_lost) > 0:
        yield Problem(
            "entries_lost",
            f"{counted(lost, 'entry')} left the log unread. Remove any MAXLEN from the game "
            f"server's XADD, have it resend them, {_ACKNOWLEDGE}.",
        )
    if watch.unarchived > watch.acknowledged_unarchived:
        yield Problem(
            "unarchived",
            f"Of the entries that this realm applied, {watch.unarchived:,} can be found in neither "
            "Redis nor its database. So ratings cannot be verified, rebuilt or healed. Hand them "
            "over with `rating-worker verify --archive DIR`, or put a backup of the database in "
            "its place. If there is neither, run `rating-worker acknowledge`.",
        )
    yield from _ids_ahead(realm, found)


def _ids_ahead(realm: Realm, found: Survey) -> Iterator[Problem]:
    last_id = found.view.last_id
    ahead = id_order(last_id)[0] - trim.now_milliseconds(realm.server)
    if ahead > LEEWAY.total_seconds() * 1000 and not found.watch.acknowledged_ids_ahead:
        yield Problem(
            "ids_ahead",
            f"The log's ids are ahead of the time, at {last_id}. A producer has given an entry its "
            "own stream id, perhaps in microseconds, or Redis's clock was wrong. Redis numbers all "
            "later entries on from it, so games without ended_at are dated only to about ten "
            f"minutes. Have producers give XADD the id * and send ended_at, {_ACKNOWLEDGE}.",
        )


def describe(loss: Loss) -> str:
    since = f"since {_time(loss.after)}" if loss.after != START else "since the last archive"
    resend = f"the game server resend its games {since}, {_ACKNOWLEDGE}."
    if loss.kind == "erasure_unannounced":
        return (
            "Redis lost changes that a consumer had not acknowledged, perhaps with a "
            "player.erased. Nothing remembers the id, so that cannot be sent again unaided. Run "
            f"`rating-worker erase ID --notify` for your latest requests, {_ACKNOWLEDGE}."
        )
    if loss.kind == "log_recreated":
        return (
            f"The log's stream was deleted, and whatever waited in it unread is gone. Have {resend}"
        )
    return (
        f"Redis and the database have both lost entries that had been rated, up to "
        f"{_time(loss.through or loss.after)}. Bring back what an archive has with "
        f"`rating-worker replay --archive DIR`, have {resend}"
    )


def leftovers(realm: Realm, found: Survey) -> Iterator[Problem]:
    cure = "which holds trimming back. Start its consumer, or remove it with XGROUP DESTROY."
    if has_staged(realm) and not holder_of(realm):
        yield Problem(
            "staged_keys",
            f"A replay, restore or erase was killed, and its keys {realm.keys.staged.prefix}* take "
            "up memory. Ratings are unharmed. Run an erase again. Else the next "
            "`rating-worker replay`, `restore` or `archive` removes them.",
        )
    if (held := found.live.totals.counts.get(HELD)) and not holder_of(realm):
        yield Problem(
            "backfill_unfinished",
            f"A back-fill has not finished, so {counted(held, 'game')} of it move no rating yet. "
            "If it has stopped, run the same `rating-worker import --backfill` again.",
        )
    for group, trouble in _failing_webhooks(realm, found.watch):
        yield Problem("delivery", f"The webhook {group!r} is not getting its events: {trouble}.")
    if len(found.live.totals.all_time_pools_in_use) >= MAX_POOLS:
        yield Problem(
            "pools_full",
            f"All {MAX_POOLS} pools are in use, so a game that needs another is rejected. See "
            "`rating-worker pools`. Annulling every game of a pool that is a mistake frees it.",
        )
    for group in _forgotten_log_groups(realm, found):
        yield Problem(
            "log_group", f"The consumer group {group!r} on the log has fallen behind, {cure}"
        )
    days = found.live.keep_changes_days
    days = trim.DEFAULT_KEEP_CHANGES_DAYS if days is None else days
    server = realm.server
    for group in trim.groups_holding(server, realm.changes, trim.id_days_ago(server, days)):
        yield Problem(
            "changes_group",
            f"The consumer group {group!r} has not acknowledged changes over {days:g} days "
            f"old, {cure}",
        )


def _failing_webhooks(realm: Realm, watch: Watch) -> Iterator[tuple[str, str]]:
    server, groups = realm.server, Log(realm.server, realm.changes, "").other_groups()
    yield from ((group, why) for group, why in watch.deliveries.items() if group in groups)
    overdue = trim.id_days_ago(server, WEBHOOK_BEHIND_SECONDS / 86_400) if groups else START
    for group in trim.groups_holding(server, realm.changes, overdue) if groups else ():
        consumers = map(as_dict, server.ask("XINFO", "CONSUMERS", realm.changes, group) or [])
        is_webhook = any(each["name"] == WEBHOOK_CONSUMER.encode() for each in consumers)
        if (
            is_webhook
            and group not in watch.deliveries
            and not server.call("EXISTS", realm.keys.lease(group))
        ):
            yield (
                group,
                "no `rating-worker deliver` is running for it. Start one, or remove the group "
                "with XGROUP DESTROY",
            )


def shared_pool(found: Survey) -> Iterator[Problem]:
    live = found.live
    is_news = live.origin and not found.watch.acknowledged_shared_pool
    if is_news and (warning := shared_pool_warning(live.totals, live.ruleset)):
        yield Problem("shared_pool", f"{warning} If it is meant, run `rating-worker acknowledge`.")


def _forgotten_log_groups(realm: Realm, found: Survey) -> list[str]:
    """Groups that hold back archived or old entries, or that are behind and have no consumer."""
    if not (consumers := realm.log.other_groups()):
        return []

    def needing(before: str) -> list[str]:
        return trim.groups_holding(realm.server, realm.log.key, before, realm.keys.group)

    archived = found.watch.archived.through if found.watch.archived else START
    old = max(archived, trim.id_days_ago(realm.server, _FORGOTTEN_AFTER_DAYS), key=id_order)
    unread = [group for group in needing(found.live.position) if not consumers.get(group)]
    return sorted({*needing(old), *unread})


def _time(log_id: str) -> str:
    return f"{id_time(log_id):%Y-%m-%d %H:%M:%S} UTC"
