"""Folds history again, silently, keeping up with the live position and never passing it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Protocol

from msgspec.structs import replace

from rating_worker.errors import Overtaken
from rating_worker.ledger.fold import apply_once, fold
from rating_worker.ledger.state import Changes, Origin, Source, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.rebuilding.hindsight import Hindsight
from rating_worker.progress import Progress
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.realm import Head
from rating_worker.wire.entries import Entry, parse_all
from rating_worker.wire.ids import START, id_order


class Destination(Protocol):
    @property
    def source(self) -> Source: ...

    def saving_records(self, state: WorkingState) -> AbstractContextManager[None]:
        """Saves the last batch's records by the time that the block ends."""


class Refold:
    def __init__(
        self,
        history: FullLog,
        origin: Origin,
        destination: Destination,
        progress: Progress,
        observe: Callable[[list[Entry], Changes], None] | None = None,
    ) -> None:
        self.state = WorkingState(origin, Totals(), destination.source)
        self._hindsight: Hindsight | None = None
        # Entries that the realm applied and that history no longer has.
        self.missing = 0
        self._history = history
        # For a first reading, if the origin needs one.
        self._unread = copy(history) if origin.recomputed_through != START else None
        self._destination = destination
        self._progress = progress
        self._observe = observe
        # The realm as it was at the point that this fold has come to.
        self.reached = Head()

    def advance(self, live: Head) -> None:
        if id_order(live.position) < id_order(self.reached.position):
            raise Overtaken  # by a failover that rolled the realm back
        self.reached = live
        state, destination = self.state, self._destination
        if self._unread:
            self._hindsight, self._unread = self._look_ahead(self._unread, live), None
        has_unsaved = False
        for entries in self._history.through(live.position):
            # Encoded first: Redis is still reading ahead, and would keep the look-up waiting.
            saving = destination.saving_records(state) if has_unsaved else nullcontext()
            events = parse_all(entries)
            state.open_batch(events)
            apply = self._hindsight.for_batch(entries) if self._hindsight else apply_once
            # Redis saves one batch while the next is folded.
            with saving:
                fold(state, entries, events, apply)
            has_unsaved = True
            if self._observe:
                self._observe(entries, state.changes)
            done = state.totals.entries
            self._progress("Folding the log", done, max(live.totals.entries, done))
        if has_unsaved:
            with destination.saving_records(state):
                pass
        self.missing = max(live.totals.entries - state.totals.entries, 0)

    def _look_ahead(self, history: FullLog, live: Head) -> Hindsight | None:
        origin = self.state.origin
        found, last = Hindsight(origin), id_order(origin.recomputed_through)
        for entries in history.through(origin.recomputed_through):
            # An archive is read to its end.
            if not (entries := [entry for entry in entries if id_order(entry[0]) <= last]):
                break
            found.learn(entries, parse_all(entries))
            done = found.state.totals.entries
            self._progress("Finding corrections", done, max(live.totals.entries, done))
        needed = {
            id_: origin.merges_as_decided[id_] for id_ in sorted(found.state.merges_overruled)
        }
        self.state.origin = replace(origin, merges_as_decided=needed)
        return found if found.changes_anything else None
