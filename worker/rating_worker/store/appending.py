"""What a producer does to the log, for both clients and the web server."""

from collections.abc import Sequence

from rating_worker.errors import RatingError
from rating_worker.ledger.entries import Fields
from rating_worker.store.realm import Realm
from rating_worker.store.server import Command, Steps

# Under the socket's own timeout, which a blocking command does not extend.
_REPLICA_WAIT_SECONDS = 2


def append(realm: Realm, entries: Sequence[Fields], replicas: int = 0) -> Steps[list[str]]:
    commands = yield from _adds(realm, entries)
    if replicas:
        # WAIT speaks only for the writes of its own connection.
        commands.append(("WAIT", replicas, _REPLICA_WAIT_SECONDS * 1000))
    replies = yield commands
    if replicas and (reached := replies.pop()) < replicas:
        raise RatingError(
            f"Only {reached} of {replicas} replicas confirmed the event within "
            f"{_REPLICA_WAIT_SECONDS} s, so a failover could lose it. "
            "Send it again: a repeat counts once."
        )
    return [log_id.decode() for log_id in replies]


def _adds(realm: Realm, entries: Sequence[Fields]) -> Steps[list[Command]]:
    streams = yield from realm.find_streams()
    return [("XADD", streams["in_stream"], "*", *fields) for fields in entries]
