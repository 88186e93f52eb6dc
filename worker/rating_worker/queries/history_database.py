"""What is wrong with the history database, for `status` and for a worker that starts."""

from collections.abc import Iterator

from rating_worker.errors import DatabaseFailure, SettingError
from rating_worker.queries.survey import Problem
from rating_worker.store.state.realm import Realm

# How a worker's heartbeat begins while it waits for the database.
ENTRY_WAITS = "An entry needs offloaded history, so it waits, and so do those after it."
BOARDS_WAIT = "Taking idle players off the boards needs offloaded history, so that waits."


def database_problems(realm: Realm) -> Iterator[Problem]:
    live = realm.head()
    if not (live.offloaded.lineage or (realm.has_database and live.totals.entries)):
        return
    from rating_worker.store.history.ownership import examine

    try:
        examine(realm).refuse_if_ahead(realm)
    except (DatabaseFailure, SettingError) as failure:
        yield Problem("database", str(failure))
