"""Updates who is on the boards when time passes, or the rules for listing change.

Either can affect every player at once. So the fold only notes the change, and the worker then goes
through the players a few at a time, between batches.
"""

import time
from collections.abc import Generator, Iterator
from datetime import datetime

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


class Relisting:
    def __init__(self, realm: Realm, stored: StoredState, state: WorkingState, head: Head) -> None:
        self._realm, self._stored, self._state = realm, stored, state
        self._boards = Boards(stored, realm.keys)
        self._generation = head.generation
        # The `listing_mark` that the boards are up to date with.
        self.done = head.relisted
        self._aim = ""
        self._steps: Iterator[Changes] = iter(())
        self._look_at = 0.0

    def step(self) -> Changes | None:
        """The next changes to write, possibly empty. None if no relisting is underway or due."""
        aim = listing_mark(self._generation, self._state.totals)
        if aim != self._aim:
            self._aim, self._steps = aim, self._relist(aim)
        if (changes := next(self._steps, None)) is None and time.monotonic() >= self._look_at:
            self._steps = self._look_for_idle()
            return next(self._steps, None)
        return changes

    def _relist(self, aim: str) -> Iterator[Changes]:
        totals = self._state.totals
        if aim == self.done:
            return
        # The mark's last word is the clock. If the rest differs, the rules or generation changed.
        if totals.listing_rules_since and aim.split()[:-1] != self.done.split()[:-1]:
            self._look_at = 0
            yield from self._everybody()
        elif totals.clock:
            yield from self._idle(totals.clock)
        self.done = aim
        yield Changes()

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
        state = self._state
        for pool in state.totals.all_time_pools_in_use:
            for player_ids in self._boards.members(pool, BATCH):
                changes, accounts = Changes(), state.peek(player_ids)
                for player_id, why in unlisted_among(state, accounts, pool, now).items():
                    if why == "inactive":
                        changes.accounts[player_id] = accounts[player_id]
                        changes.pools[pool][player_id] = accounts[player_id]
                yield changes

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
