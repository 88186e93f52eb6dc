"""Waiting for the worker to apply an entry, and reading the entries that it has not applied yet."""

import time
from collections.abc import Iterator

from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Parsed, parse
from rating_worker.wire.ids import id_order

_LOOK_EVERY_SECONDS = 0.01


def wait_until_applied(realm: Realm, log_id: str, seconds: float) -> bool:
    """False if the worker has not got that far in time."""
    deadline = time.monotonic() + seconds
    while id_order(realm.head().position) < id_order(log_id):
        if time.monotonic() >= deadline:
            return False
        time.sleep(_LOOK_EVERY_SECONDS)
    return True


def unread_events(realm: Realm, after: str, through: str = LAST_POSSIBLE_ID) -> Iterator[Parsed]:
    return (parse(fields) for batch in realm.log.batches(after, through) for _, fields in batch)
