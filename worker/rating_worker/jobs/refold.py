"""Folds history again, silently, keeping up with the live position and never passing it."""

from collections.abc import Callable
from typing import Protocol

from rating_worker.jobs.history import History
from rating_worker.ledger.books import Books
from rating_worker.ledger.entries import START, Entry, Parsed, id_order, parse_all
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Changes, Origin, Source, Totals
from rating_worker.progress import Progress
from rating_worker.store.commit import Overtaken
from rating_worker.store.realm import Snapshot


class Destination(Protocol):
    @property
    def source(self) -> Source: ...

    def save_records(self, changes: Changes, meanwhile: Callable[[], None]) -> None: ...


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
        self._origin = origin
        self._destination = destination
        self._progress = progress
        self._observe = observe
        self._position = START

    def advance(self, live: Snapshot) -> None:
        if id_order(live.position) < id_order(self._position):
            raise Overtaken  # by a failover that rolled the realm back
        self._position = live.position
        books, overridden_through = self.books, self._origin.adoptions_overridden_through
        batches = self._history.through(live.position)
        entries = next(batches, [])
        events: list[Parsed] = []

        def parse_entries() -> None:
            events[:] = parse_all(entries)

        parse_entries()
        while entries:
            changes = fold(books, entries, events, overridden_through)
            if self._observe:
                self._observe(entries, changes)
            entries = next(batches, [])
            self._destination.save_records(changes, meanwhile=parse_entries)
            done = books.totals.entries
            self._progress("Folding the log", done, max(live.totals.entries, done))
        self.missing = max(live.totals.entries - books.totals.entries, 0)
