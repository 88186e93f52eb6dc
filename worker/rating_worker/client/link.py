"""A realm's connections on one event loop. `AsyncClient` and the web server both use them."""

import asyncio
from collections.abc import Sequence
from functools import partial

from rating_worker.client.askers import AsyncAsker
from rating_worker.client.batching import Batcher
from rating_worker.store.connection.async_server import AsyncServer
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.appending import append, append_all_or_none
from rating_worker.wire.entries import Fields


class Link:
    def __init__(self, realm: Realm) -> None:
        self.server = AsyncServer(realm.server)
        self.asker = AsyncAsker(realm, self.server)
        self._realm = realm
        # One batcher per replica count, so no event waits for replicas that it did not ask for.
        self._appenders: dict[int, Batcher[Fields, str]] = {}

    async def close(self) -> None:
        for appender in list(self._appenders.values()):
            await appender.finish()
        await self.asker.close()
        await self.server.close()

    async def append(self, entry: Fields, replicas: int = 0) -> str:
        if replicas not in self._appenders:
            self._appenders[replicas] = Batcher(partial(self._append_batch, replicas))
        return await self._appenders[replicas].submit(entry)

    async def append_all_or_none(self, entries: Sequence[Fields]) -> list[str]:
        if len(entries) == 1:
            return [await self.append(entries[0])]
        return await self.server.run(append_all_or_none(self._realm, entries))

    async def _append_batch(self, replicas: int, entries: list[Fields]) -> list[str]:
        return await self.server.run(append(self._realm, entries, replicas))


class Links:
    """One `Link` per event loop: connections die with their loop, and a program may run several."""

    def __init__(self, realm: Realm) -> None:
        self._realm = realm
        self._by_loop: dict[asyncio.AbstractEventLoop, Link] = {}

    @property
    def current(self) -> Link:
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            for other in list(self._by_loop):
                if other.is_closed():
                    self._by_loop.pop(other, None)
            self._by_loop[loop] = Link(self._realm)
        return self._by_loop[loop]

    async def close(self) -> None:
        if link := self._by_loop.pop(asyncio.get_running_loop(), None):
            await link.close()
