"""The entries that go into one commit."""

import time
from dataclasses import replace

from rating_worker.ledger.entries import Parsed, parse
from rating_worker.ledger.wishes import Wishes, wishes_in
from rating_worker.rules.match import Match
from rating_worker.store.log import BATCH, LogView

# What a commit costs Redis goes by seats, not entries.
_MOST_SEATS = 2 * BATCH


class Batch:
    """Parsing can be put off until Redis is busy. It may leave entries to the next batch."""

    def __init__(self, view: LogView) -> None:
        self.view = view
        self.since = time.monotonic()
        self.events: list[Parsed] = []
        self.wishes: dict[str, Wishes] = {}
        # Either every entry asks for quiet, or none does.
        self.quiet = False

    def parse(self, largest_game: int) -> None:
        entries, events = self.view.unread, self.events
        if events:
            return
        if wishes := wishes_in(entries):
            quiet = [wish.quiet for wish in wishes.values()]
            self.wishes, self.quiet = wishes, quiet[0]
            if (not self.quiet) in quiet:
                entries = entries[: quiet.index(not self.quiet)]
        seats, largest = 0, largest_game
        for _, fields in entries:
            events.append(event := parse(fields))
            if type(event) is Match:
                seats += (size := len(event.accounts))
                if size > largest:
                    largest = size
            # It may take back any game, however large.
            if type(event) is not Match or event.event_id is not None:
                seats += largest
            if seats >= _MOST_SEATS:
                break
        self.view = replace(self.view, unread=entries[: len(events)])
