"""Gives a realm its database: finds or makes it, fills it, and has the realm remember it."""

import os
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from rating_worker.errors import (
    DatabaseFailure,
    Overtaken,
    RatingError,
    SettingError,
    WrongDatabase,
)
from rating_worker.ledger.state import Origin
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store import formats
from rating_worker.store.database.choice import DatabaseNote
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.sql import Database
from rating_worker.store.database.url import GIVE_IT, of_file, parse_url
from rating_worker.store.files import replacing
from rating_worker.store.history.ownership import (
    is_from_before_erasure,
    require_abandoned,
    require_own,
    require_own_tables,
)
from rating_worker.store.history.segments import Manifest
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.watch import any_worker_lives
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START, is_before, latest

log = structlog.get_logger()

_PAUSE_MILLISECONDS = 500


class DatabaseElsewhere(DatabaseFailure):
    """This process cannot use the realm's database, and may not replace it with another yet."""


def _no_heartbeat(_: str) -> None:
    """The default `on_open`. Only a worker has a heartbeat in which to report its database."""


def attach(
    realm: Realm,
    if_new: Ruleset | None = None,
    archived: Manifest | None = None,
    on_open: Callable[[str], None] = _no_heartbeat,
    force: bool = False,
) -> SavedLog:
    """Opens or creates the database, and copies to it what Redis has applied, or counts the gap.

    A worker's `on_open` gets the database's id before the head records it, and "" while the process
    has not reached the realm's database.
    """
    head = realm.head()
    database, is_lost = _choose(realm, head)
    saved = SavedLog.open(database)
    while saved and not force and (later := _successor(realm, head, saved)):
        saved, database, is_lost = later, later.database, True
    if saved:
        require_own(realm, head, saved)
        if not (head.totals.entries or head.database or archived):
            require_abandoned(realm, saved)
    else:
        first_id = (archived and archived.first_id) or head.totals.first_log_id
        require_own_tables(realm, head, database, first_id)
    former, note = None, realm.databases.remembered
    if note and not (saved and saved.head.id == note.id):
        on_open("")
        former = _former(realm, note)
        is_meant = bool(realm.databases.given or archived or is_lost or former)
        is_in_use = not _workers_can_follow(note, former, database) and any_worker_lives(
            realm, lambda beat: beat.database == note.id
        )
        if is_in_use or not (is_meant or _redis_has_the_rest(realm, head, saved)):
            raise _elsewhere(realm, note)
    elif (
        not (note or head.totals.entries) and database.location.file != realm.databases.default_file
    ):
        former = _forgotten_default(realm, saved, archived)
    if not saved:
        saved = _create(realm, database, former, if_new, archived)
        if not (former or archived):
            _warn_if_replacing(realm, note, database)
    on_open(saved.head.id)
    if former:
        _copy(former, saved)
        # Pause the workers, or one still on the former database would keep overtaking this move.
        realm.server.call("SET", realm.keys.pause, "move", "PX", _PAUSE_MILLISECONDS)
    # Read the head first, so that a running worker cannot make the database seem behind Redis.
    head = realm.head()
    is_upgrade = head.format < formats.FORMAT_VERSION
    head = realm.in_newest_format(head)
    saved.refresh()
    if head.origin and (head.totals.entries or head.database or not saved.head.entries):
        _follow_redis(realm, head, saved, is_upgrade)
    _remember(realm, head, saved, is_worker=on_open is not _no_heartbeat)
    saved.set(moved_to="")
    if former:
        with suppress(DatabaseFailure, Overtaken):
            former.set(moved_to=saved.database.location.without_password)
    if former and former.database.location.file == realm.databases.default_file:
        # Delete the default file, since no later `erase` would know of this copy.
        former.database.remove_file()
    return saved


def _choose(realm: Realm, head: Head) -> tuple[Database, bool]:
    """The database to use, and whether the realm's own SQLite file has gone missing."""
    choice = realm.databases
    note, location = choice.remembered, choice.location
    if head.offloaded.lineage and not (note or choice.given):
        raise RatingError(f"This realm has offloaded history to a database. {GIVE_IT}.")
    file = location.file
    if choice.given or not note or not file or os.access(file, os.R_OK | os.W_OK):
        return choice.open(location), False
    is_here = file == choice.default_file or (note.is_named and file.parent.is_dir())
    if is_here and note.host == socket.gethostname() and not os.path.lexists(file):
        # A Redis that was rolled back remembers the default file, which a move has deleted.
        return choice.open(choice.without_redis if file == choice.default_file else location), True
    return choice.open(choice.without_redis), False


