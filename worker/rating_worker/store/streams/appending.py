"""Appends to the log as a producer does. Both clients, the web server and imports use this."""

import time
from collections.abc import Iterable, Sequence

from rating_worker.errors import RatingError, Unavailable
from rating_worker.store.connection.health import Health
from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Command, Steps
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Fields

# Under the socket's own timeout, which a blocking command does not extend.
_REPLICA_WAIT_SECONDS = 2
# How long to allow for the Sentinels to name a promoted primary, and for us to ask them.
_FAILOVER_SECONDS = 3
_SEND_AGAIN = "Not everything is in the log. Run the same command again: a repeat counts once."


def append(realm: Realm, entries: Sequence[Fields], replicas: int = 0) -> Steps[list[str]]:
    commands = yield from _adds(realm, entries)
    if replicas:
        # WAIT covers only the writes of its own connection, so it goes in the same pipeline.
        commands.append(("WAIT", replicas, _REPLICA_WAIT_SECONDS * 1000))
    replies = yield commands
    if replicas and (reached := replies.pop()) < replicas:
        raise RatingError(
            f"Only {reached} of {replicas} replicas confirmed the event within "
            f"{_REPLICA_WAIT_SECONDS} s, so a failover could lose it. "
            "Send it again: a repeat counts once."
        )
    return [log_id.decode() for log_id in replies]


def append_all_or_none(realm: Realm, entries: Sequence[Fields]) -> Steps[list[str]]:
    commands = yield from _adds(realm, entries)
    # If the ACL denied MULTI, the XADDs would run one by one, so try an empty MULTI first.
    yield [("MULTI",), ("EXEC",)]
    replies = yield [("MULTI",), *commands, ("EXEC",)]
    return [log_id.decode() for log_id in realm.server.checked(replies[-1])]


def append_confirmed(realm: Realm, batches: Iterable[Sequence[Fields]]) -> int:
    """Returns the number appended, only once all of them are in the log of the present primary.

    A batch is appended only if the one before it is still there. So a failover can lose only the
    end, and sending everything again adds the rest in the right order.
    """
    server, log = realm.server, realm.log.key
    replicas = int(Health.of(server).info.get("connected_slaves", 0))
    last_id, added, appended = b"", 0, 0

    def append_behind(entries: Sequence[Fields]) -> tuple[bytes, int]:
        arguments: list[bytes | int] = []
        for fields in entries:
            arguments += len(fields), *fields
        try:
            reply = server.call(
                *script("append", {"log": log}, arguments, last_id=last_id, added=added)
            )
        except Unavailable as failure:
            if not appended:
                raise
            raise Unavailable(f"{failure} {_SEND_AGAIN}") from None
        if not reply:
            raise RatingError(
                f"Redis lost some of the {appended:,} entries that it had taken, in a failover or "
                f"a restart. {_SEND_AGAIN}"
            )
        return reply[0], reply[1]

    for batch in batches:
        for start in range(0, len(batch), BATCH):
            entries = batch[start : start + BATCH]
            last_id, added = append_behind(entries)
            appended += len(entries)
    if appended and (replicas or server.address.topology == "sentinel"):
        wait = "WAIT", replicas, _REPLICA_WAIT_SECONDS * 1000
        if not replicas or (server.ask(*wait) or 0) < replicas:
            # A replica that is silent may have been promoted, and we may not have heard yet.
            time.sleep(_FAILOVER_SECONDS)
            server.close()
        append_behind([])
    return appended


def _adds(realm: Realm, entries: Sequence[Fields]) -> Steps[list[Command]]:
    streams = yield from realm.find_streams()
    return [("XADD", streams["in_stream"], "*", *fields) for fields in entries]
