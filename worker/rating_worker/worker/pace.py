"""How many entries go into a batch."""

from rating_worker.store.state.log import BATCH


class Pace:
    """A batch fails whole if one entry needs a database that is down. Smaller batches get the
    entries before that one rated.
    """

    def __init__(self) -> None:
        self.entries = BATCH

    @property
    def is_full(self) -> bool:
        return self.entries == BATCH

    def slow_down(self) -> bool:
        """False if the batch that failed was a single entry already."""
        before, self.entries = self.entries, max(self.entries // 4, 1)
        return before > 1

    def speed_up(self) -> None:
        self.entries = min(2 * self.entries, BATCH)
