"""Compares standings, boards, history, game and event ids with the log. Never writes to Redis."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import astuple, replace

from rating_worker.errors import Overtaken, RatingError, StateDamaged
from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.operations.rebuilding.differences import Difference, Differences
from rating_worker.operations.rebuilding.refold import Refold
from rating_worker.progress import Progress, unwatched
from rating_worker.queries.database import loss_in_redis
from rating_worker.queries.reader import again_if_overtaken
from rating_worker.store.formats import decode_page
from rating_worker.store.history.full_log import started
from rating_worker.store.history.handing_over import whole_history
from rating_worker.store.state import live as stored
from rating_worker.store.state.damage import find_damage
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.state.stored import StoredState

_MOST_LISTED = 10_000
_PAGES_A_STEP = 64


@dataclass(frozen=True)
class Verified:
    entries: int
    players: int
    # All differences of players, and at most `_MOST_LISTED` others. `count` includes the rest.
    differences: list[Difference]
    count: int


def verify(
    realm: Realm, archive_dir: Path | None = None, progress: Progress = unwatched
) -> Verified:
    return again_if_overtaken(lambda: _verify(realm, archive_dir, progress))


def _verify(realm: Realm, archive_dir: Path | None, progress: Progress) -> Verified:
    started(realm, archive_dir)
    history, scratch = whole_history(realm, archive_dir), Scratch()
    live, origin = realm.started()
    if history.saved and (problem := loss_in_redis(realm, live, history.saved)):
        raise RatingError(problem.text)
    if not live.offloaded.is_empty:
        StoredState(realm, live).from_database(lambda tables: None)
    if history.surely_has_a_gap(live):
        raise history.gap()
    refold = Refold(history, origin, scratch, progress)
    refold.advance(live)
    differences = Differences(realm, refold, live, with_accounts=True)
    if not refold.missing:
        differences.check_everybody(progress)
        live, sizes = stored.sizes_at_one_moment(realm)
        differences.advance(live)
    if refold.missing:
        raise history.gap(refold.missing)
    found = sorted(differences, key=lambda d: (not d.pool, d.pool, d.player_id))
    others = chain(
        _pages(realm, scratch, refold.state.totals.records, progress),
        _game_ids(realm, scratch, refold.state.totals.records),
        _event_ids(realm, scratch),
    )
    found += islice(others, _MOST_LISTED)
    unlisted = sum(1 for _ in others)
    # Compare totals only if all else agrees, since any other difference would show there again.
    found = found or list(_totals(refold, scratch, sizes))
    if realm.head().generation != live.generation:
        raise Overtaken
    if not found and (
        damage := next(find_damage(realm.server, realm.keys, live.totals, live.offloaded), None)
    ):
        raise damage
    state = refold.state
    return Verified(state.totals.entries, len(state.accounts), found, len(found) + unlisted)


def _pages(
    realm: Realm, scratch: Scratch, records: int, progress: Progress
) -> Iterator[Difference]:
    for rows in scratch.rows("pages", _PAGES_A_STEP):
        live_pages = stored.pages(realm, [number for number, _ in rows])
        for (number, rebuilt), live in zip(rows, live_pages, strict=True):
            if live != rebuilt:
                yield from _records(number, live, decode_page(number, rebuilt))
        progress("Comparing history", min((rows[-1][0] + 1) * PAGE_RECORDS, records), records)


def _records(page: int, packed: bytes | None, rebuilt: list[Record]) -> Iterator[Difference]:
    """Compares a page's decoded records, as another version may have encoded them differently."""
    first = page * PAGE_RECORDS + 1
    try:
        live = decode_page(page, packed)
    except StateDamaged:
        subject = f"records {first} to {first + len(rebuilt) - 1}"
        yield Difference("", "", "history", "unreadable" if packed else None, "present", subject)
        return
    # The live page may have grown since.
    for slot, record in enumerate(rebuilt):
        if slot >= len(live) or _comparable(live[slot]) != _comparable(record):
            subject = f"record {first + slot}, of the entry {record.log_id}"
            found = "different" if slot < len(live) else None
            yield Difference("", "", "history", found, record.kind, subject)


def _comparable(record: Record) -> object:
    """The part of a record that every format stores.

    Each field that format 3 adds either follows from this part, or affects it.
    """
    moved = sorted(astuple(each) for each in record.adjustments if each.delta)
    plain = replace(record, adjustments=(), received=None, stakes=None, rules=None, kept_old=None)
    plain.actor = None
    if record.kind in ("hidden", "shown", "named"):
        plain.note = None
    if record.replaces and record.verdict:
        plain.verdict = replace(record.verdict, moves={})
    plain.verdict = plain.verdict and replace(plain.verdict, game=None, tournament=None)
    return plain, moved


def _game_ids(realm: Realm, scratch: Scratch, records: int) -> Iterator[Difference]:
    for rows in scratch.rows("games", stored.READS_A_STEP):
        numbers = stored.latest_records(realm, [game_id for game_id, _ in rows])
        for (game_id, rebuilt), live in zip(rows, numbers, strict=True):
            # It may have been corrected since.
            if live != rebuilt and not records < (live or 0) <= realm.head().totals.records:
                yield Difference("", "", "game id", live, rebuilt, game_id)


def _event_ids(realm: Realm, scratch: Scratch) -> Iterator[Difference]:
    for rows in scratch.rows("event_ids", stored.READS_A_STEP):
        event_ids = [event_id for (event_id,) in rows]
        for event_id, counted in zip(event_ids, stored.have_counted(realm, event_ids), strict=True):
            if not counted:
                yield Difference("", "", "event id", None, "present", event_id)


def _totals(refold: Refold, scratch: Scratch, sizes: list[int]) -> Iterator[Difference]:
    """Compares counts, which reveals what the live state has but the log does not explain."""
    live, rebuilt = refold.reached.totals, refold.state.totals
    boundary, games = refold.reached.offloaded.records, scratch.rows("games", stored.READS_A_STEP)
    pairs = {
        "accounts": (sizes[0], len(refold.state.accounts)),
        "game ids": (sizes[1], sum(number > boundary for rows in games for _, number in rows)),
        "event ids": (sizes[2], rebuilt.event_ids),
        "records": (live.records, rebuilt.records),
    }
    for name in live.counts | rebuilt.counts:
        pairs[f"{name} entries"] = live.counts.get(name, 0), rebuilt.counts.get(name, 0)
    for name, (found, expected) in pairs.items():
        if found != expected:
            yield Difference("", "", "total", found, expected, name)
    for pool in live.learned | rebuilt.learned:
        if (known := live.learned.get(pool)) != (right := rebuilt.learned.get(pool)):
            yield Difference("", "", "total", str(known), str(right), f"what {pool} has learned")
