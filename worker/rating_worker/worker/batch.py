"""The entries that go into one commit."""

import time

from rating_schemas import RulesetAdopted
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.match import Match
from rating_worker.store.state.log import BATCH
from rating_worker.wire.entries import Entry, Parsed, amends_a_game, parse
from rating_worker.wire.options import EntryOptions, options_in

# Batches are limited by seats, since those, not entries, decide what a commit costs Redis.
_MOST_SEATS = 5 * BATCH // 2


class Batch:
    """Parsed on demand, ideally while Redis is busy. `parse` and `open` may split off `rest`."""

    def __init__(self, entries: list[Entry], consumed: int, lost: int, is_in_stream: bool) -> None:
        """`consumed` and `lost` are the head's counts once all of these have been applied."""
        self.entries, self.consumed, self.lost = entries, consumed, lost
        self.is_in_stream = is_in_stream
        # The entries left for the next commit. The same entries always split at the same place.
        self.rest: Batch | None = None
        self.since = time.monotonic()
        self.events: list[Parsed] = []
        self.options: dict[str, EntryOptions] = {}
        # Either every entry asks for quiet, or none does.
        self.quiet = False

    def parse(self) -> None:
        entries, events = self.entries, self.events
        if events:
            return
        if options := options_in(entries):
            quiet = [each.quiet for each in options.values()]
            self.options, self.quiet = options, quiet[0]
            if (not self.quiet) in quiet:
                entries = entries[: quiet.index(not self.quiet)]
        seats = 0
        for _, fields in entries:
            events.append(event := parse(fields))
            seats += len(event.accounts) if type(event) is Match else 1
            if seats >= _MOST_SEATS:
                break
        self._keep(len(events))

    @property
    def adopts_rules(self) -> bool:
        return RulesetAdopted in map(type, self.events)

    def open(self, state: WorkingState) -> None:
        """Loads the batch's state, and splits it if the games that it amends add too many seats."""
        state.open_batch(self.events)
        if not state.batch_amends:
            return
        seats = 0
        sizes = {
            event.game_id: len(event.accounts) for event in self.events if type(event) is Match
        }
        for count, event in enumerate(self.events, 1):
            seats += len(event.accounts) if type(event) is Match else 1
            if amends_a_game(event):
                game = state.game(event.game_id)
                seats += len(game.verdict.accounts) if game else sizes.get(event.game_id, 0)
            if seats >= _MOST_SEATS:
                self._keep(count)
                return

    def _keep(self, count: int) -> None:
        del self.events[count:]
        if later := self.entries[count:]:
            rest = self.rest or Batch([], self.consumed, self.lost, self.is_in_stream)
            rest.entries[:0] = later
            self.entries, self.rest = self.entries[:count], rest
            self.consumed -= len(later)
