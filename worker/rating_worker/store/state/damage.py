"""Which keys must exist given a realm's totals, so that a lost key is never read as empty."""

from collections.abc import Iterator

from rating_worker.errors import StateDamaged
from rating_worker.ledger.state import CLASSES, Totals
from rating_worker.store.connection.server import Server
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.keys import Keys, StateKeys


def _implied_keys(keys: StateKeys, totals: Totals, pools: list[str]) -> dict[str, str]:
    """Key -> Redis type. Carrying on without one of these would rate players or games anew."""
    candidates = [
        (keys.games, "hash", any(totals.counts.get(game_class) for game_class in CLASSES)),
        (keys.journal, "hash", totals.records > 0),
        (keys.accounts, "hash", bool(totals.pools)),
        (keys.event_ids, "set", totals.event_ids > 0),
        *((keys.ratings(pool), "hash", True) for pool in pools),
    ]
    return {key: redis_type for key, redis_type, implied in candidates if implied}


def require_tables(commit: Commit, keys: StateKeys, totals: Totals) -> None:
    # Skip seasons, which may be thousands. Reading a player of a lost season reveals the loss.
    for key, redis_type in _implied_keys(keys, totals, totals.all_time_pools_in_use).items():
        commit.require_type(key, redis_type, must_exist=True)


def require_boards(commit: Commit, keys: StateKeys, totals: Totals) -> None:
    """For an idle worker. A commit that writes one of these keys checks it anyway."""
    for key in _may_be_empty(keys, totals.all_time_pools_in_use):
        commit.require_kept(keys, key)


def _may_be_empty(keys: StateKeys, pools: list[str]) -> list[str]:
    return [keys.names, *map(keys.board, pools)]


def find_damage(
    server: Server, keys: Keys, totals: Totals, offloaded: Offloaded, only_lost: bool = False
) -> Iterator[StateDamaged]:
    implied = {**_implied_keys(keys, totals, totals.pools), keys.ruleset: "string"}
    if offloaded.fingerprints:
        implied[keys.fingerprints] = "hash"
    found = server.pipeline([("TYPE", key) for key in implied])
    for (key, redis_type), found_type in zip(implied.items(), found, strict=True):
        if found_type == b"none" or not (only_lost or found_type == redis_type.encode()):
            yield StateDamaged(f"The key {key} is gone, or is no {redis_type}")
    if server.call("TYPE", keys.filled) == b"hash":
        for key in _lost_though_filled(server, keys, totals):
            yield StateDamaged(f"The key {key} is gone")


def _lost_though_filled(server: Server, keys: Keys, totals: Totals) -> list[str]:
    candidates = _may_be_empty(keys, totals.pools)
    filled = "HMGET", keys.filled, *map(keys.filled_field, candidates)
    # Ask before and after, since a commit may empty or fill a key in between.
    before, *found, after = server.pipeline([filled, *(("TYPE", it) for it in candidates), filled])
    rows = zip(candidates, before, found, after, strict=True)
    return [key for key, was, found_type, still in rows if was and still and found_type == b"none"]
