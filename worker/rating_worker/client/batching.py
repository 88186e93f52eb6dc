"""Lets any number of tasks share one connection."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from rating_worker.errors import Unavailable
from rating_worker.store.state.log import BATCH

Item = TypeVar("Item")
Reply = TypeVar("Reply")


class Batcher(Generic[Item, Reply]):
    """Sends the items that are submitted during one round trip together in the next.

    A separate task does the sending, so cancelling a caller cannot break the shared connection.
    """

    def __init__(self, send: Callable[[list[Item]], Awaitable[Sequence[Reply]]]) -> None:
        self._send = send
        self._queued: dict[asyncio.Future[Reply], Item] = {}
        self._sender: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._queued[reply] = item
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        try:
            return await reply
        finally:
            self._queued.pop(reply, None)

    async def finish(self) -> None:
        if self._sender:
            await asyncio.wait([self._sender])

    async def _send_all(self) -> None:
        while batch := list(self._queued)[:BATCH]:
            try:
                replies = await self._send([self._queued.pop(waiting) for waiting in batch])
            except Exception as error:
                if isinstance(error, Unavailable):
                    # Else each further batch would sit through a timeout of its own.
                    batch += self._queued
                    self._queued.clear()
                for waiting in batch:
                    if not waiting.done():
                        waiting.set_exception(error)
            else:
                for waiting, reply in zip(batch, replies, strict=True):
                    if not waiting.done():
                        waiting.set_result(reply)
