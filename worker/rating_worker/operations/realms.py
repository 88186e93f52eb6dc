"""Deleting a realm."""

import socket

from rating_worker.errors import NotFound, RatingError, WrongDatabase
from rating_worker.store.connection.server import scan
from rating_worker.store.database import tables
from rating_worker.store.database.choice import DatabaseChoice
from rating_worker.store.database.saved_log import drop_logs
from rating_worker.store.database.url import of_file, parse_url
from rating_worker.store.history.full_log import saved_log_of
from rating_worker.store.history.ownership import require_own_tables
from rating_worker.store.state.claim import Claim
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.watch import any_worker_lives


def delete(realm: Realm) -> None:
    """Safe to run again if it is killed."""
    server, head = realm.server, realm.head()
    if any_worker_lives(realm):
        raise RatingError(
            "A worker of this realm is alive, and would begin it anew. Stop the workers first."
        )
    had_keys = any(scan(server.call, "SCAN", match=f"{realm.keys.prefix}*"))
    database, saved = realm.database, saved_log_of(realm)
    if (note := head.database) and not (saved and saved.head.id == note.id):
        place = parse_url(note.url)
        if (
            place.without_password != database.location.without_password
            or note.host != socket.gethostname()
        ):
            raise WrongDatabase(
                f"This realm has the {place}, on or from {note.host}, and would come back from "
                "it. Nothing was deleted. Run this there, or give that URL in --database."
            )
    generations = tables.generations(database)
    if not saved and head.totals.first_log_id:
        require_own_tables(realm, head, database, head.totals.first_log_id)
    generations = {id_: it for id_, it in generations.items() if saved or it.realm == realm.name}
    if not (had_keys or saved or generations):
        raise NotFound(f"There is no realm {realm.name!r}. `rating-worker realm list` shows them.")
    if saved:
        realm.take_streams(saved.head.in_stream, saved.head.out_stream)
    with Claim(realm, "realm delete"):
        for generation in generations:
            tables.drop(database, generation)
        if saved:
            drop_logs(database)
            database.forget_dropped()
        _remove_files(realm.databases)
        _empty_redis(realm)


def _remove_files(choice: DatabaseChoice) -> None:
    """Even if the realm now has another database, since a worker would heal from this file."""
    # On a read-only disk, even removing a file that is not there fails.
    if choice.default_file.exists():
        choice.open(of_file(choice.default_file)).remove_file()
    if choice.signpost.exists():
        choice.signpost.unlink()


def _empty_redis(realm: Realm) -> None:
    server, keys = realm.server, realm.keys
    # A stream with a custom name may be shared with other realms or other consumers.
    server.ask("XGROUP", "DESTROY", realm.log.key, keys.group)
    if not realm.log.other_groups():
        server.call("UNLINK", realm.log.key)
    last = {keys.realm.encode(), keys.claim.encode()}
    for page in scan(server.call, "SCAN", match=f"{keys.prefix}*"):
        if some := set(page) - last:
            server.call("UNLINK", *some)
    server.call("UNLINK", keys.realm)
