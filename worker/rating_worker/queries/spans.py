"""Stretches of time, and the records that may fall into one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from rating_worker.errors import SettingError
from rating_worker.ledger.times import latest_time
from rating_worker.queries.reader import Reader


@dataclass(frozen=True)
class Span:
    """From `since`, and up to but not including `until`."""

    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise SettingError("--since is not before --until, so nothing lies between. Swap them.")

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def __contains__(self, time: datetime) -> bool:
        return (self.since or time) <= time and (self.until is None or time < self.until)


def records_since(reader: Reader, since: datetime | None) -> Iterator[int]:
    """Record numbers, newest first, back to the oldest whose time could be `since` or later."""
    journal, postdated = reader.journal, reader.totals.postdated_through
    numbers = iter(range(journal.length, 0, -1))
    if since is None or (postdated and postdated >= since):
        return numbers
    return takewhile(lambda number: latest_time(journal[number].log_id) >= since, numbers)
