"""The typed client for game servers, notification services and anything that shows ratings."""

import os
import socket
import threading
from collections.abc import Callable, Iterable
from typing import Self

from rating_schemas import InboundEvent, RatingChanged, RatingsRebuilt, Standing
from rating_worker.client.subscription import Subscription
from rating_worker.errors import SettingError
from rating_worker.ledger.entries import to_fields
from rating_worker.queries import games, history, players
from rating_worker.queries.reader import look
from rating_worker.queries.reports import Board, Game, History, Player, Preview
from rating_worker.store.address import DEFAULT_URL
from rating_worker.store.keys import DEFAULT_REALM
from rating_worker.store.realm import Realm

# Under the socket's own timeout, which a blocking command does not extend.
_REPLICA_WAIT_SECONDS = 2.0


class Client:
    """One realm. Safe to share between threads. Every failure is a `RatingError`."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        realm: str = DEFAULT_REALM,
        *,
        in_stream: str | None = None,
        out_stream: str | None = None,
    ) -> None:
        self._realm = Realm(url, realm, in_stream, out_stream)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._realm.server.close()

    def emit(self, event: InboundEvent, *, replicas: int = 0) -> str:
        """Appends the event and returns its log id, once that many replicas have it too.

        After any error, send the event again: a repeat counts once.
        """
        return self._realm.log.append([to_fields(event)], replicas, _REPLICA_WAIT_SECONDS)[0]

    def subscribe(
        self,
        group: str,
        handler: Callable[[RatingChanged | RatingsRebuilt], object],
        *,
        consumer: str | None = None,
        from_now: bool = False,
        reclaim_seconds: float = 30,
        stop: threading.Event | None = None,
    ) -> None:
        """Calls the handler for each change, at least once, until `stop` is set.

        A change is acknowledged when the handler returns. If the handler raises, so does this, and
        the change comes again: at once to a consumer of the same name, or after `reclaim_seconds`
        to any other. A new group begins with the oldest change kept, unless `from_now`.
        """
        consumer = consumer or f"{socket.gethostname()}-{os.getpid()}-{threading.get_native_id()}"
        subscription = Subscription(self._realm, group, consumer, from_now, reclaim_seconds)
        subscription.run(handler, stop or threading.Event())

    def standings(self, pool: str, player_ids: Iterable[str]) -> dict[str, Standing | None]:
        """None for a player who has no standing in the pool."""
        if isinstance(player_ids, str):
            raise SettingError(f"Give a list of ids, such as [{player_ids!r}].")
        ids = list(player_ids)
        return look(self._realm, lambda reader: players.standings(reader, pool, ids))

    def player(self, player_id: str) -> Player:
        return look(self._realm, lambda reader: players.player(reader, player_id))

    def history(self, player_id: str, *, limit: int = 20, cursor: str | None = None) -> History:
        return look(self._realm, lambda reader: history.history(reader, player_id, limit, cursor))

    def leaderboard(
        self, pool: str, *, limit: int = 20, offset: int = 0, around: str | None = None
    ) -> Board:
        """With `around`, the rows that have this player in their middle."""
        return look(
            self._realm, lambda reader: players.leaderboard(reader, pool, limit, offset, around)
        )

    def game(self, game_id: str) -> Game:
        return look(self._realm, lambda reader: games.game(reader, game_id))

    def preview(self, first: str, second: str, *, pool: str | None = None) -> Preview:
        """What a win, a draw and a loss would move now. An unknown id counts as a newcomer."""
        return look(self._realm, lambda reader: players.preview(reader, first, second, pool))
