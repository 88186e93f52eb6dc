"""What `status` needs besides the state: which workers are alive, and what was healed or lost.

No rating depends on this hash, and a replay does not rebuild it. It can be written in a full Redis.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Argument, as_dict
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.trim import now_milliseconds
from rating_worker.wire.ids import id_order, is_before

BEAT_SECONDS = 1.0
# Longer than a worker waits between two tries while Redis refuses it.
_PRESUMED_DEAD_MILLISECONDS = 5000

_MOST_HEALINGS_KEPT = 5

LossKind = Literal["emptied", "rolled_back", "log_recreated", "erasure_unannounced"]


class Loss(msgspec.Struct, frozen=True):
    kind: LossKind
    # The lost entries lie after `after`, and up to `through` if that is known.
    after: str
    through: str | None = None


class ArchiveMark(msgspec.Struct, frozen=True):
    """What the archive held when it was last written or read back."""

    through: str
    entries: int


class Beat(msgspec.Struct, frozen=True):
    at: int
    # Why the worker does not rate, and the kind of problem that this is.
    failure: str
    kind: str = "redis_refuses"
    # The id of the database that the worker can reach, if any.
    database: str = ""


class Healing(msgspec.Struct, frozen=True):
    at: int
    what: str


@dataclass
class Watch:
    # The workers with a recent heartbeat.
    workers: dict[str, Beat] = field(default_factory=dict)
    dead_workers: list[str] = field(default_factory=list)
    # Why a worker exited. It is cleared once any worker rates again.
    exit_reason: str | None = None
    # By consumer group: what keeps `deliver` from handing its events over.
    deliveries: dict[str, str] = field(default_factory=dict)
    archived: ArchiveMark | None = None
    losses: dict[LossKind, Loss] = field(default_factory=dict)
    healings: list[Healing] = field(default_factory=list)
    # The players whom an `erase` has removed from the database, but not yet from Redis.
    erasing: list[str] = field(default_factory=list)
    # How many applied entries the database lacked when a worker last checked.
    unarchived: int = 0
    # Running totals, as they stood when somebody acknowledged them.
    acknowledged_lost: int = 0
    acknowledged_unarchived: int = 0
    acknowledged_ids_ahead: int = 0
    acknowledged_shared_pool: int = 0


_JSON_FIELDS: dict[str, Any] = {
    "archived": ArchiveMark,
    "healings": list[Healing],
    "erasing": list[str],
    "unarchived": int,
    **{name: int for name in Watch.__annotations__ if name.startswith("acknowledged_")},
}


def read_watch(realm: Realm) -> Watch:
    stored = as_dict(realm.server.call("HGETALL", realm.keys.watch))
    watch, now = Watch(), now_milliseconds(realm.server)
    for name, value in stored.items():
        # Skip a field that another version wrote in another form, and read the rest.
        with suppress(ValueError, msgspec.DecodeError):
            match name.split(":", 1):
                case ["worker", worker]:
                    last = msgspec.json.decode(value, type=Beat)
                    if abs(now - last.at) < _PRESUMED_DEAD_MILLISECONDS:
                        watch.workers[worker] = last
                    else:
                        watch.dead_workers.append(worker)
                case ["loss", _]:
                    loss = msgspec.json.decode(value, type=Loss)
                    watch.losses[loss.kind] = loss
                case ["delivery", group]:
                    watch.deliveries[group] = msgspec.json.decode(value, type=str)
                case ["last_words"]:
                    watch.exit_reason = value.decode()
                case [_] if name in _JSON_FIELDS:
                    setattr(watch, name, msgspec.json.decode(value, type=_JSON_FIELDS[name]))
    return watch


def record(realm: Realm, **fields: object) -> None:
    """Sets these fields of `Watch`. An empty value removes one."""
    _remove(realm, *(name for name, value in fields.items() if not value))
    for name, value in fields.items():
        if value:
            _set(realm, name, msgspec.json.encode(value))


def beat(realm: Realm, worker: str, failure: str, kind: str, database: str) -> None:
    last = Beat(now_milliseconds(realm.server), failure, kind, database)
    _set(realm, f"worker:{worker}", msgspec.json.encode(last))


def any_worker_lives(realm: Realm, that: Callable[[Beat], bool] = bool) -> bool:
    """Whether a worker that satisfies `that` beats again, and so was not just killed."""
    first: dict[str, Beat] = {}
    while beats := {name: it for name, it in read_watch(realm).workers.items() if that(it)}:
        if any(first.setdefault(name, it).at != it.at for name, it in beats.items()):
            return True
        time.sleep(0.05)
    return False


def forget_workers(realm: Realm, workers: list[str]) -> None:
    _remove(realm, *(f"worker:{worker}" for worker in workers))


def record_exit_reason(realm: Realm, reason: str | None) -> None:
    if reason:
        _set(realm, "last_words", reason)
    else:
        _remove(realm, "last_words")


def record_healing(realm: Realm, what: str) -> None:
    healings = [*read_watch(realm).healings, Healing(now_milliseconds(realm.server), what)]
    record(realm, healings=healings[-_MOST_HEALINGS_KEPT:])


def record_loss(realm: Realm, loss: Loss) -> None:
    """Several workers may report one loss, so each kind keeps the span of all its reports."""
    if earlier := read_watch(realm).losses.get(loss.kind):
        loss = Loss(
            loss.kind,
            min(loss.after, earlier.after, key=id_order),
            max(filter(None, (loss.through, earlier.through)), key=id_order, default=None),
        )
    _set(realm, f"loss:{loss.kind}", msgspec.json.encode(loss))


def forget_losses(realm: Realm, through: str = LAST_POSSIBLE_ID) -> None:
    """Forgets the losses that end at or before the entry `through`. Later ones stay on record."""
    losses = read_watch(realm).losses.values()
    mended = (loss for loss in losses if not is_before(through, loss.through or LAST_POSSIBLE_ID))
    _remove(realm, *(f"loss:{loss.kind}" for loss in mended))


def _set(realm: Realm, *fields: Argument) -> None:
    realm.server.call(*script("set_even_if_full", {"hash": realm.keys.watch}, fields))


def _remove(realm: Realm, *names: str) -> None:
    if names:
        realm.server.call("HDEL", realm.keys.watch, *names)
