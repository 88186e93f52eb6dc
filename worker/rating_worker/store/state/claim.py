"""The claim: a lock on a realm that lets only one maintenance command run at a time.

A command that changes a realm's history, its rules or where they are kept must hold the claim.
Workers, look-ups and whatever only appends games or corrections do not need it.

To use it, work inside `with Claim(realm, "name") as claim`, and call `claim.require(commit)` for
each step that cannot be undone. A holder that stalls loses the claim to the next command, so having
taken the claim does not prove that it is still held. `Staging` does both.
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


# The name under which a worker drops old history. Any command may take the claim from it.
UPKEEP = "upkeep"


class ClaimHeld(RatingError):
    """Another command holds the claim, and is still running."""


class ClaimLost(RatingError):
    def __init__(self, command: str) -> None:
        super().__init__(
            f"Another command took the realm over while this {command} stalled, or Redis lost its "
            "work. It stopped, and did no harm. Run it again once no other is running."
        )


class Claim:
    """Can be taken even when Redis is out of memory, so that old history can still be dropped."""

    def __init__(self, realm: Realm, command: str) -> None:
        self.command = command
        self.token = fresh_token()
        self._realm = realm
        self._done = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        # The holder may have just been killed. Wait until it beats again or its claim lapses.
        holder = first_seen = self._run("take")
        while holder:
            if holder != first_seen:
                raise ClaimHeld(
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

    def trim_log(self, before: str, is_archived: bool) -> int:
        """Trims the log up to `before`, and returns the number of entries removed."""
        realm, trimmed = self._realm, 0
        keys = {"claim": realm.keys.claim} | ({"realm": realm.keys.realm} if is_archived else {})
        server, log, group = realm.server, realm.log.key, realm.keys.group
        while removed := trim.trim_step(server, log, before, group, self.token, **keys):
            if removed < 0:
                raise ClaimLost(self.command)
            trimmed += removed
        return trimmed

    def skip_in_log(self, through: str, more_entries: int = 0) -> None:
        """Makes new entries get ids after `through`, and adds `more_entries` to entries-added."""
        keys = {"claim": self._realm.keys.claim, "log": self._realm.log.key}
        command = script("ids skip", keys, token=self.token, through=through, more=more_entries)
        if not self._realm.server.call(*command):
            raise ClaimLost(self.command)

    def append(self, fields: Fields, last_id: str | None) -> str | None:
        """Returns the new entry's id, or None if `last_id` is given and the log ends elsewhere."""
        reply = _run(self._realm, fields, action="append", token=self.token, last_id=last_id or "")
        if not reply:
            raise ClaimLost(self.command)
        return reply[0].decode() or None

    def _run(self, action: str) -> list[bytes]:
        return _run(
            self._realm, action=action, token=self.token, command=self.command, yields=UPKEEP
        )

    def _beat(self) -> None:
        while not self._done.wait(_BEAT_SECONDS):
            with suppress(RedisFailure):
                self._run("beat")


def holder_of(realm: Realm) -> str | None:
    """The command that holds the claim now."""
    holder = _run(realm, action="look")
    return holder[0].decode() if holder else None


def has_staged(realm: Realm) -> bool:
    return bool(realm.server.call("EXISTS", realm.keys.staged.realm))


def replicas_have_caught_up(realm: Realm) -> bool:
    """Waits briefly for the replicas. One that missed a switch still needs the old generation."""
    if not (replicas := int(Health.of(realm.server).info.get("connected_slaves", 0))):
        return True
    # WAIT covers only the writes of its own connection, so make one first.
    write = "HSET", realm.keys.claim, "waited", 1
    reached: int = realm.server.pipeline([write, ("WAIT", replicas, _REPLICA_WAIT_MILLISECONDS)])[1]
    return reached >= replicas


def clear_staged(realm: Realm) -> None:
    """Removes the generation that a replay, restore or erase was building."""
    server, staged = realm.server, realm.keys.staged
    pools = (server.call("HGET", staged.realm, "pools") or b"").decode().split()
    # Not in a commit, which Redis would refuse if these very keys have filled its memory.
    server.call("UNLINK", staged.realm, *realm.keys.staged_streams.values(), *staged.tables(pools))


def _run(realm: Realm, entry: Sequence[bytes] = (), **named: Argument) -> list[bytes]:
    keys = {"claim": realm.keys.claim} | ({"log": realm.log.key} if entry else {})
    command = script("claim", keys, entry, patience=_PRESUMED_DEAD_MILLISECONDS, **named)
    reply: list[bytes] = realm.server.call(*command)
    return reply
