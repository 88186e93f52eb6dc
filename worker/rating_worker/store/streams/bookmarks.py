"""Where Redis's streams begin and how far each consumer group has come, for the database to keep.

Once Redis has been emptied, all the changes that it had are published again. Each group is parked
past the end meanwhile, and then put back where it was, so it gets only what it had not
acknowledged.
"""

import json
from contextlib import suppress

import msgspec

from rating_worker.store.connection.server import Command, as_dict
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.trim import id_days_ago
from rating_worker.wire.ids import START, earliest, id_after, id_order, is_before

_PARKED = f"{2**63 - 1}-0"


class Bookmarks(msgspec.Struct, frozen=True):
    """Each is the id of the first entry of the log that is still wanted there."""

    log: str = START
    changes: str = START
    groups: dict[str, str] = {}

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def decode(text: str) -> "Bookmarks":
        return msgspec.json.decode(text, type=Bookmarks)


def take_bookmarks(realm: Realm, head: Head, keep_days: float) -> Bookmarks:
    """The head must be from before this call, so that no later change counts as acknowledged."""
    server, changes, unpublished = realm.server, realm.changes, id_after(head.position)
    log = realm.log.view(START).first_id or unpublished
    if not changes.startswith(realm.keys.prefix):
        # Other realms may publish there too, and their log ids say nothing of ours.
        return Bookmarks(log, earliest(id_days_ago(server, keep_days), unpublished))
    groups = {}
    for name, delivered in _groups(realm).items():
        pending = server.call("XPENDING", changes, name, "-", "+", 1)
        needed = _first_from(realm, pending[0][0].decode() if pending else id_after(delivered))
        groups[name] = earliest(needed[1], unpublished) if needed else unpublished
    oldest = _first_from(realm, START)
    return Bookmarks(log, earliest(oldest[1], unpublished) if oldest else unpublished, groups)


def bring_groups_back(realm: Realm, bookmarks: Bookmarks, parked: bool) -> None:
    """Before anything is published again, so that not even one made with $ misses it."""
    for name in bookmarks.groups:
        # Its consumer may have been quicker.
        realm.server.ask("XGROUP", "CREATE", realm.changes, name, START, "MKSTREAM")
        if parked:
            realm.server.call("XGROUP", "SETID", realm.changes, name, _PARKED)


def unpark_groups(realm: Realm, bookmarks: Bookmarks) -> None:
    moves: list[Command] = [
        ("XGROUP", "SETID", realm.changes, name, _just_before(realm, bookmarks.groups.get(name)))
        for name, delivered in _groups(realm).items()
        if delivered == _PARKED
    ]
    if moves:
        realm.server.pipeline(moves)


def _groups(realm: Realm) -> dict[str, str]:
    """With the last id that each was given."""
    groups = map(as_dict, realm.server.ask("XINFO", "GROUPS", realm.changes) or [])
    return {
        name: group["last-delivered-id"].decode()
        for group in groups
        if "\ufffd" not in (name := group["name"].decode(errors="replace"))
    }


def _first_from(realm: Realm, change_id: str) -> tuple[str, str] | None:
    """The id of the first change from there on, and that of its entry in the log."""
    for found, fields in realm.server.call("XRANGE", realm.changes, change_id, "+", "COUNT", 1):
        log_id = START
        # Any of these means somebody else's entry, which is taken for the oldest.
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            log_id = "{}-{}".format(*id_order(json.loads(as_dict(fields)["data"])["log_id"]))
        return found.decode(), log_id
    return None


def _just_before(realm: Realm, log_id: str | None) -> str:
    """An id of `changes` after which come those of this entry. They are in the log's order."""
    passed, low, high = START, 0, 1 << 127
    while log_id and low < high:
        middle = (low + high) // 2
        change = _first_from(realm, "{}-{}".format(*divmod(middle, 1 << 64)))
        if change and is_before(change[1], log_id):
            passed, (milliseconds, sequence) = change[0], id_order(change[0])
            low = (milliseconds << 64) + sequence + 1
        else:
            high = middle
    return passed
