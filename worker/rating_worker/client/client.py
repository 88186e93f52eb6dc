"""The typed client for game servers, notification services and anything that shows ratings."""

import inspect
import os
import threading
from collections.abc import Callable, Iterable
from typing import Self

from rating_schemas import GameCorrected, GameEnded, GameJudged, InboundEvent, Standing
from rating_worker.client.arguments import AnyId, Side, lineup, listed, text
from rating_worker.client.askers import Asker
from rating_worker.client.questions import asking
from rating_worker.client.subscription import (
    ALL_TYPES,
    Subscription,
    Wanted,
    consumer_name,
    not_awaited,
    refuse_idle_handler,
)
from rating_worker.queries import games, history, matchmaking, players, tournaments
from rating_worker.queries.preview import preview
from rating_worker.queries.reader import look
from rating_worker.queries.reports import (
    Board,
    Game,
    History,
    Player,
    PoolSize,
    Preview,
    Tournament,
)
from rating_worker.store.connection.address import DEFAULT_URL
from rating_worker.store.database.url import VARIABLE
from rating_worker.store.state.keys import DEFAULT_REALM
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.appending import append
from rating_worker.wire.entries import to_fields


class Client:
    """One realm. Safe to share between threads. Every failure is a `RatingError`."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        realm: str = DEFAULT_REALM,
        *,
        in_stream: str | None = None,
        out_stream: str | None = None,
        database: str | None = None,
    ) -> None:
        """`database` defaults to RATING_DATABASE_URL, and else to the one that the realm names."""
        database = os.environ.get(VARIABLE) if database is None else database
        self._realm = Realm(url, realm, in_stream, out_stream, database)
        self._asker = Asker(self._realm)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._asker.close()
        self._realm.close()

    def emit(self, event: InboundEvent, *, replicas: int = 0) -> str:
        """Appends the event and returns its log id, once that many replicas have it too.

        After any error, send the event again: a repeat counts once.
        """
        return self._realm.server.run(append(self._realm, [to_fields(event)], replicas))[0]

    def rate(self, event: GameEnded | GameCorrected, timeout: float = 5) -> GameJudged:
        """Appends the game, and returns what the worker made of it.

        After a restart or a failover of Redis it sends the game again by itself. When the time is
        up it raises `NoAnswer` if the game is in the log, and `Unavailable` if that is unsure.
        """
        return self._asker.ask(asking(event), event.game_id, timeout)

    def subscribe(
        self,
        group: str,
        handler: Callable[[Wanted], object],
        *,
        consumer: str | None = None,
        from_now: bool = False,
        reclaim_seconds: float = 30,
        stop: threading.Event | None = None,
        types: Iterable[type[Wanted]] = ALL_TYPES,  # type: ignore[assignment]
    ) -> None:
        """Calls the handler for each change of these types, at least once, until `stop` is set.

        A change is acknowledged when the handler returns. If the handler raises, so does this, and
        the change comes again: at once to a consumer of the same name, or after `reclaim_seconds`
        to any other. A new group begins with the oldest change kept, unless `from_now`.
        """
        refuse_idle_handler(handler, can_await=False)
        consumer, stop = consumer or consumer_name(), stop or threading.Event()
        subscription = Subscription(self._realm, group, consumer, from_now, reclaim_seconds, types)
        while not stop.wait(subscription.delay):
            if (change := self._realm.server.run(subscription.take())) and not stop.is_set():
                if inspect.iscoroutine(unfinished := handler(change)):
                    unfinished.close()
                    raise not_awaited()
                self._realm.server.run(subscription.acknowledge())

    def standings(self, pool: str, player_ids: Iterable[AnyId]) -> dict[AnyId, Standing | None]:
        """None for a player who has no standing in the pool."""
        given = listed(player_ids)
        ids = [text(id_) for id_ in given]
        found = look(self._realm, lambda reader: players.standings(reader, text(pool), ids))
        return {id_: found[text(id_)] for id_ in given}

    def player(self, player_id: str | int) -> Player:
        return look(self._realm, lambda reader: players.player(reader, text(player_id)))

    def history(
        self,
        player_id: str | int,
        *,
        limit: int = 20,
        cursor: str | None = None,
        opponent: str | int | None = None,
        all_classes: bool = False,
    ) -> History:
        """With `opponent`, only their games, and on the first page the score between the two.

        `all_classes` adds the aborted, abandoned, computer and offline games.
        """
        id_, other = text(player_id), None if opponent is None else text(opponent)
        return look(
            self._realm,
            lambda reader: history.history(reader, id_, limit, cursor, other, all_classes),
        )

    def leaderboard(
        self, pool: str, *, limit: int = 20, offset: int = 0, around: str | int | None = None
    ) -> Board:
        """With `around`, the rows that have this player in their middle."""
        pool, id_ = text(pool), None if around is None else text(around)
        return look(
            self._realm, lambda reader: players.leaderboard(reader, pool, limit, offset, id_)
        )

    def game(self, game_id: str | int) -> Game:
        return look(self._realm, lambda reader: games.game(reader, text(game_id)))

    def tournament(self, name: str | int) -> Tournament:
        """The table of the rated games that have this label, best score first."""
        return look(self._realm, lambda reader: tournaments.tournament(reader, text(name)))

    def preview(self, first: Side, second: Side, *more: Side, pool: str | None = None) -> Preview:
        """The expected scores, and what each result would move now.

        Each side is an id or a list of ids. An unknown id counts as a newcomer.
        """
        sides, pool = lineup(first, second, *more), pool and text(pool)
        return look(self._realm, lambda reader: preview(reader, sides, pool))

    def friends(self, pool: str, player_ids: Iterable[str | int]) -> Board:
        """A board of those given players who are listed in the pool, ranked among themselves."""
        ids = [text(id_) for id_ in listed(player_ids)]
        return look(self._realm, lambda reader: matchmaking.friends(reader, text(pool), ids))

    def nearby(
        self, pool: str, rating: int, *, within: int = matchmaking.DEFAULT_WITHIN, limit: int = 20
    ) -> Board:
        """The listed players who are closest to the rating, and at most `within` points from it."""
        pool = text(pool)
        return look(
            self._realm, lambda reader: matchmaking.nearby(reader, pool, rating, within, limit)
        )

    def pools(self) -> list[PoolSize]:
        return look(self._realm, matchmaking.pools)
