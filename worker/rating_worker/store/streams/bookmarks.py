"""Where Redis's streams begin and how far each consumer group has come, for the database to keep.

After Redis has been emptied, all the changes that it had are published again. Meanwhile each group
is parked, at an id past the end of the stream. It is then put back at its bookmark, so it gets only
what it had not acknowledged.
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
    """Log ids: where the log and `changes` begin, and the first entry that each group needs."""

    log: str = START
    changes: str = START
    groups: dict[str, str] = {}

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def decode(text: str) -> "Bookmarks":
        return msgspec.json.decode(text, type=Bookmarks)


def take_bookmarks(realm: Realm, head: Head, keep_days: float) -> Bookmarks:
    """Read `head` before calling this, or a later change could count as acknowledged."""
    server, changes = realm.server, realm.changes
    # A relisting announces ranks under the id of the last entry.
    unpublished = head.position if head.is_relisting else id_after(head.position)
    log = realm.log.view(START).first_id or id_after(head.position)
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
    """Recreates the groups. Call it before republishing, or one made with $ would miss changes."""
    for name in bookmarks.groups:
        # `ask` ignores the error if the group's consumer has recreated it already.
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
    """Each consumer group of `changes` -> the id that was last delivered to it."""
    groups = map(as_dict, realm.server.ask("XINFO", "GROUPS", realm.changes) or [])
    return {
        name: group["last-delivered-id"].decode()
        for group in groups
        if "\ufffd" not in (name := group["name"].decode(errors="replace"))
    }


def _first_from(realm: Realm, change_id: str) -> tuple[str, str] | None:
    """The stream id and the log id of the first change at or after `change_id`."""
    for found, fields in realm.server.call("XRANGE", realm.changes, change_id, "+", "COUNT", 1):
        log_id = START
        # Any of these errors means another program's entry, which counts as the oldest.
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            log_id = "{}-{}".format(*id_order(json.loads(as_dict(fields)["data"])["log_id"]))
        return found.decode(), log_id
    return None


def _just_before(realm: Realm, log_id: str | None) -> str:
    """The id of the last change from before the entry `log_id`, found by binary search."""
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
