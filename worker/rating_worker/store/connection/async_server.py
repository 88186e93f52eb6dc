"""`Server` for asyncio: the same primary, the same failures, and the same `Steps`."""

import asyncio
from collections.abc import Sequence
from typing import Any

import redis
import redis.asyncio

from rating_worker.errors import RedisFailure, SettingError
from rating_worker.store.connection.primary import Route
from rating_worker.store.connection.server import Command, Result, Server, Steps, pack


class AsyncServer:
    """For one event loop. Each call under way holds a connection."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._primary = server.primary
        self._pool = server.address.async_pool(None)
        self._route: Route | None = None
        try:
            self._pool.make_connection()  # type: ignore[no-untyped-call]
        except TypeError:
            raise SettingError(
                "The Redis URL has an option that redis-py lacks under asyncio. Leave it out."
            ) from None

    async def close(self) -> None:
        await self._pool.disconnect()

    async def run(self, steps: Steps[Result]) -> Result:
        try:
            commands = next(steps)
            while True:
                try:
                    replies = await self._pipeline(commands)
                except RedisFailure as failure:
                    commands = steps.throw(failure)
                else:
                    commands = steps.send(replies)
        except StopIteration as done:
            result: Result = done.value
            return result

    async def _pipeline(self, commands: Sequence[Command]) -> list[Any]:
        packed = b"".join(map(pack, commands))
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            replies = await self._exchange(packed, len(commands))
            for delay in self._primary.redirections(replies):
                await asyncio.sleep(delay)
                replies[:] = await self._exchange(packed, len(commands))
        except redis.RedisError as error:
            raise self._primary.failed(error) from None
        finally:
            # redis-py sends through `wait_for`, which in Python 3.11 can swallow a cancellation.
            if task.cancelling() > cancellations:
                raise asyncio.CancelledError
        return self._server.checked(replies)

    async def _exchange(self, packed: bytes, count: int) -> list[Any]:
        route = self._primary.known or await asyncio.to_thread(self._primary.locate)
        if route is not self._route:
            former = self._pool
            self._pool, self._route = self._server.address.async_pool(route.node), route
            await former.disconnect(inuse_connections=False)
        pool, replies = self._pool, []
        connection: Any = await pool.get_connection()  # type: ignore[no-untyped-call]
        try:
            await connection.send_packed_command(packed)
            for _ in range(count):
                try:
                    replies.append(await connection.read_response())
                except redis.ResponseError as error:
                    replies.append(error)
        finally:
            # Unread replies would reach the next caller, and a replaced pool is never closed again.
            if len(replies) < count or pool is not self._pool:
                await connection.disconnect(nowait=True)
            await pool.release(connection)
        return replies
