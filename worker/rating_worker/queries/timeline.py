"""A player's history in pages that can be turned either way."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from rating_worker.ledger.records import RecordKind
from rating_worker.queries.items import Chain, Item
from rating_worker.queries.reader import Reader

# A filtered page ends after reading this many records, however few of them matched.
_MOST_RECORDS_READ = 1000


@dataclass(frozen=True)
class Timeline:
    # Newest first.
    items: list[Item]
    # Item number -> the kind of record that has since replaced or annulled that game version.
    overtaken: dict[int, RecordKind]
    # The `after` and `before` that give the neighbouring pages, if there are any.
    newer: int | None
    older: int | None


def timeline(
    reader: Reader, chain: Chain, limit: int, before: int | None = None, after: int | None = None
) -> Timeline:
    """Returns the page just below record `before`, just above `after`, or else the newest page."""
    # The worker may have gone on since this reader began.
    newest = min(reader.totals.records, chain.last)
    if after is None:
        top = newest if before is None else min(before - 1, newest)
        chain.read_ahead(limit, top)
        bottom, _ = _reach(chain, chain.numbers(top), limit)
    else:
        _, beyond = _reach(chain, _upwards(chain, max(after, chain.first - 1), newest), limit)
        top, bottom = beyond - 1 if beyond else newest, after + 1
    page = takewhile(lambda each: each[0] >= bottom, chain.page(top))
    items = [item for _, item in page if item and item.number <= top]
    return Timeline(
        items,
        _overtaken(reader, items),
        newer=top if top < next(chain.numbers(newest), 0) else None,
        older=bottom if bottom and any(chain.numbers(bottom - 1)) else None,
    )


def _reach(chain: Chain, numbers: Iterator[int], limit: int) -> tuple[int, int | None]:
    """Returns the number of the last record that fits on a page, and the next number, if any."""
    last = found = 0
    shows_all = chain.their_ids is None and not chain.pool
    for last in islice(numbers, _MOST_RECORDS_READ):
        found += shows_all or chain.item(last) is not None
        if found == limit:
            break
    return last, next(numbers, None)


def _upwards(chain: Chain, after: int, newest: int) -> Iterator[int]:
    """Yields record numbers oldest first. Records only point back, so it reverses short runs."""
    while after < newest:
        stop = min(chain.next_stop(after) or newest, newest)
        yield from reversed(list(takewhile(after.__lt__, chain.numbers(stop))))
        after = stop


def _overtaken(reader: Reader, items: list[Item]) -> dict[int, RecordKind]:
    games = reader.games({item.verdict.game_id for item in items if item.verdict})
    found: dict[int, RecordKind] = {}
    for item in items:
        if game := item.verdict and games.get(item.verdict.game_id):
            last = game.stages[-1] if game.annulled else game.latest
            if item.number < last.number:
                found[item.number] = last.record.kind
    return found
