"""Sends commands to the primary that holds a realm, and turns Redis's failures into ours."""

import random
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any, TypeVar

import hiredis
import redis
from redis.crc import key_slot

from rating_worker.errors import RedisFailure, SettingError, Unavailable, WrongPassword
from rating_worker.store.connection.address import Address, parse_address
from rating_worker.store.connection.primary import Primary, Route

Argument = bytes | str | int | float
Command = Sequence[Argument]
Result = TypeVar("Result")
# A conversation with Redis that does no I/O itself, so that `Server` and `AsyncServer` can both run
# it. It yields the commands of one round trip, and is sent their replies or thrown the failure.
Steps = Generator[Sequence[Command], list[Any], Result]

# Typed as Any, since hiredis's stub allows only tuples of one length.
_pack: Any = hiredis.pack_command


def pack(command: Command) -> bytes:
    # hiredis packs it, since redis-py's checks on each argument cost more than Redis's own work.
    packed: bytes = _pack(tuple(command))
    return packed


def as_dict(pairs: Sequence[Any]) -> dict[str, Any]:
    """Turns a flat reply of alternating names and values into a dict."""
    return {name.decode(): value for name, value in zip(pairs[::2], pairs[1::2], strict=True)}


def scan(
    ask: Callable[..., Any], *command: Argument, match: str = "*", count: int = 1000
) -> Iterator[list[bytes]]:
    """Yields the pages of a SCAN, HSCAN, SSCAN or ZSCAN. An item may come twice."""
    cursor = b"0"
    while reply := ask(*command, cursor, "MATCH", match, "COUNT", count):
        cursor, page = reply
        yield page
        if cursor == b"0":
            return


def backoff() -> Iterator[float]:
    """Seconds to wait before each retry, with jitter so that processes do not retry together."""
    longest = 0.05
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, 2.0)


class Server:
    """Replies are raw RESP2: bytes, integers and lists. Safe to share between threads."""

    def __init__(self, url: str, any_key: str, slot: int | None = None) -> None:
        self.address = parse_address(url)
        self.slot = key_slot(any_key.encode()) if slot is None else slot
        self._url, self._any_key = url, any_key
        self.primary = Primary(self.address, self.slot)
        self._pool = self.address.pool()
        self._route: Route | None = None
        self._changing_pool = threading.Lock()
        self._version_checked = False
        self._features_checked = False

    def close(self) -> None:
        self._pool.disconnect()
        self.primary.close()

    def require_features(self) -> None:
        """Refuses a server that would fail a commit midway, whatever version it claims to be."""
        if self._features_checked:
            return
        # The id is invalid on purpose. A server that complains of the id has accepted the options.
        probe = "XGROUP", "CREATE", f"{self._any_key}:probe", "probe", "?", "MKSTREAM"
        try:
            self.call(*probe, "ENTRIESREAD", 0)
        except (Unavailable, WrongPassword):
            raise
        except RedisFailure as failure:
            if re.search("syntax|unknown|number of arguments|key to exist", str(failure), re.I):
                raise SettingError(
                    f"Redis at {self.address} lacks ENTRIESREAD in XGROUP. "
                    "Use Redis 7.0 or later, or Valkey."
                ) from None
        self._features_checked = True

    def call(self, *command: Argument) -> Any:
        return self.pipeline([command])[0]

    def ask(self, *command: Argument) -> Any:
        """Like `call`, but None if Redis refuses, as for a denied command or a wrong key type."""
        try:
            return self.call(*command)
        except (Unavailable, WrongPassword):
            raise
        except RedisFailure:
            return None

    def keys_like(self, pattern: str) -> Iterator[bytes]:
        """Yields the matching keys, from every primary on a Cluster. A key may come twice."""
        if self.address.topology != "cluster":
            yield from chain.from_iterable(scan(self.call, "SCAN", match=pattern))
            return
        for slot in {span[2][2]: span[0] for span in self.call("CLUSTER", "SLOTS")}.values():
            with closing(Server(self._url, "", slot)) as primary:
                yield from chain.from_iterable(scan(primary.call, "SCAN", match=pattern))

    def transaction(self, commands: Sequence[Command], first: Sequence[Command] = ()) -> list[Any]:
        """Runs `first`, then `commands` in a MULTI, whose replies it returns, errors included."""
        replies: list[Any] = self.pipeline([*first, ("MULTI",), *commands, ("EXEC",)])[-1]
        return replies

    def checked(self, replies: list[Any]) -> list[Any]:
        for reply in replies:
            if isinstance(reply, redis.RedisError):
                raise self.primary.failed(reply)
        return replies

    def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        """Sends the commands in one round trip, and raises if any of them failed."""
        with self.underway(*map(pack, commands)) as replies:
            pass
        return replies

    def run(self, steps: Steps[Result]) -> Result:
        try:
            commands = next(steps)
            while True:
                try:
                    replies = self.pipeline(commands)
                except RedisFailure as failure:
                    commands = steps.throw(failure)
                else:
                    commands = steps.send(replies)
        except StopIteration as done:
            result: Result = done.value
            return result

    @contextmanager
    def underway(self, *commands: bytes) -> Iterator[list[Any]]:
        """Redis runs the packed commands while the block runs. The replies then fill the list."""
        replies: list[Any] = []
        packed = [b"".join(commands)]
        try:
            with _exchange(self._located_pool(), packed, len(commands), replies):
                yield replies
            for delay in self.primary.redirections(replies):
                time.sleep(delay)
                with _exchange(self._located_pool(), packed, len(commands), replies):
                    pass
        except redis.RedisError as error:
            raise self.primary.failed(error) from None
        self.checked(replies)

    def _located_pool(self) -> redis.ConnectionPool:
        route = self.primary.locate()
        with self._changing_pool:
            if route is not self._route:
                self._pool.disconnect(inuse_connections=False)
                self._pool, self._route = self.address.pool(route.node), route
            pool = self._pool
        if not self._version_checked:
            _refuse_old_version(pool, self.address)
            self._version_checked = True
        return pool


@contextmanager
def _exchange(
    pool: redis.ConnectionPool, packed: list[bytes], count: int, replies: list[Any]
) -> Iterator[None]:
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


def _refuse_old_version(pool: redis.ConnectionPool, address: Address) -> None:
    # HELLO, since no ACL can deny it.
    replies: list[Any] = []
    with _exchange(pool, [pack(("HELLO", 2))], 1, replies):
        pass
    about = as_dict(replies[0]) if isinstance(replies[0], list) else {}
    if (version := about.get("version", b"").decode()).startswith("6."):
        raise SettingError(
            f"Redis at {address} is version {version}. Use Redis 7.0 or later, or Valkey."
        )
