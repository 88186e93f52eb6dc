"""What the realm's database shows that Redis cannot, for `status`."""

import socket
from collections.abc import Iterator

from rating_worker.errors import DatabaseFailure, Overtaken, SettingError, WrongDatabase
from rating_worker.queries.survey import Problem, Survey
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.database.url import GIVE_IT
from rating_worker.store.history.full_log import saved_log_of
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.stored import StoredState
from rating_worker.wire.ids import is_before
from rating_worker.words import counted

_HEALS = "A worker heals that by itself. If none is running, start one with `rating-worker run`."


def loss_in_redis(realm: Realm, live: Head, saved: SavedLog) -> Problem | None:
    """Says if Redis has lost the realm or rolled back. `live` must be read before `saved`."""
    known = saved.head
    if live.origin is None or (known.entries and not live.database and not live.totals.entries):
        entries = f"The {saved.database} has {counted(known.entries, 'entry')} of it."
        cure = (
            "That is not all: run `rating-worker replay --archive DIR`."
            if known.missing
            else _HEALS
        )
        return Problem("emptied", f"Redis has lost this realm. {entries} {cure}")
    lacks_entries = is_before(live.position, known.last_id) and not realm.log.entry(known.last_id)
    is_behind = lacks_entries or live.revision < known.revision
    if is_behind and (now := realm.head()).token == live.token and now.revision <= known.revision:
        return Problem("rolled_back", f"Redis has gone back to an earlier state. {_HEALS}")
    return None


def database_problems(realm: Realm, found: Survey) -> Iterator[Problem]:
    """Yields the problems that the database shows. Also updates `found.watch.unarchived`."""
    live, note = found.live, found.live.database
    # Trust a worker that reaches the database over this process, which may lack file or password.
    is_vouched_for = note and any(it.database == note.id for it in found.watch.workers.values())
    try:
        if saved := saved_log_of(realm):
            found.watch.unarchived = saved.head.missing
            yield from filter(None, [loss_in_redis(realm, live, saved)])
        elif note and not is_vouched_for and note.host == socket.gethostname():
            yield Problem(
                "database",
                f"The {realm.database} is gone or empty. Check --database. A worker fills it "
                "again from what Redis has.",
            )
        elif live.offloaded.lineage and not (note or realm.databases.given):
            yield Problem("database", f"This realm has offloaded history to a database. {GIVE_IT}.")
        if not live.offloaded.is_empty and (saved or realm.databases.given):
            StoredState(realm, live).from_database(lambda tables: None)
    except Overtaken:
        return
    except (DatabaseFailure, SettingError, WrongDatabase) as failure:
        if realm.databases.given or not is_vouched_for:
            yield Problem("database", str(failure))
