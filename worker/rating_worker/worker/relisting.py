"""Updates who is on the boards when time passes, or the rules for listing change.

Either can affect every player at once. So the fold only notes the change, and the worker then goes
through the players a few at a time, between batches.

Announced ranks must not depend on how far that has got, or a healing would announce others. So all
that can affect them is done before the next batch: the top of each board, or after new rules, all.
"""

import time
from collections.abc import Generator, Iterator
from datetime import datetime
from typing import NamedTuple

from rating_schemas import ClockTicked
from rating_worker.ledger.listing import unlisted_among
from rating_worker.ledger.state import Changes
from rating_worker.ledger.working import WorkingState
from rating_worker.store.state.boards import Boards
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Head, Realm, listing_mark
from rating_worker.store.state.stored import StoredState
from rating_worker.store.state.trim import now_milliseconds
from rating_worker.wire.entries import to_fields
from rating_worker.wire.ids import id_time

# Looking for idle players takes about a hundredth of the worker's time, within these limits.
_LEAST_SECONDS_BETWEEN_LOOKS = 60
MOST_SECONDS_BETWEEN_LOOKS = 20 * 60
# More seats than one batch has, and so more players than it can move out of a board's top.
_SPARE_ROWS = 4 * BATCH


class RanksSettled(NamedTuple):
    """The top of this pool's board is up to date, so its ranks can be announced."""

    pool: str


class Relisting:
    def __init__(self, realm: Realm, stored: StoredState, state: WorkingState, head: Head) -> None:
        self._realm, self._stored, self._state = realm, stored, state
        self._boards = Boards(stored, realm.keys)
        self._generation = head.generation
        # The `listing_mark` that the boards are up to date with.
        self.done = head.relisted
        self._aim = ""
        self._steps: Iterator[Changes | RanksSettled] = iter(())
        self._top_steps: Iterator[Changes | RanksSettled] = iter(())
        # Pool -> players who still stand above all unchecked rows. Empty if it has no such rows.
        self._checked: dict[str, set[str]] = {}
        self._look_at = 0.0

    @property
    def is_due(self) -> bool:
        state = self._state
        # A replay can move ranks on boards that depend on no time or adoption.
        aim = listing_mark(self._generation, state.totals, always=state.ruleset.announces_ranks)
        if aim != self._aim:
            self._aim, self._steps = aim, self._relist(aim)
            self._top_steps, self._checked = iter(()), {}
        return aim not in ("", self.done)

    @property
    def goes_first(self) -> bool:
        """Whether the next batch must wait for `step`."""
        if not (self._state.ruleset.announces_ranks and self.is_due):
            return False
        return self._has_new_basis() or bool(self._unchecked_tops())

    def note_written(self, changes: Changes) -> None:
        """Players whom a batch has moved may have fallen below rows that are not yet checked."""
        for pool, accounts in changes.pools.items():
            if checked := self._checked.get(pool):
                checked.difference_update(accounts)
                if len(checked) < self._rows_to_keep_checked(pool):
                    del self._checked[pool]

    def step(self) -> Changes | RanksSettled | None:
        """The next changes to write, possibly empty. None if no relisting is underway or due."""
        if self.is_due and not self._has_new_basis() and (pools := self._unchecked_tops()):
            if (found := next(self._top_steps, None)) is None:
                self._top_steps = self._idle_at_the_top(pools[0])
            return found or next(self._top_steps)
        if (found := next(self._steps, None)) is None and time.monotonic() >= self._look_at:
            self._steps = self._look_for_idle()
            return next(self._steps, None)
        return found

    def _has_new_basis(self) -> bool:
        """Whether the rules or the generation changed. The mark's last word is the clock."""
        return self._aim.split()[:-1] != self.done.split()[:-1]

    def _unchecked_tops(self) -> list[str]:
        totals, ruleset = self._state.totals, self._state.ruleset
        pools = totals.all_time_pools_in_use if totals.clock and ruleset.tracks_inactivity else ()
        return [it for it in pools if it not in self._checked and ruleset.ranks_announced_in(it)]

    def _rows_to_keep_checked(self, pool: str) -> int:
        # Ties make ranks depend on the rows down to twice the announced number.
        return 2 * self._state.ruleset.ranks_announced_in(pool) + _SPARE_ROWS

    def _relist(self, aim: str) -> Iterator[Changes | RanksSettled]:
        totals, ruleset = self._state.totals, self._state.ruleset
        if aim in ("", self.done):
            return
        if self._has_new_basis() and totals.listing_rules_since:
            self._look_at = 0
            yield from self._everybody()
        elif totals.clock:
            yield from self._idle(totals.clock)
        if self._has_new_basis():
            yield from map(RanksSettled, filter(ruleset.ranks_announced_in, totals.pools))
        self.done = aim
        yield Changes()

    def _idle_at_the_top(self, pool: str) -> Iterator[Changes | RanksSettled]:
        checked, now = set[str](), self._state.totals.clock
        while len(checked) < self._rows_to_keep_checked(pool) + _SPARE_ROWS:
            rows = self._boards.rows(pool, len(checked), len(checked) + BATCH)
            if not (player_ids := [player_id for player_id, _ in rows]):
                checked.clear()
                break
            changes = self._idle_among(player_ids, pool, now)
            checked.update(each for each in player_ids if each not in changes.accounts)
            yield changes
        self._checked[pool] = checked
        yield RanksSettled(pool)

    def _look_for_idle(self) -> Iterator[Changes]:
        """Appends a `clock.ticked` to the log, but only if a listed player has become inactive."""
        if not self._state.ruleset.tracks_inactivity:
            return
        began = time.monotonic()
        self._look_at = began + _LEAST_SECONDS_BETWEEN_LOOKS
        now = id_time(f"{now_milliseconds(self._realm.server)}-0")
        if (yield from _until_any(self._idle(now))):
            self._realm.log.append([to_fields(ClockTicked(at=now))])
        pause = max(100 * (time.monotonic() - began), _LEAST_SECONDS_BETWEEN_LOOKS)
        self._look_at = began + min(pause, MOST_SECONDS_BETWEEN_LOOKS)
        yield Changes()

    def _idle(self, now: datetime) -> Iterator[Changes]:
        for pool in self._state.totals.all_time_pools_in_use:
            for player_ids in self._boards.members(pool, BATCH):
                yield self._idle_among(player_ids, pool, now)

    def _idle_among(self, player_ids: list[str], pool: str, now: datetime | None) -> Changes:
        changes, accounts = Changes(), self._state.peek(player_ids)
        for player_id, why in unlisted_among(self._state, accounts, pool, now).items():
            if why == "inactive":
                changes.accounts[player_id] = changes.pools[pool][player_id] = accounts[player_id]
        return changes

    def _everybody(self) -> Iterator[Changes]:
        # So that a commit has a bounded number of standings, however many seasons there are.
        at_once = max(2 * BATCH // max(len(self._state.totals.pools), 2), 1)
        for player_ids in self._stored.account_ids(BATCH):
            for start in range(0, len(player_ids), at_once):
                changes = Changes(accounts=self._state.peek(player_ids[start : start + at_once]))
                for player_id, account in changes.accounts.items():
                    for pool in account.standings:
                        changes.pools[pool][player_id] = account
                yield changes


def _until_any(steps: Iterator[Changes]) -> Generator[Changes, None, bool]:
    """Whether any step has something to write. Yields empty changes for the steps before it."""
    for changes in steps:
        if changes.pools:
            return True
        yield Changes()
    return False
