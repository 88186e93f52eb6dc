"""The realms that a Redis has."""

import re
from dataclasses import dataclass

from rating_worker.store.database.url import realms_in_data_folder
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.watch import read_watch

_HEAD_KEY = re.compile(rb"rating:\{([A-Za-z0-9_.-]{1,64})\}:(?:realm|events)")


@dataclass(frozen=True)
class Listed:
    realm: str
    # None while Redis has no state for the realm.
    ruleset: str | None
    entries: int
    workers: int
    database: str | None


def realm_names(any_realm: Realm) -> list[str]:
    """The names of the realms in Redis, and of those that only this machine remembers."""
    keys = any_realm.server.keys_like("rating:{*")
    in_redis = (found[1].decode() for found in map(_HEAD_KEY.fullmatch, keys) if found)
    return sorted({*in_redis, *realms_in_data_folder(any_realm.server.address.identity)})


def summary(realm: Realm) -> Listed:
    head, location = realm.head(), realm.databases.without_redis
    has_file = location.file is None or location.file.exists()
    url = head.database.url if head.database else location.without_password if has_file else None
    ruleset = head.ruleset.name if head.origin else None
    return Listed(realm.name, ruleset, head.totals.entries, len(read_watch(realm).workers), url)
