"""The journal: a numbered record of every game and correction, kept in pages.

Each record points to the one before it for each of its accounts. A player's history is that chain,
so it costs no key and no write of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from rating_worker.errors import StateDamaged
from rating_worker.ledger.records import Record
from rating_worker.ledger.view import GameView

# Enough for compression to pay, and small enough to write again with every single game.
PAGE_RECORDS = 32
_CACHED_PAGES = 256
# Cache the view of a game with this many records, so that adding one does not reread them all.
_RECORDS_WORTH_KEEPING = 8
_CACHED_VIEWS = 2048


class Journal:
    """Records are numbered from 1, and never change once they are appended."""

    def __init__(
        self,
        length: int,
        load_page: Callable[[int], Sequence[Record]],
        offloaded_through: Callable[[int], str | None] = lambda _: None,
    ) -> None:
        self.length = length
        self.offloaded_through = offloaded_through
        self._load_page = load_page
        # The last page, while it has room. None until the first append loads it.
        self._open: list[Record] | None = None
        self._taken_through = length
        self._unsaved: dict[int, list[Record]] = {}
        # The pages of the last batch, and of the last two batches. They may not be saved yet.
        self._last_taken: dict[int, Callable[[], list[Record]]] = {}
        self._being_saved: dict[int, Callable[[], list[Record]]] = {}
        self._cache: dict[int, Sequence[Record]] = {}
        # Cached views, by the number of the last record added to each.
        self._views: dict[int, GameView] = {}

    def __getitem__(self, number: int) -> Record:
        page, slot = divmod(number - 1, PAGE_RECORDS)
        records = self._page(page)
        if slot >= len(records):
            raise StateDamaged(f"Record {number} of the journal is missing")
        return records[slot]

    def after(self, number: int) -> Iterator[Record]:
        """The records after this number, oldest first."""
        return map(self.__getitem__, range(number + 1, self.length + 1))

    def game(self, number: int) -> GameView:
        """The game as of this record. A later call for a newer record may mutate the same view."""
        newer: list[tuple[int, Record]] = []
        older = number
        while (view := self._views.pop(older, None)) is None:
            record = self[older]
            if not record.replaces:
                view = GameView(older, record)
                break
            newer.append((older, record))
            older = record.replaces
        for each in reversed(newer):
            view.add(*each)
        if len(view.stages) >= _RECORDS_WORTH_KEEPING:
            if len(self._views) >= _CACHED_VIEWS:
                del self._views[next(iter(self._views))]
            self._views[number] = view
        return view

    def known_game(self, number: int | None) -> GameView | None:
        """The game at this record. None without a record, or for an annulment awaiting its game."""
        return self.game(number) if number and self[number].verdict else None

    def games(self, numbers: Iterable[int]) -> Iterator[GameView]:
        """Each game in these records once, as of its newest record. Pass numbers newest first."""
        seen = set()
        for number in numbers:
            record = self[number]
            if record.verdict and record.verdict.game_id not in seen:
                if record.replaces:
                    seen.add(record.verdict.game_id)
                yield self.game(number)

    def chain(self, newest: Mapping[str, int]) -> Iterator[int]:
        """The numbers of these accounts' records, from the given one of each back to its first.

        A record is read only after its number has been handed out.
        """
        heads = dict(newest)
        while number := max(heads.values(), default=0):
            yield number
            previous = self[number].previous
            for player_id, head in heads.items():
                if head == number:
                    heads[player_id] = previous[player_id]

    def read_together(
        self, numbers: Iterable[int], load: Callable[[set[int]], Mapping[int, Sequence[Record]]]
    ) -> list[Record]:
        """These records, with one `load` for all uncached pages. Skips pages that `load` omits."""
        pages = {number: (number - 1) // PAGE_RECORDS for number in numbers}
        if unread := set(pages.values()).difference(self._cache):
            self._cache.update(load(unread))
        return [self[number] for number, page in pages.items() if page in self._cache]

    def append(self, record: Record) -> None:
        records = self._open
        if records is None:
            records = self._open = list(self.after(self.length - self.length % PAGE_RECORDS))
            self._cache.clear()
        records.append(record)
        self.length += 1
        if len(records) == PAGE_RECORDS:
            self._unsaved[self.length // PAGE_RECORDS - 1], self._open = records, []

    def take_unsaved(self) -> dict[int, list[Record]]:
        if self._open and self.length > self._taken_through:
            self._unsaved[self.length // PAGE_RECORDS] = self._open.copy()
        # Keep the previous batch's pages too: this batch's answers may need them while unsaved.
        taken, self._unsaved = self._unsaved, {}
        self._being_saved = self._last_taken
        self.keep_taken_as({number: page.copy for number, page in taken.items()})
        self._taken_through = self.length
        self._cache.clear()
        return taken

    def keep_taken_as(self, pages: dict[int, Callable[[], list[Record]]]) -> None:
        """Sets how to reload the pages that were taken last, so that their records can be freed."""
        self._being_saved, self._last_taken = self._being_saved | pages, pages

    def _page(self, page: int) -> Sequence[Record]:
        if self._open is not None and page == self.length // PAGE_RECORDS:
            return self._open
        if (records := self._cache.get(page)) is not None:
            return records
        if len(self._cache) >= _CACHED_PAGES:
            self._cache.clear()
        if not (records := self._unsaved.get(page)):
            kept = self._being_saved.get(page)
            records = kept() if kept else self._load_page(page)
        self._cache[page] = records
        return records
