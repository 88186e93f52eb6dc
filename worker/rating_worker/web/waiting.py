"""Requests that wait for the worker. They hold no thread, and share their connections."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import HTTPException, Query, Request

from rating_worker.client.link import Link, Links
from rating_worker.errors import RatingError
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.arrivals import Arrivals
from rating_worker.wire.ids import id_order

LONGEST_WAIT_SECONDS = 30
# Each waiting request holds a socket, and a process may often open only 1,024 files.
MOST_WAITING = 500
TOO_MANY = "Too many requests are waiting already. Try again shortly, or leave wait out."
_LOOK_EVERY_SECONDS = 0.02

Wait = Annotated[
    float | None,
    Query(ge=0, le=LONGEST_WAIT_SECONDS, description="The most seconds to wait for the worker."),
]


@dataclass(eq=False)
class _Watch:
    game_id: str
    through: str | None
    over: asyncio.Event = field(default_factory=asyncio.Event)


class WaitingRoom:
    def __init__(self, realm: Realm) -> None:
        self._keys = realm.keys
        self._links = Links(realm)
        self._taken = 0
        self._watches: set[_Watch] = set()
        self._watcher: asyncio.Task[None] | None = None

    @property
    def link(self) -> Link:
        return self._links.current

    @contextmanager
    def place(self, for_visitor: bool = False) -> Iterator[None]:
        """Holds a waiting slot. Visitors get only half, so they cannot crowd out game servers."""
        if self._taken >= (MOST_WAITING // 2 if for_visitor else MOST_WAITING):
            raise HTTPException(429, TOO_MANY, {"Retry-After": "1"})
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1

    async def until_judged(
        self, game_id: str, seconds: float, through: str | None, for_visitor: bool
    ) -> None:
        """Waits until the game is applied or rejected, or the time is up.

        With `through`, a rejection does not end the wait, but the worker reaching that entry does.
        """
        watch = _Watch(game_id, through)
        with self.place(for_visitor), suppress(TimeoutError):
            self._watches.add(watch)
            if self._watcher is None or self._watcher.done():
                self._watcher = asyncio.create_task(self._watch())
            try:
                async with asyncio.timeout(seconds):
                    await watch.over.wait()
            finally:
                self._watches.discard(watch)

    async def _watch(self) -> None:
        arrivals = Arrivals(self._keys)
        while watches := list(self._watches):
            # If Redis stays down, each request says so when its time is up.
            with suppress(RatingError):
                looking = arrivals.look([watch.game_id for watch in watches])
                position, applied, rejected = await self.link.server.run(looking)
                for watch in watches:
                    if watch.game_id in applied or (
                        id_order(position) >= id_order(watch.through)
                        if watch.through
                        else watch.game_id in rejected
                    ):
                        watch.over.set()
            await asyncio.sleep(_LOOK_EVERY_SECONDS)


def waiting_room(request: Request) -> WaitingRoom:
    room: WaitingRoom = request.app.state.waiting_room
    return room
