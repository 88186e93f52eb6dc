"""Reads live state as it is, however damaged, for the commands that watch, check and rebuild it.

A key of the wrong type is read as empty.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec

from rating_worker.errors import StateDamaged
from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Command, scan
from rating_worker.store.formats import decode_standing
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState

READS_A_STEP = 1000
# One value for each requested player.
Column = list[bytes | None]


@dataclass(frozen=True, slots=True)
class StoredPlayers:
    accounts: Column
    # One column for each requested pool.
    standings: list[Column]
    board_rows: list[Column]


def pools_with_keys(realm: Realm, prefixes: Sequence[str] = ()) -> list[str]:
    """The pools that the head names, and any others that have a standings or board key.

    Scanning finds pools even if the head is lost or wrong. It is skipped if the ACL denies SCAN.
    """
    prefixes = prefixes or (realm.keys.ratings(""), realm.keys.board(""))
    may_scan = realm.server.call(*script("may_scan", {"realm": realm.keys.realm}))
    pages = scan(realm.server.call, "SCAN", match=f"{realm.keys.prefix}*") if may_scan else ()
    names = (key.decode(errors="replace") for page in pages for key in page)
    found = {name.removeprefix(p) for name in names for p in prefixes if name.startswith(p)}
    return sorted(found.union(realm.head().totals.pools))


def players_in(realm: Realm, pool: str) -> Iterator[str]:
    """The ids of the players with a standing or a board row in the pool. An id may repeat."""
    for command, key in ("HSCAN", realm.keys.ratings(pool)), ("ZSCAN", realm.keys.board(pool)):
        yield from (
            player.decode(errors="surrogateescape") for player, _ in _pairs(realm, command, key)
        )


def players_at_one_moment(
    realm: Realm, players: Sequence[str], pools: Sequence[str]
) -> tuple[Head, StoredPlayers]:
    keys = realm.keys
    ids = [player.encode(errors="surrogateescape") for player in players]
    commands: list[Command] = [("HMGET", keys.accounts, *ids)]
    for pool in pools:
        commands += ("HMGET", keys.ratings(pool), *ids), ("ZMSCORE", keys.board(pool), *ids)
    live, replies = _at_one_moment(realm, commands)
    nothing: Column = [None] * len(ids)
    columns = [reply if isinstance(reply, list) else nothing for reply in replies]
    return live, StoredPlayers(columns[0], columns[1::2], columns[2::2])


def sizes_at_one_moment(realm: Realm) -> tuple[Head, list[int]]:
    """The numbers of accounts, of games whose latest record is in Redis, and of event ids."""
    keys = realm.keys
    commands = [("HLEN", keys.accounts), ("HLEN", keys.games), ("SCARD", keys.event_ids)]
    live, replies = _at_one_moment(realm, commands)
    accounts, game_ids, event_ids = (size if isinstance(size, int) else 0 for size in replies)
    # An offload leaves an empty placeholder in `games` and in `event_ids`. Do not count it.
    empty = not live.offloaded.is_empty
    return live, [accounts, game_ids - empty, event_ids - empty + live.offloaded.event_ids]


def pages(realm: Realm, numbers: Sequence[int]) -> list[bytes | None]:
    found = realm.server.ask("HMGET", realm.keys.journal, *numbers) or [None] * len(numbers)
    stored, old = _latest_state(realm), {}
    if gone := [number for number in numbers if stored.offloaded.has_page(number)]:
        old = stored.from_database(lambda tables: tables.pages(gone))
    return [old.get(n) if n in gone else page for n, page in zip(numbers, found, strict=True)]


def latest_records(realm: Realm, game_ids: Sequence[str]) -> list[int | None]:
    found = realm.server.ask("HMGET", realm.keys.games, *game_ids) or [None] * len(game_ids)
    numbers = {id_: int(n) for id_, n in zip(game_ids, found, strict=True) if n and n.isdigit()}
    numbers |= _latest_state(realm).offloaded_games([id_ for id_ in game_ids if id_ not in numbers])
    return list(map(numbers.get, game_ids))


def have_counted(realm: Realm, event_ids: Sequence[str]) -> list[bool]:
    found = realm.server.ask("SMISMEMBER", realm.keys.event_ids, *event_ids) or [0] * len(event_ids)
    old = _latest_state(realm).offloaded_event_ids(event_ids)
    return [bool(counted) or id_ in old for id_, counted in zip(event_ids, found, strict=True)]


def _latest_state(realm: Realm) -> StoredState:
    """The state by a fresh head. After a read of Redis, it covers all offloads until then."""
    return StoredState(realm, realm.head())


def event_ids_beyond(realm: Realm, most: int) -> Iterator[str]:
    """Yields all event ids in Redis, perhaps with repeats, but only if there are over `most`."""
    if realm.server.call("SCARD", realm.keys.event_ids) > most:
        for page in scan(realm.server.call, "SSCAN", realm.keys.event_ids):
            yield from (member.decode() for member in page if member)


def still_in_redis(realm: Realm, event_ids: Sequence[str]) -> list[str]:
    found = realm.server.call("SMISMEMBER", realm.keys.event_ids, *event_ids)
    return list(compress(event_ids, found))


def standings_in(realm: Realm, pool: str) -> int:
    return realm.server.ask("HLEN", realm.keys.ratings(pool)) or 0


def accounts_in(realm: Realm) -> int:
    return realm.server.ask("HLEN", realm.keys.accounts) or 0


def stream_length(realm: Realm, key: str) -> int:
    return realm.server.ask("XLEN", key) or 0


def restore_is_unfinished(realm: Realm) -> bool:
    return bool(realm.server.call("EXISTS", realm.keys.restoring))


def players_rated_under(realm: Realm, pool: str, rating: int) -> int:
    # Count standings, since the board leaves out hidden and some provisional players.
    under = set()
    for player, standing in _pairs(realm, "HSCAN", realm.keys.ratings(pool)):
        try:
            if decode_standing(standing).rating < rating:
                under.add(player)
        except msgspec.DecodeError:
            raise StateDamaged(f"A standing in {pool!r} is unreadable") from None
    return len(under)


def state_bytes(realm: Realm, pools: list[str]) -> int:
    """The state's size, as MEMORY USAGE estimates it. 0 if Redis refuses that command."""
    keys = realm.keys.tables(pools)
    return sum(realm.server.ask("MEMORY", "USAGE", key, "SAMPLES", 500) or 0 for key in keys)


def _pairs(realm: Realm, command: str, key: str) -> Iterator[tuple[bytes, bytes]]:
    for page in scan(realm.server.ask, command, key):
        yield from zip(page[::2], page[1::2], strict=True)


def _at_one_moment(realm: Realm, commands: Sequence[Command]) -> tuple[Head, list[Any]]:
    record, *replies = realm.server.transaction([("HGETALL", realm.keys.realm), *commands])
    return realm.decode(realm.server.checked([record])[0]), replies
