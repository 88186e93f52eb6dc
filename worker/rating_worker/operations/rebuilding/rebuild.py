"""What `replay` and `erase` share: a new generation that catches up with a busy realm."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress

from rating_worker.errors import Overtaken, RatingError, StateDamaged
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.state import Changes, Origin
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.rebuilding.differences import Differences
from rating_worker.operations.rebuilding.refold import Destination, Refold
from rating_worker.progress import Progress
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.staging import BYTES_A_STANDING, ROOM_TO_GROW, Staging
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.live import standings_in, state_bytes
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import is_before

_PAUSE_MILLISECONDS = 700
# A round of catching up as short as this will fit into the pause with room to spare.
_CLOSE_ENOUGH_SECONDS = 0.1


class Rebuild(ABC):
    def __init__(
        self,
        realm: Realm,
        live: Head,
        history: FullLog,
        origin: Origin,
        destination: Destination,
        progress: Progress,
        aliases: Mapping[str, str] = {},
        unsent: Iterable[list[Entry]] | None = None,
    ) -> None:
        self._realm, self._live, self._history = realm, live, history
        self._progress = progress
        if isinstance(destination, Staging):
            if history.saved:
                _require_healed(live, history.saved)
            destination.follow_offloads(history.archive)
        self._refold = Refold(history, origin, destination, progress, self._observe, unsent)
        self._differences = Differences(realm, self._refold, live, aliases=aliases)
        self._stored = StoredState(realm, live)
        # Accounts changed since they were staged -> their name then. None until the first staging.
        self._unsaved: dict[str, str | None] | None = None

    @abstractmethod
    def _advance(self) -> None:
        """Folds through `_live`, and refuses a history with a gap."""

    @abstractmethod
    def _may_switch(self) -> bool:
        """Whether the switch may go ahead. Called after each round of catching up."""

    @abstractmethod
    def _switching(self, staging: Staging) -> Commit:
        """Builds the switching commit on `_start_of_switch`. Called while workers are paused."""

    @property
    def _state(self) -> WorkingState:
        return self._refold.state

    def _state_bytes(self, staging: Staging) -> float:
        """About what the new generation will take of Redis's memory."""
        realm, pools = self._realm, self._differences.stored_pools
        standings = sum(standings_in(realm, pool) for pool in pools)
        guessed = staging.bytes_for(self._live.totals.entries) + standings * BYTES_A_STANDING
        return max(guessed, state_bytes(realm, pools) * ROOM_TO_GROW)

    def _compare(self) -> None:
        """Folds the log and compares all players, without switching. For a dry run."""
        self._advance()
        self._differences.check_everybody(self._progress)

    def _build_and_switch(self, staging: Staging) -> bool:
        """Stages the new state, catches up and switches. Returns False if `_may_switch` refuses."""
        self._advance()
        self._unsaved = {}
        staging.save_accounts(self._state, dict.fromkeys(self._state.accounts))
        self._differences.check_everybody(self._progress)
        close, took = False, math.inf
        while self._may_switch():
            started = time.monotonic()
            if not close:
                self._catch_up(staging)
            elif self._switch(staging):
                return True
            before, took = took, time.monotonic() - started
            # Over a slow link, rounds stop shrinking before they are that short.
            close = took < _CLOSE_ENOUGH_SECONDS or before <= took < _PAUSE_MILLISECONDS / 1000
        return False

    def _observe(self, entries: list[Entry], changes: Changes) -> None:
        if self._unsaved is not None:
            for player_id, account in changes.accounts.items():
                self._unsaved.setdefault(
                    player_id, changes.former_names.get(player_id, account.name)
                )

    def _catch_up(self, staging: Staging) -> None:
        """Folds newly applied entries, then compares each player who changed in either state."""
        before, now = self._live, self._realm.head()
        if now.generation != before.generation:
            raise Overtaken
        if now.origin is not None:
            self._live = now
            self._advance()
        unsaved, self._unsaved = self._unsaved or {}, {}
        staging.save_accounts(self._state, unsaved)
        self._differences.check({*unsaved, *self._moved_live(before)})

    def _moved_live(self, since: Head) -> set[str]:
        journal = Journal(self._live.totals.records, self._stored.page)
        moved: set[str] = set()
        with suppress(StateDamaged):
            for record in journal.after(since.totals.records):
                moved.update(record.previous)
        return moved

    def _switch(self, staging: Staging) -> bool:
        with staging.workers_paused(_PAUSE_MILLISECONDS):
            self._catch_up(staging)
            if not self._may_switch():
                return False
            commit = self._switching(staging)
            try:
                return commit.run(self._realm.server)
            except Overtaken:
                # If it was only the pause that ran out, try again.
                staging.run(staging.commit())
                return False

    def _start_of_switch(self, staging: Staging, is_revision: bool) -> Commit:
        pools = [*self._differences.stored_pools, *self._live.totals.pools]
        commit = staging.switch(self._live, self._state, pools)
        revision = self._live.revision + is_revision
        self._realm.write_generation(commit, self._state.origin, self._state.ruleset, revision)
        return commit


def _require_healed(live: Head, saved: SavedLog) -> None:
    """Raises during a healing, which must announce lost entries again under the same rules."""
    is_unfinished = is_before(live.position, saved.head.healed_through)
    if is_unfinished or live.revision < saved.head.revision:
        raise RatingError(
            "Redis is being healed from the database, and nothing was changed. Let a worker "
            "finish that, then run this again."
        )
