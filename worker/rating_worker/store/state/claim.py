"""The one rule for what may run together on a realm.

A command that changes a realm's history, its rules or where they are kept holds the claim, and only
one does at a time. Workers, look-ups and whatever only appends games or corrections need none.

To join: work inside `with Claim(realm, "name") as claim`, and make each step that cannot be undone
depend on it, with `claim.require(commit)`. A holder that stalls loses the claim to the next
command, so having taken it proves nothing later. `Staging` does both.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from rating_worker.errors import RatingError, RedisFailure
from rating_worker.store.connection.health import Health
from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Argument
from rating_worker.store.state import trim
from rating_worker.store.state.commit import Commit, fresh_token
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Fields

_BEAT_SECONDS = 0.2
_REPLICA_WAIT_MILLISECONDS = 2000
_PRESUMED_DEAD_MILLISECONDS = 2500


class ClaimLost(RatingError):
    def __init__(self, command: str) -> None:
        super().__init__(
            f"Another command took the realm over while this {command} stalled, or Redis lost its "
            "work. It stopped, and did no harm. Run it again once no other is running."
        )


class Claim:
    """It works in a Redis that is out of memory, where `archive --trim` is the cure."""

    def __init__(self, realm: Realm, command: str) -> None:
        self.command = command
        self.token = fresh_token()
        self._realm = realm
        self._done = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        # A holder may have been killed a moment ago. Only its next beat shows that it lives.
        holder = first_seen = self._run("take")
        while holder:
            if holder != first_seen:
                raise RatingError(
                    f"Another {holder[0].decode()} is running on this realm, and {self.command} "
                    "cannot run beside it. Wait for it to end, then run this again."
                )
            time.sleep(0.05)
            holder = self._run("take")
        clear_staged(self._realm)
        self._heart.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._done.set()
        self._heart.join()
        # If this fails, the claim lapses by itself.
        with suppress(RedisFailure):
            if not self._run("release") and isinstance(error, RatingError):
                raise ClaimLost(self.command) from None

    def require(self, commit: Commit) -> None:
        commit.require_token(self._realm.keys.claim, self.token)

    def trim_log(self, before: str) -> int:
        """One step. It records that an archive has those entries, in the same step."""
        realm = self._realm
        fence = trim.Fence(realm.keys.claim, self.token, realm.keys.realm)
        removed = trim.trim_step(realm.server, realm.log.key, before, realm.keys.group, fence)
        if removed < 0:
            raise ClaimLost(self.command)
        return removed

    def append(self, fields: Fields, last_id: str | None) -> str | None:
        """Returns the new entry's id. Given `last_id`, it appends only if the log ends there."""
        reply = _run(self._realm, fields, action="append", token=self.token, last_id=last_id or "")
        if not reply:
            raise ClaimLost(self.command)
        return reply[0].decode() or None

    def _run(self, action: str) -> list[bytes]:
        return _run(self._realm, action=action, token=self.token, command=self.command)

    def _beat(self) -> None:
        while not self._done.wait(_BEAT_SECONDS):
            with suppress(RedisFailure):
                self._run("beat")


def holder_of(realm: Realm) -> str | None:
    """The command that holds the claim now."""
    holder = _run(realm, action="look")
    return holder[0].decode() if holder else None


def has_staged(realm: Realm) -> bool:
    return bool(realm.server.call("EXISTS", realm.keys.staged.realm, realm.keys.staged_log))


def replicas_have_caught_up(realm: Realm) -> bool:
    """Until they have a switch, a failover would need the generation before it."""
    if not (replicas := int(Health.of(realm.server).info.get("connected_slaves", 0))):
        return True
    # WAIT speaks only for the writes of its own connection.
    write = "HSET", realm.keys.claim, "waited", 1
    reached: int = realm.server.pipeline([write, ("WAIT", replicas, _REPLICA_WAIT_MILLISECONDS)])[1]
    return reached >= replicas


def clear_staged(realm: Realm) -> None:
    """Removes the generation that a replay, restore or erase was building."""
    server, staged = realm.server, realm.keys.staged
    pools = (server.call("HGET", staged.realm, "pools") or b"").decode().split()
    # Not as a commit, which Redis would refuse just when these keys have filled its memory.
    server.call("UNLINK", staged.realm, *realm.keys.staged_streams, *staged.tables(pools))


def _run(realm: Realm, entry: Sequence[bytes] = (), **named: Argument) -> list[bytes]:
    keys = {"claim": realm.keys.claim} | ({"log": realm.log.key} if entry else {})
    command = script("claim", keys, entry, patience=_PRESUMED_DEAD_MILLISECONDS, **named)
    reply: list[bytes] = realm.server.call(*command)
    return reply
