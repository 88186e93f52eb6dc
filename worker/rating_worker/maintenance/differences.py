"""Compares live standings and boards with a refold's, beside a busy worker and with no pause.

Each few players are read together with the live position, in one step. The refold then advances to
exactly that position, so that both sides describe the same moment.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import msgspec

from rating_worker.maintenance.refold import Refold
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.standing import Standing
from rating_worker.store.commit import Overtaken
from rating_worker.store.formats import decode_standing
from rating_worker.store.realm import Checkpoint, Realm
from rating_worker.store.server import Command
from rating_worker.store.staging import pools_with_keys

_READS_A_STEP = 1000


@dataclass(frozen=True, slots=True)
class Difference:
    pool: str
    player_id: str
    what: Literal["standing", "board"]
    # Text where what is stored is no standing at all, and None where there is nothing.
    live: Standing | float | str | None
    rebuilt: Standing | int | None


class Differences:
    def __init__(self, realm: Realm, refold: Refold, live: Checkpoint) -> None:
        self.by_player: dict[str, list[Difference]] = {}
        self.stored_pools = pools_with_keys(realm)
        self._realm = realm
        self._refold = refold
        self._generation = live.generation

    def __iter__(self) -> Iterator[Difference]:
        for differences in self.by_player.values():
            yield from differences

    @property
    def players_changed(self) -> int:
        return len({found.player_id for found in self if found.what == "standing"})

    def check_everybody(self, progress: Progress) -> None:
        players = set(self._refold.state.accounts)
        for pool in self.stored_pools:
            players.update(self._members("HSCAN", self._realm.keys.ratings(pool)))
            players.update(self._members("ZSCAN", self._realm.keys.board(pool)))
        self.check(players, progress)

    def check(self, players: Collection[str], progress: Progress = unwatched) -> None:
        remaining, done = iter(players), 0
        while True:
            pools = sorted({*self.stored_pools, *self._refold.state.totals.pools})
            some = list(islice(remaining, _READS_A_STEP // max(len(pools), 1) + 1))
            if not some:
                return
            self._check_at_one_moment(some, pools)
            done += len(some)
            progress("Comparing players", done, len(players))

    def _check_at_one_moment(self, players: list[str], pools: list[str]) -> None:
        keys = self._realm.keys
        ids = [player.encode(errors="surrogateescape") for player in players]
        commands: list[Command] = [("HGETALL", keys.realm)]
        for pool in pools:
            commands += ("HMGET", keys.ratings(pool), *ids), ("ZMSCORE", keys.board(pool), *ids)
        record, *replies = self._realm.server.transaction(commands)
        live = self._realm.decode(self._realm.server.checked([record])[0])
        if live.generation != self._generation:
            raise Overtaken
        if live.origin is not None:
            self._refold.advance(live)
        # A key of the wrong type holds nobody.
        columns = [reply if isinstance(reply, list) else [None] * len(ids) for reply in replies]
        for player, *values in zip(players, *columns, strict=True):
            found = [
                difference
                for pool, standing, score in zip(pools, values[::2], values[1::2], strict=True)
                for difference in self._compare(player, pool, standing, score)
            ]
            if found:
                self.by_player[player] = found
            else:
                self.by_player.pop(player, None)

    def _compare(self, player: str, pool: str, stored: Any, score: Any) -> Iterator[Difference]:
        account = self._refold.state.accounts.get(player)
        rebuilt = account.standings.get(pool) if account else None
        if (live := _standing(stored)) != rebuilt:
            yield Difference(pool, player, "standing", live, rebuilt)
        rebuilt_row = self._refold.state.board_rating(player, account, pool) if account else None
        if (live_row := None if score is None else float(score)) != rebuilt_row:
            yield Difference(pool, player, "board", live_row, rebuilt_row)

    def _members(self, scan: str, key: str) -> Iterator[str]:
        cursor = b"0"
        while reply := self._realm.server.ask(scan, key, cursor, "COUNT", _READS_A_STEP):
            cursor, pairs = reply
            yield from (member.decode(errors="surrogateescape") for member in pairs[::2])
            if cursor == b"0":
                return


def _standing(stored: bytes | None) -> Standing | str | None:
    if stored is None:
        return None
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        return decode_standing(stored)
    return stored[:200].decode(errors="replace")
