"""Sends commands to the primary that holds a realm, and turns Redis's failures into ours."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import hiredis
import redis
from redis import exceptions
from redis.crc import key_slot

from rating_worker.errors import RedisFailure, SettingError, Unavailable, WrongPassword
from rating_worker.store.address import Node, parse_address

Command = Sequence[bytes | str | int | float]

_RELOCATE_SECONDS = 1.0
_SLOT_MOVE_PATIENCE_SECONDS = 3.0
_REDIRECTS = (exceptions.AskError, exceptions.TryAgainError)
_PASSING = (exceptions.ReadOnlyError, exceptions.ClusterError, *_REDIRECTS)
_PASSING_CODES = ("UNBLOCKED", "BUSY ", "NOREPLICAS", "MASTERDOWN")
# Its stub allows only tuples of one length.
_pack: Any = hiredis.pack_command


def pack(command: Command) -> bytes:
    # Not by redis-py, whose checks on each argument cost more than Redis's own work.
    packed: bytes = _pack(tuple(command))
    return packed


def as_dict(pairs: Sequence[Any]) -> dict[str, Any]:
    """A reply of names and values in turn."""
    return {name.decode(): value for name, value in zip(pairs[::2], pairs[1::2], strict=True)}


def backoff() -> Iterator[float]:
    """Seconds to wait before each further try."""
    yield from (0.05, 0.1, 0.2, 0.4, 0.8)
    while True:
        yield 1.5


class Server:
    """Replies are raw RESP2: bytes, integers and lists. Safe to share between threads."""

    def __init__(self, url: str, any_key: str) -> None:
        self.address = parse_address(url)
        self.slot = key_slot(any_key.encode())
        self._pool = self.address.pool()
        self._primary: Node | None = None
        self._located_at: float | None = None

    def close(self) -> None:
        self._pool.disconnect()

    def call(self, *command: bytes | str | int | float) -> Any:
        return self.pipeline([command])[0]

    def ask(self, *command: bytes | str | int | float) -> Any:
        """None where the server disables or denies the command, or the key does not suit it."""
        try:
            return self.call(*command)
        except (Unavailable, WrongPassword):
            raise
        except RedisFailure:
            return None

    def transaction(self, commands: Sequence[Command], first: Sequence[Command] = ()) -> list[Any]:
        """The replies to commands that ran in one step, after `first`. Errors come as values."""
        replies: list[Any] = self.pipeline([*first, ("MULTI",), *commands, ("EXEC",)])[-1]
        return replies

    def checked(self, replies: list[Any]) -> list[Any]:
        for reply in replies:
            if isinstance(reply, redis.RedisError):
                raise self._explain(reply)
        return replies

    def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip."""
        with self.underway(*map(pack, commands)) as replies:
            pass
        return replies

    @contextmanager
    def underway(self, *commands: bytes) -> Iterator[list[Any]]:
        """Redis works on packed commands while the block runs. The list then gets the replies."""
        replies: list[Any] = []
        packed = [b"".join(commands)]
        try:
            with self._exchange(packed, len(commands), replies):
                yield replies
            deadline = time.monotonic() + _SLOT_MOVE_PATIENCE_SECONDS
            while self._redirected(replies) and time.monotonic() < deadline:
                # Safe to send again: reads and commits are idempotent, and a repeat counts once.
                self._located_at = None
                with self._exchange(packed, len(commands), replies):
                    time.sleep(0.05)
        except redis.RedisError as error:
            raise self._explain(error) from None
        self.checked(replies)

    def _redirected(self, replies: list[Any]) -> bool:
        return bool(self.address.topology) and any(isinstance(r, _REDIRECTS) for r in replies)

    @contextmanager
    def _exchange(self, packed: list[bytes], count: int, replies: list[Any]) -> Iterator[None]:
        pool = self._locate()
        connection: Any = pool.get_connection()
        try:
            connection.send_packed_command(packed)
            yield
            replies.clear()
            for _ in range(count):
                try:
                    replies.append(connection.read_response())
                except redis.ResponseError as error:
                    replies.append(error)
        except BaseException:
            connection.disconnect()
            raise
        finally:
            pool.release(connection)

    def _locate(self) -> redis.ConnectionPool:
        if not self.address.topology:
            return self._pool
        if self._located_at is None:
            self._move_to(self.address.find_primary(self.slot))
        elif time.monotonic() - self._located_at > _RELOCATE_SECONDS:
            # A demoted primary takes writes, all doomed, until somebody tells it. Do not wait.
            primary = self._primary
            with suppress(Unavailable):
                primary = self.address.find_primary(self.slot)
            self._move_to(primary)
        return self._pool

    def _move_to(self, primary: Node | None) -> None:
        if primary != self._primary:
            self._pool.disconnect(inuse_connections=False)
            self._primary, self._pool = primary, self.address.pool(primary)
        self._located_at = time.monotonic()

    def _explain(self, error: redis.RedisError) -> Exception:
        at = f"Redis at {self.address}"
        # An "unknown command" error goes on to quote its arguments, which AUTH's must not be.
        said = str(error).partition(", with args")[0].partition(" script: ")[0].rstrip(". ")
        if isinstance(error, redis.AuthenticationError):
            return WrongPassword(
                f"{at} refused the login: the user or password is wrong or missing. "
                "Give them in --redis or RATING_REDIS_URL, as redis://USER:PASSWORD@HOST:PORT."
            )
        if isinstance(error, exceptions.MovedError) and not self.address.topology:
            return SettingError(f"{at} is a Cluster node. Begin the URL with redis+cluster://.")
        if not isinstance(error, redis.ResponseError):
            self._located_at = None
            return Unavailable(f"Cannot reach {at} ({said}). Start it, or check --redis.")
        if isinstance(error, _PASSING) or said.startswith(_PASSING_CODES):
            self._located_at = None
            return Unavailable(
                f"{at} cannot serve this realm now ({said}). "
                "Try again shortly, and check that --redis names the primary."
            )
        if isinstance(error, exceptions.OutOfMemoryError):
            return RedisFailure(
                f"{at} is out of memory. "
                "Raise maxmemory, or use `rating-worker archive DIR --trim`."
            )
        if isinstance(error, exceptions.NoPermissionError):
            return RedisFailure(f"{at} denied a command ({said}). Allow it in this user's ACL.")
        if said.startswith("WRONGTYPE"):
            return RedisFailure(
                f"{at} has a key of the wrong type in this realm ({said}). Move that key away; "
                "if it replaced ratings, run `rating-worker replay`."
            )
        return RedisFailure(f"{at} refused a command: {said}.")
