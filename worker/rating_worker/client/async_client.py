"""`Client` for asyncio."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from rating_schemas import GameCorrected, GameEnded, GameJudged, InboundEvent
from rating_worker.client.client import Client
from rating_worker.client.link import Links
from rating_worker.client.questions import asking
from rating_worker.client.subscription import (
    ALL_TYPES,
    Subscription,
    Wanted,
    consumer_name,
    refuse_idle_handler,
)
from rating_worker.store.connection.address import DEFAULT_URL
from rating_worker.store.state.keys import DEFAULT_REALM
from rating_worker.wire.entries import to_fields

_LOOK_UP_THREADS = 8

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")


def _in_thread(
    look_up: Callable[Concatenate[Client, Arguments], Found],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Found]]:
    @functools.wraps(look_up)
    async def method(
        self: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> Found:
        call = functools.partial(look_up, self._client, *arguments, **options)
        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    return method


class AsyncClient:
    """Every method of `Client`, to be awaited. Any number of tasks may share one."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        realm: str = DEFAULT_REALM,
        *,
        in_stream: str | None = None,
        out_stream: str | None = None,
        database: str | None = None,
    ) -> None:
        self._client = Client(
            url, realm, in_stream=in_stream, out_stream=out_stream, database=database
        )
        self._realm = self._client._realm
        self._links = Links(self._realm)
        # Not the loop's default executor, which a stalled Redis would block for the whole program.
        self._threads = ThreadPoolExecutor(_LOOK_UP_THREADS, "rating-look-up")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._links.close()
        self._client.close()

    async def emit(self, event: InboundEvent, *, replicas: int = 0) -> str:
        """As `Client.emit`. If it is cancelled, the event may be in the log or not."""
        return await self._links.current.append(to_fields(event), replicas)

    async def rate(self, event: GameEnded | GameCorrected, timeout: float = 5) -> GameJudged:
        """As `Client.rate`. If it is cancelled, the game may be in the log or not."""
        return await self._links.current.asker.ask(asking(event), event.game_id, timeout)

    async def subscribe(
        self,
        group: str,
        handler: Callable[[Wanted], object],
        *,
        consumer: str | None = None,
        from_now: bool = False,
        reclaim_seconds: float = 30,
        stop: asyncio.Event | None = None,
        types: Iterable[type[Wanted]] = ALL_TYPES,  # type: ignore[assignment]
    ) -> None:
        """As `Client.subscribe`, but it awaits the handler.

        It also ends when it is cancelled. A change that was being handled then comes again.
        """
        refuse_idle_handler(handler, can_await=True)
        consumer, stop = consumer or consumer_name(of_task=True), stop or asyncio.Event()
        subscription = Subscription(self._realm, group, consumer, from_now, reclaim_seconds, types)
        server = self._links.current.server
        while not stop.is_set():
            if (change := await server.run(subscription.take())) and not stop.is_set():
                if inspect.isawaitable(handling := handler(change)):
                    await handling
                await server.run(subscription.acknowledge())
            if subscription.delay:
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), subscription.delay)

    standings = _in_thread(Client.standings)
    player = _in_thread(Client.player)
    history = _in_thread(Client.history)
    leaderboard = _in_thread(Client.leaderboard)
    game = _in_thread(Client.game)
    tournament = _in_thread(Client.tournament)
    preview = _in_thread(Client.preview)
    friends = _in_thread(Client.friends)
    nearby = _in_thread(Client.nearby)
    pools = _in_thread(Client.pools)
