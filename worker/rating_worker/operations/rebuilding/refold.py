"""Folds history again without announcing anything, up to the live position and never past it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from datetime import datetime
from typing import Protocol

from msgspec.structs import replace

from rating_worker.errors import Overtaken
from rating_worker.ledger.fold import apply_once, fold
from rating_worker.ledger.state import Changes, Origin, Source, Totals
from rating_worker.ledger.times import time_of_entry
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.rebuilding.hindsight import Hindsight
from rating_worker.operations.rebuilding.placing import Batch
from rating_worker.progress import Progress
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.realm import Head
from rating_worker.wire.entries import Entry, Parsed, parse_all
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
        unsent: Iterable[list[Entry]] | None = None,
    ) -> None:
        """`unsent` holds the games of a back-fill to try out.

        `observe` gets each batch's changes, and its entries except for moved back-filled games.
        """
        self._unsent = unsent
        self.state = WorkingState(origin, Totals(), destination.source)
        self._hindsight: Hindsight | None = None
        # Entries that the realm applied and that history no longer has.
        self.missing = 0
        self._history = history
        # A second cursor on the history, for the first fold of a recompute or back-fill.
        self._unread = copy(history) if origin.recomputed_through != START or unsent else None
        self._destination = destination
        self._progress = progress
        self._observe = observe
        # The live head that this fold was last advanced to.
        self.reached = Head()

    def advance(self, live: Head, until: datetime | None = None) -> None:
        """Folds up to `live`. With `until`, stops for good at the first entry with a later time."""
        if id_order(live.position) < id_order(self.reached.position):
            raise Overtaken  # by a failover that rolled the realm back
        self.reached = live
        state, destination = self.state, self._destination
        batches: Iterable[Batch] = (
            (it, parse_all(it)) for it in self._history.through(live.position)
        )
        if self._unread:
            self._hindsight, self._unread = self._look_ahead(self._unread, live), None
            if self._hindsight and self._hindsight.placing.has_games:
                batches = self._hindsight.placing.merged(batches)
        has_unsaved, hindsight = False, self._hindsight
        for entries, events in _not_after(until, batches) if until else batches:
            saving = destination.saving_records(state) if has_unsaved else nullcontext()
            state.open_batch(events)
            apply = hindsight.for_batch(entries, events) if hindsight else apply_once
            # Redis saves one batch while the next is folded.
            with saving:
                fold(state, entries, events, apply)
            has_unsaved = True
            if self._observe:
                self._observe(_own(entries, events) if hindsight else entries, state.changes)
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
            # `through` may read past its argument, to the end of an archive.
            if not (entries := [entry for entry in entries if id_order(entry[0]) <= last]):
                break
            found.learn(entries, parse_all(entries))
            done = found.state.totals.entries
            self._progress("Finding corrections", done, max(live.totals.entries, done))
        for entries in self._unsent or ():
            found.learn(entries, parse_all(entries))
        needed = {
            id_: origin.merges_as_decided[id_] for id_ in sorted(found.state.merges_overruled)
        }
        self.state.origin = replace(origin, merges_as_decided=needed)
        return found if found.changes_anything else None


def _own(entries: list[Entry], events: list[Parsed]) -> list[Entry]:
    pairs = zip(entries, events, strict=True)
    return [entry for entry, event in pairs if not getattr(event, "sent_in", None)]


def _not_after(time: datetime, batches: Iterable[Batch]) -> Iterator[Batch]:
    for entries, events in batches:
        for count, (entry, event) in enumerate(zip(entries, events, strict=True)):
            if time_of_entry(event, entry[0]) > time:
                yield entries[:count], events[:count]
                return
        yield entries, events
