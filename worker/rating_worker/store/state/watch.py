"""What `status` needs to know beside the state: who is at work, what is archived, what was lost.

No rating depends on it, and a replay does not rebuild it. It can be written in a full Redis.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Argument, as_dict
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.trim import now_milliseconds
from rating_worker.wire.ids import id_order

BEAT_SECONDS = 1.0
# Longer than a worker waits between two tries while Redis refuses it.
_PRESUMED_DEAD_MILLISECONDS = 5000

LossKind = Literal["emptied", "rolled_back", "restarted", "log_recreated"]


class Loss(msgspec.Struct, frozen=True):
    kind: LossKind
    # What is gone came after this entry, and up to that one if that is known.
    after: str
    through: str | None = None


class ArchiveMark(msgspec.Struct, frozen=True):
    """What the archive held when it was last written or read back."""

    through: str
    entries: int
    # Entries before `through` that the realm applied, and that it lacks.
    missing: int = 0


class _Beat(msgspec.Struct, frozen=True):
    at: int
    failure: str


@dataclass
class Watch:
    # Each worker that has beaten lately -> why it cannot rate, or "".
    workers: dict[str, str] = field(default_factory=dict)
    dead_workers: list[str] = field(default_factory=list)
    # Why a worker gave up, unless one has rated since.
    last_words: str | None = None
    # The id of the Redis process that a worker last saw.
    server_run: str | None = None
    archived: ArchiveMark | None = None
    losses: dict[LossKind, Loss] = field(default_factory=dict)
    # Running totals, as they stood when somebody acknowledged them.
    acknowledged_lost: int = 0
    acknowledged_unarchived: int = 0
    acknowledged_ids_ahead: int = 0


def read_watch(realm: Realm) -> Watch:
    stored = as_dict(realm.server.call("HGETALL", realm.keys.watch))
    watch, now = Watch(), now_milliseconds(realm.server)
    for name, value in stored.items():
        # What a later version wrote must not hide the rest.
        with suppress(ValueError, msgspec.DecodeError):
            match name.split(":", 1):
                case ["worker", worker]:
                    last = msgspec.json.decode(value, type=_Beat)
                    if abs(now - last.at) < _PRESUMED_DEAD_MILLISECONDS:
                        watch.workers[worker] = last.failure
                    else:
                        watch.dead_workers.append(worker)
                case ["loss", _]:
                    loss = msgspec.json.decode(value, type=Loss)
                    watch.losses[loss.kind] = loss
                case ["archived"]:
                    watch.archived = msgspec.json.decode(value, type=ArchiveMark)
                case ["server_run" | "last_words"]:
                    setattr(watch, name, value.decode())
                case ["acknowledged_lost" | "acknowledged_unarchived" | "acknowledged_ids_ahead"]:
                    setattr(watch, name, int(value))
    return watch


def beat(realm: Realm, worker: str, run: str, failure: str) -> None:
    last = msgspec.json.encode(_Beat(now_milliseconds(realm.server), failure))
    _set(realm, f"worker:{worker}", last, "server_run", run)


def forget_workers(realm: Realm, workers: list[str]) -> None:
    _remove(realm, *(f"worker:{worker}" for worker in workers))


def record_last_words(realm: Realm, words: str | None) -> None:
    if words:
        _set(realm, "last_words", words)
    else:
        _remove(realm, "last_words")


def server_run(realm: Realm) -> str:
    """Differs for each Redis process. Empty where we may not ask."""
    return _server_info(realm, "server").get("run_id", "")


def restarted_from_snapshot(realm: Realm, watch: Watch) -> bool:
    """Whether this is another Redis process than a worker last saw, with no append-only file."""
    if not watch.server_run or server_run(realm) in ("", watch.server_run):
        return False
    return _server_info(realm, "persistence").get("aof_enabled") == "0"


def record_archived(realm: Realm, archived: ArchiveMark) -> None:
    _set(realm, "archived", msgspec.json.encode(archived))


def record_whole_history(realm: Realm, archived: ArchiveMark | None) -> None:
    """The state is now the fold of just this archive, if any, and the log, so none is missing."""
    _remove(realm, "archived", "acknowledged_unarchived")
    if archived:
        record_archived(realm, archived)


def record_loss(realm: Realm, loss: Loss) -> None:
    """Several workers may report one loss, so each kind keeps the span of all its reports."""
    if earlier := read_watch(realm).losses.get(loss.kind):
        loss = Loss(
            loss.kind,
            min(loss.after, earlier.after, key=id_order),
            max(filter(None, (loss.through, earlier.through)), key=id_order, default=None),
        )
    _set(realm, f"loss:{loss.kind}", msgspec.json.encode(loss))


def record_recovery(realm: Realm, after: str, through: str) -> None:
    """An archive has brought these entries back. What was lost beyond them stays on record."""
    mended = [
        loss
        for loss in read_watch(realm).losses.values()
        if loss.kind != "log_recreated" and id_order(loss.through or through) > id_order(after)
    ]
    _remove(realm, *(f"loss:{loss.kind}" for loss in mended))
    _set(realm, "server_run", server_run(realm))
    for loss in mended:
        if loss.through and id_order(loss.through) > id_order(through):
            record_loss(
                realm, Loss("rolled_back", max(loss.after, through, key=id_order), loss.through)
            )


def acknowledge(realm: Realm, watch: Watch, lost: int, unarchived: int, ids_ahead: bool) -> None:
    if ids_ahead:
        _set(realm, "acknowledged_ids_ahead", 1)
    _remove(realm, *(f"loss:{kind}" for kind in watch.losses))
    totals = "acknowledged_lost", lost, "acknowledged_unarchived", unarchived
    _set(realm, *totals, "server_run", server_run(realm))


def _server_info(realm: Realm, section: str) -> dict[str, str]:
    lines = (realm.server.ask("INFO", section) or b"").decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def _set(realm: Realm, *fields: Argument) -> None:
    realm.server.call(*script("set_even_if_full", {"hash": realm.keys.watch}, fields))


def _remove(realm: Realm, *names: str) -> None:
    if names:
        realm.server.call("HDEL", realm.keys.watch, *names)