def _successor(realm: Realm, head: Head, saved: SavedLog) -> SavedLog | None:
    """The database that the realm moved to from this one, if Redis has forgotten the move."""
    redis_knows_better = head.database and head.database.id != saved.head.id
    if not saved.head.moved_to or redis_knows_better:
        return None
    place, later = parse_url(saved.head.moved_to), None
    with suppress(DatabaseFailure, SettingError):
        later = SavedLog.open(realm.databases.open(place))
    if not (later and later.head.realm == realm.name) or realm.databases.given:
        raise WrongDatabase(
            f"This realm has moved on from the {saved.database} to the {place}. Give that with "
            "--database. If it is gone for good, `rating-worker replay --force` goes back to the "
            "old one, without the later games and erasures."
        )
    return later


def _former(realm: Realm, note: DatabaseNote) -> SavedLog | None:
    with suppress(DatabaseFailure, SettingError):
        found = SavedLog.open(realm.databases.open(parse_url(note.url)))
        return found if found and found.head.id == note.id else None
    return None


def _forgotten_default(
    realm: Realm, new: SavedLog | None, archived: Manifest | None
) -> SavedLog | None:
    """The default file, if Redis was emptied just before the realm was given another database.

    `new` has none of the log yet, or the part that a killed move had copied.
    """
    choice = realm.databases
    with suppress(DatabaseFailure):
        found = SavedLog.open(choice.open(of_file(choice.default_file)))
        if not found or choice.signpost.exists():
            return None
        first_ids = {new and new.table.first_id(), archived and archived.first_id} - {None}
        return found if first_ids <= {found.table.first_id()} else None
    return None


def _workers_can_follow(note: DatabaseNote, former: SavedLog | None, new: Database) -> bool:
    """Whether the workers can follow a move: they use the default file, as this same user."""
    file = former.database.location.file if former and not note.is_named else None
    return bool(file and new.location.file and file.stat().st_uid == os.geteuid())


def _redis_has_the_rest(realm: Realm, head: Head, saved: SavedLog | None) -> bool:
    last_id, entries = (saved.head.last_id, saved.head.entries) if saved else (START, 0)
    if not head.origin or entries + realm.log.view(START).length < head.totals.entries:
        return False
    return entries + realm.log.count(last_id, head.position) >= head.totals.entries


def _elsewhere(realm: Realm, note: DatabaseNote) -> DatabaseElsewhere:
    place = parse_url(note.url)
    if realm.databases.given or not place.file:
        return DatabaseElsewhere(
            f"A live worker uses the {place}, and could not reach the {realm.database}. Check "
            "--database. To move the realm there, first restart the workers with that URL."
        )
    return DatabaseElsewhere(
        f"This realm has the {place} on {note.host}, which cannot be reached from here. Several "
        "machines need PostgreSQL: give it to every worker with --database. This one can take "
        "over only when no other is alive, and Redis or --archive DIR has the whole log."
    )


def _create(
    realm: Realm,
    database: Database,
    former: SavedLog | None,
    if_new: Ruleset | None,
    archived: Manifest | None,
) -> SavedLog:
    head = realm.head()
    if (file := database.location.file) == realm.databases.default_file and file:
        _make_folder(file.parent)
    if former:
        origin: Origin | None = former.head.origin
    elif archived:
        origin = head.origin or archived.origin
    else:
        head = realm.start(if_new)
        origin = head.origin
    assert origin
    streams = {it: getattr(former.head, it) for it in realm.streams} if former else realm.streams
    return SavedLog.create(
        database,
        realm=realm.name,
        origin_json=formats.encode_origin(origin).decode(),
        # Count all entries as missing, so that Redis is not healed from it before it is filled.
        missing=head.totals.entries,
        **streams,
    )


def _warn_if_replacing(realm: Realm, note: DatabaseNote | None, new: Database) -> None:
    """No refusal, since an empty Redis with a new database is also how tests start afresh."""
    choice = realm.databases
    if note or choice.signpost.exists():
        old = parse_url(note.url) if note else choice.without_redis
        is_same = old.without_password == new.location.without_password
        what = "was gone or empty" if is_same else f"has nothing from the {old} before it"
        log.warning(
            "database_replaced",
            detail=f"The {new} {what}, so it gets only what Redis has. If Redis has lost games, "
            "stop the workers, and start them on the former database or its backup.",
        )


