"""Heals a realm before a command rebuilds it. An archive can supply what the database lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from rating_worker.errors import DatabaseFailure, RatingError
from rating_worker.ledger.state import Totals
from rating_worker.operations.healing.heal import heal_with
from rating_worker.operations.healing.state import why_behind
from rating_worker.progress import Progress
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.handing_over import complete, open_archive, surplus, take_surplus
from rating_worker.store.history.segments import Archive
from rating_worker.store.history.staging import Staging
from rating_worker.store.state import watch
from rating_worker.store.state.realm import Head, Realm
from rating_worker.wire.ids import START, is_before
from rating_worker.words import counted

log = structlog.get_logger()

# A function that runs the worker's loop. It is passed in, as this package may not import `worker`.
FinishHealing = Callable[[Realm, SavedLog], None]


@dataclass(frozen=True)
class Recovered:
    """Entries that only an archive still had."""

    entries: int
    through: str


def recover(
    realm: Realm,
    directory: Path | None,
    force: bool,
    progress: Progress,
    finish_healing: FinishHealing,
) -> Recovered | None:
    """Heals the realm. Creates a database only if one was named, or the archive has to fill it."""
    archive = open_archive(realm, directory) if directory else None
    history, live = FullLog(realm), realm.head()
    is_needed = (
        archive and history.count(START, archive.manifest.last_id) < archive.manifest.entries
    )
    if not (history.saved or is_needed or (realm.databases.given and live.origin)):
        return None
    with Staging(realm, "replay") as staging:
        saved, recovered = take_in(realm, archive, force)
        if force and saved.head.missing and why_behind(realm.head(), saved):
            what = f"{counted(saved.head.missing, 'entry')} that no store had were given up."
            # Without the lost entries, the rest give other ratings, so none may be announced again.
            saved.set(missing=0, revised_through=saved.head.last_id)
            watch.record_healing(realm, what)
            log.warning("healed", detail=what)
        heal_with(realm, saved, staging, progress, damage_too=False)
    if recovered:
        watch.forget_losses(realm, recovered.through)
    finish_healing(realm, saved)
    return recovered


def take_in(
    realm: Realm, archive: Archive | None, force: bool
) -> tuple[SavedLog, Recovered | None]:
    """Attaches the realm's database, and copies into it what only the archive has."""
    if archive and not realm.head().origin and not FullLog(realm).saved:
        streams = archive.manifest.in_stream, archive.manifest.out_stream
        if realm.name == archive.manifest.realm and not any(realm.given_streams.values()):
            realm.take_streams(*streams)
    saved = attach(realm, archived=archive.manifest if archive else None, force=force)
    if not archive:
        return saved, None
    history, live = FullLog(realm, saved), realm.head()
    announced = live.position if live.origin else realm.announced_through()
    if entries := surplus(history, archive, live):
        take_surplus(saved, archive, entries, force)
    else:
        complete(realm, history, archive, live, force)
        if history.archive:
            raise DatabaseFailure(
                f"Cannot write to the {saved.database}. Check this user's rights."
            )
    watch.record(realm, unarchived=saved.head.missing)
    if not live.origin and is_before(saved.head.last_id, announced):
        _take_announced(realm, saved, announced)
    return saved, Recovered(entries, archive.manifest.last_id) if entries else None


def _take_announced(realm: Realm, saved: SavedLog, announced: str) -> None:
    """Saves the announced entries that the stream has beyond the archive, if the state is lost."""
    for entries in realm.log.batches(saved.head.last_id, announced):
        saved.append([entries], consumed=saved.head.consumed + len(entries))


def as_announced(realm: Realm, empty: Head) -> Head:
    """Returns a stand-in for a lost head, positioned at the last entry that was announced."""
    position = realm.announced_through()
    if position == START:
        raise RatingError(
            f"Nothing in {realm.log.key} has been applied, so there is nothing to replay. If the "
            "realm's streams have other names, give --in-stream and --out-stream. Else use "
            "`rating-worker run`, or `rating-worker restore DIR` to bring back an archived realm."
        )
    view = realm.log.view(position)
    consumed = view.added - realm.log.count(position, view.last_id)
    totals = Totals(counts={"announced": consumed})
    return replace(empty, position=position, consumed=consumed, totals=totals)
