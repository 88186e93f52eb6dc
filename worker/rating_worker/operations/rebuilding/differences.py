"""Compares live standings and boards with a refold's, without pausing the worker.

Each batch of players is read atomically with the live position. The refold then advances to exactly
that position, so that both sides describe the same moment.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import msgspec

from rating_worker.errors import Overtaken
from rating_worker.ledger.listing import board_rating
from rating_worker.ledger.state import Account
from rating_worker.operations.rebuilding.refold import Refold
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.standing import Standing
from rating_worker.store.formats import decode_account, decode_standing
from rating_worker.store.state.live import (
    READS_A_STEP,
    Column,
    players_at_one_moment,
    players_in,
    pools_with_keys,
)
from rating_worker.store.state.realm import Head, Realm


@dataclass(frozen=True, slots=True)
class Difference:
    # `pool` and `player_id` are empty if the difference concerns no pool or no player.
    pool: str
    player_id: str
    what: Literal["standing", "board", "account", "history", "game id", "event id", "total"]
    # A stored standing that cannot be decoded is given as text. None means that the value is
    # absent.
    live: Standing | float | str | None
    rebuilt: Standing | int | str | None
    # The record, id or total that differs.
    subject: str = ""


class Differences:
    def __init__(
        self,
        realm: Realm,
        refold: Refold,
        live: Head,
        with_accounts: bool = False,
        aliases: Mapping[str, str] = {},
    ) -> None:
        """`aliases` maps the live id of each erased player to their id in the refold."""
        # An alias is compared under the live id that it replaces, so its own id maps to no account.
        self._in_refold = {**dict.fromkeys(aliases.values(), ""), **aliases}
        self._with_accounts = with_accounts
        self.by_player: dict[str, list[Difference]] = {}
        self.stored_pools = pools_with_keys(realm)
        self._realm = realm
        self._refold = refold
        self._generation = live.generation
        self._relisting = live.is_relisting

    def __iter__(self) -> Iterator[Difference]:
        for differences in self.by_player.values():
            yield from differences

    @property
    def players_changed(self) -> int:
        return len({found.player_id for found in self if found.what == "standing"})

    def check_everybody(self, progress: Progress) -> None:
        players = set(self._refold.state.accounts)
        for pool in self.stored_pools:
            players.update(players_in(self._realm, pool))
        self.check(players, progress)

    def check(self, players: Collection[str], progress: Progress = unwatched) -> None:
        remaining, done = iter(players), 0
        while True:
            pools = sorted({*self.stored_pools, *self._refold.state.totals.pools})
            some = list(islice(remaining, READS_A_STEP // max(len(pools), 1) + 1))
            if not some:
                return
            self._check_at_one_moment(some, pools)
            done += len(some)
            progress("Comparing players", done, len(players))

    def _check_at_one_moment(self, players: list[str], pools: list[str]) -> None:
        live, stored = players_at_one_moment(self._realm, players, pools)
        self.advance(live)
        self._relisting = live.is_relisting
        found = [
            difference
            for columns in zip(pools, stored.standings, stored.board_rows, strict=True)
            for difference in self._compare(players, *columns)
        ]
        if self._with_accounts:
            for player, account in zip(players, stored.accounts, strict=True):
                found += self._compare_account(player, account)
        for player in self.by_player.keys() & players:
            del self.by_player[player]
        for difference in found:
            self.by_player.setdefault(difference.player_id, []).append(difference)

    def advance(self, live: Head) -> None:
        if live.generation != self._generation:
            raise Overtaken
        if live.origin is not None:
            self._refold.advance(live)

    def _compare(
        self, players: list[str], pool: str, standings: Column, board_rows: Column
    ) -> Iterator[Difference]:
        state = self._refold.state
        for player, stored, score in zip(players, standings, board_rows, strict=True):
            account = state.accounts.get(known_as := self._in_refold.get(player, player))
            rebuilt = account.standings.get(pool) if account else None
            if (live := _standing(stored)) != rebuilt:
                yield Difference(pool, player, "standing", live, rebuilt)
            rebuilt_row = board_rating(state, known_as, account, pool) if account else None
            live_row = None if score is None else float(score)
            # While the worker is relisting the boards, a player may rightly be on one or off it.
            either_way = self._relisting and rebuilt and live_row in (None, rebuilt.rating)
            if live_row != rebuilt_row and not either_way:
                yield Difference(pool, player, "board", live_row, rebuilt_row)

    def _compare_account(self, player: str, stored: bytes | None) -> Iterator[Difference]:
        account = self._refold.state.accounts.get(player)
        rebuilt = _summary(account, account.standings) if account else None
        try:
            live = _summary(*decode_account(stored)) if stored else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            live = "unreadable"
        if live != rebuilt:
            yield Difference("", player, "account", live, rebuilt)


def _summary(account: Account, pools: Iterable[str]) -> str:
    """The account's fields to compare: its latest record, its pools and its flags."""
    flags = " hidden" * account.hidden + " banned" * account.banned
    flags += f" merged_into={account.merged_into}" if account.merged_into else ""
    return f"latest_record={account.latest_record} pools={','.join(sorted(pools))}{flags}"


def _standing(stored: bytes | None) -> Standing | str | None:
    if stored is None:
        return None
    try:
        return decode_standing(stored)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return stored[:200].decode(errors="replace")