def _make_folder(folder: Path) -> None:
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SettingError(
            f"The realm's database cannot be made in {folder}. Name one with --database, as "
            "sqlite:///FILE on a disk that lasts or postgresql://HOST/NAME, or set XDG_DATA_HOME "
            "to such a folder."
        )


def _copy(former: SavedLog, saved: SavedLog) -> None:
    old = former.head
    if is_before(old.last_id, saved.head.last_id) or old.revision < saved.head.revision:
        return
    if saved.head.entries and old.origin.last_erasure != saved.head.origin.last_erasure:
        raise _from_before_erasure(saved)
    _append(saved, former.table.batches(saved.head.last_id, old.last_id))
    own = "version", "id", "log_table", "entries", "beat"
    saved.set(**{it: value for it, value in msgspec.structs.asdict(old).items() if it not in own})


def _follow_redis(realm: Realm, head: Head, saved: SavedLog, is_upgrade: bool) -> None:
    assert head.origin
    known, position = saved.head, head.position
    is_new = not known.entries and not (head.database and head.database.id == known.id)
    if head.revision > known.revision or is_new:
        if known.entries and head.origin.last_erasure != known.origin.last_erasure:
            raise _from_before_erasure(saved)
        # An earlier release computed differently, so treat its announcements as a past revision's.
        is_revised = head.revision or is_upgrade or head.totals.sets_are_unnoted
        saved.set(
            origin_json=formats.encode_origin(head.origin).decode(),
            revision=head.revision,
            revised_through=latest(known.revised_through, position if is_revised else START),
        )
    if is_upgrade or is_new or not head.totals.sets_are_unnoted:
        may_differ = head.totals.sets_are_unnoted and head.totals.counts.get("correction")
        saved.set(awaits_replay=int(bool(may_differ)))
    if is_before(known.last_id, position):
        if not realm.log.view(position).was_made_again(position, head.consumed):
            _append(saved, realm.log.batches(known.last_id, position))
        saved.set(last_id=position, consumed=head.consumed, lost=head.lost)
    if head.revision == saved.head.revision and not is_from_before_erasure(head, saved):
        applied = saved.head.entries - saved.table.count(position, saved.head.last_id)
        saved.set(missing=max(head.totals.entries - applied, 0))


def _append(saved: SavedLog, batches: Iterable[list[Entry]]) -> None:
    for entries in batches:
        saved.append([entries])


def _from_before_erasure(saved: SavedLog) -> WrongDatabase:
    return WrongDatabase(
        f"The {saved.database} is from before an `erase`, and would bring that player back. It "
        "was left as it is. Put a newer backup in its place, or give an empty database."
    )


def _remember(realm: Realm, head: Head, saved: SavedLog, is_worker: bool) -> None:
    choice, known, location = realm.databases, saved.head, saved.database.location
    url, bound = location.without_password, head.database
    _leave_signpost(realm, url if location.file != choice.default_file else None)
    is_bound = bound is not None and bound.id == known.id
    note = DatabaseNote(known.id, url, socket.gethostname(), choice.is_named(location))
    if is_bound:
        # Workers may use different URLs for one database. No commit, so that none is overtaken.
        if is_worker and bound != note:
            realm.server.call("HSET", realm.keys.realm, "database", msgspec.json.encode(note))
        return
    commit, key = Commit(realm.keys.realm, head.token), realm.keys.realm
    commit.write("HSET", key, "database", msgspec.json.encode(note))
    if not head.origin or (known.entries and not head.totals.entries):
        # Redis was emptied. Discard any origin set since then by a process unaware of the loss.
        realm.take_streams(known.in_stream, known.out_stream)
        streams = "in_stream", known.in_stream, "out_stream", known.out_stream
        commit.write("HDEL", key, "origin")
        commit.write("HSET", key, "format", formats.FORMAT_VERSION, *streams)
    commit.run(realm.server)
    choice.remembered = note


def _leave_signpost(realm: Realm, url: str | None) -> None:
    signpost = realm.databases.signpost
    # If the signpost cannot be written, no default file can be made there by mistake either.
    with suppress(OSError):
        if url is None:
            signpost.unlink()
        elif not (signpost.exists() and signpost.read_text() == url):
            signpost.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(signpost) as file:
                file.write(url.encode())
