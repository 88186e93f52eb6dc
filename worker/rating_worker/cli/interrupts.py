"""Keeps count of what an import has appended, so that Ctrl-C can say so exactly."""

import signal
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Self

import typer

from rating_worker.cli.output import note
from rating_worker.progress import Progress
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.appending import append_confirmed
from rating_worker.wire.entries import Fields
from rating_worker.words import counted

# As shells report a command that Ctrl-C ended.
_INTERRUPTED = 130


class Tally:
    def __init__(self) -> None:
        self.appended = 0
        # What else to say if the work stops after something was appended.
        self.caveat = ""
        self._total = 0

    @contextmanager
    def told_if_interrupted(self) -> Iterator[Self]:
        try:
            yield self
        except KeyboardInterrupt:
            if self.appended:
                note(
                    f"Interrupted. Appended {self.appended:,} of {counted(self._total, 'event')}. "
                    f"{self.caveat}Run the same command again to finish: a repeat counts once."
                )
            else:
                note("Interrupted. Nothing was appended.")
            raise typer.Exit(_INTERRUPTED) from None

    def append(
        self, realm: Realm, batches: Iterable[list[Fields]], total: int, progress: Progress
    ) -> None:
        self._total = total

        def counting() -> Generator[list[Fields], None, None]:
            for batch in batches:
                with _not_interrupted():
                    yield batch
                    self.appended += len(batch)
                progress("Appending", self.appended, total)

        with closing(counting()) as counted_batches:
            append_confirmed(realm, counted_batches)


@contextmanager
def _not_interrupted() -> Iterator[None]:
    """Defers Ctrl-C and SIGTERM, or nobody could tell whether Redis had carried out the request."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: held.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        signal.raise_signal(held[0])
