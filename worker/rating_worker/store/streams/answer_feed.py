"""Follows the stream `answers`, from just before the first entry that asks for one was sent."""

from collections.abc import Sequence

from rating_worker.store.connection.primary import Route
from rating_worker.store.connection.server import Steps
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.appending import append
from rating_worker.wire.entries import Fields
from rating_worker.wire.ids import START, id_order

_WAIT_MILLISECONDS = 100


class AnswerFeed:
    """Any number of callers may `ask`, but only one may `read`. An answer may be read twice."""

    def __init__(self, realm: Realm) -> None:
        self._realm = realm
        self._key = realm.keys.answers
        # The newest answer at the time when each route was first used.
        self._starts: dict[Route | None, str] = {}
        self._cursor: str | None = None
        self._route: Route | None = None

    def ask(self, entries: Sequence[Fields]) -> Steps[list[tuple[str, Route | None]]]:
        """Appends the entries. Returns each id with its route, to detect a later failover."""
        route = yield from self._find_start()
        return [(log_id, route) for log_id in (yield from append(self._realm, entries))]

    def read(self) -> Steps[list[bytes]]:
        """The next answers as JSON, after a short wait if there are none."""
        route = yield from self._find_start()
        if route is not self._route or self._cursor is None:
            # Another server's ids may be lower than those already read.
            start = self._starts[route]
            self._cursor, self._route = min(self._cursor or start, start, key=id_order), route
        read = "XREAD", "BLOCK", _WAIT_MILLISECONDS, "COUNT", BATCH, "STREAMS", self._key
        (reply,) = yield [(*read, self._cursor)]
        if not reply:
            return []
        entries = reply[0][1]
        self._cursor = entries[-1][0].decode()
        return [fields[-1] for _, fields in entries]

    def _find_start(self) -> Steps[Route | None]:
        primary = self._realm.server.primary
        if (route := primary.route) is None or route not in self._starts:
            (newest,) = yield [("XREVRANGE", self._key, "+", "-", "COUNT", 1)]
            # The first caller sets the start, before any entry is appended on this route.
            route = primary.route
            self._starts.setdefault(route, newest[0][0].decode() if newest else START)
        return route
