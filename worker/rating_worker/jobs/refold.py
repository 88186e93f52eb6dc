"""Folds history again, silently, keeping up with the live position and never passing it."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from rating_worker.jobs.history import History
from rating_worker.ledger.books import Books
from rating_worker.ledger.entries import START, Entry, id_order, parse_all
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Changes, Origin, Source, Totals
from rating_worker.meanwhile import Meanwhile, idle
from rating_worker.progress import Progress
from rating_worker.store.commit import Overtaken
from rating_worker.store.realm import Snapshot


class Destination(Protocol):
    @property
    def source(self) -> Source: ...

    def save_records(self, changes: Changes, meanwhile: Meanwhile = idle) -> None: ...


class Refold:
    def __init__(
        self,
        history: History,
        origin: Origin,
        destination: Destination,
        progress: Progress,
        observe: Callable[[list[Entry], Changes], None] | None = None,
    ) -> None:
        self.books = Books(origin.ruleset, Totals(), destination.source, announcing=False)
        # Entries that the realm applied and that history no longer has.
        self.missing = 0
        self._history = history
        self._overridden_through = origin.adoptions_overridden_through
        self._destination = destination
        self._progress = progress
        self._observe = observe
        self._position = START

    def advance(self, live: Snapshot) -> None:
        if id_order(live.position) < id_order(self._position):
            raise Overtaken  # by a failover that rolled the realm back
        self._position = live.position
        books = self.books
        unsaved: Changes | None = None
        for entries in self._history.through(live.position):
            events = parse_all(entries)
            books.open_batch(events)
            fold_this = partial(fold, books, entries, events, self._overridden_through)
            if unsaved is None:
                fold_this()
            else:
                # Redis saves one batch while the next is folded.
                self._destination.save_records(unsaved, meanwhile=fold_this)
            unsaved = books.changes
            if self._observe:
                self._observe(entries, books.changes)
            done = books.totals.entries
            self._progress("Folding the log", done, max(live.totals.entries, done))
        if unsaved is not None:
            self._destination.save_records(unsaved)
        self.missing = max(live.totals.entries - books.totals.entries, 0)
