"""Keeps track of which server is a realm's primary, through failovers and slot moves."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import redis
from redis.exceptions import MaxConnectionsError

from rating_worker.errors import RatingError, Unavailable
from rating_worker.store.connection.address import Address, Node
from rating_worker.store.connection.failures import SLOT_IS_MOVING, explain

_RELOCATE_SECONDS = 1.0
_LOOKUP_TIMEOUT = 0.5
_SLOT_MOVE_PATIENCE_SECONDS = 3.0


@dataclass(frozen=True, eq=False)
class Route:
    """One unbroken period of using a primary. Connections made for an earlier route are dropped.

    That matters without Sentinel or Cluster too. The host name may now lead to a new primary, while
    old connections stay with the demoted one, which refuses their writes.
    """

    # None for the URL's own address.
    node: Node | None


class Primary:
    def __init__(self, address: Address, slot: int) -> None:
        self._address = address
        self._slot = slot
        self._route: Route | None = None
        self._located_at = 0.0
        self._to_ask = list(address.nodes)
        self._lookup_pools: dict[Node, redis.ConnectionPool] = {}
        self._certified: dict[Node, Node] = {}
        self._settling = threading.Lock()

    def close(self) -> None:
        for pool in list(self._lookup_pools.values()):
            pool.disconnect()

    @property
    def route(self) -> Route | None:
        """The route last used. None after a failure, until there is a new one."""
        return self._route

    @property
    def known(self) -> Route | None:
        """The current route, or None if `locate` must first ask the Sentinels or the Cluster."""
        if not self._address.topology:
            return self._settle_on(None)
        return self._route if time.monotonic() - self._located_at <= _RELOCATE_SECONDS else None

    def locate(self) -> Route:
        if route := self.known:
            return route
        if former := self._route:
            # Keep checking: until it learns of its demotion, a primary takes doomed writes.
            self._located_at = time.monotonic()
            with suppress(Unavailable):
                return self._settle_on(self._find())
            return former
        return self._settle_on(self._find())

    def failed(self, error: redis.RedisError) -> RatingError:
        """Translates the error, and drops the route if the server may no longer be the primary."""
        failure = explain(error, self._address)
        if isinstance(failure, Unavailable) and not isinstance(error, MaxConnectionsError):
            self._route = None
        return failure

    def redirections(self, replies: list[Any]) -> Iterator[float]:
        """While the replies say that the slot is moving: seconds to wait before sending again.

        That is safe, since reads and commits are idempotent, and a repeated event counts once.
        """
        deadline = time.monotonic() + _SLOT_MOVE_PATIENCE_SECONDS
        while (
            self._address.topology
            and any(isinstance(reply, SLOT_IS_MOVING) for reply in replies)
            and time.monotonic() < deadline
        ):
            self._located_at = 0.0
            yield 0.05

    def _settle_on(self, node: Node | None) -> Route:
        with self._settling:
            route = self._route
            if route is None or route.node != node:
                route = self._route = Route(node)
            self._located_at = time.monotonic()
            return route

    def _find(self) -> Node:
        address = self._address
        problem: Exception | None = None
        for node in self._to_ask:
            try:
                if primary := self._ask(node):
                    return self._with_certified_name(primary)
            except redis.AuthenticationError:
                raise
            except redis.RedisError as error:
                problem = error
            # From now on, try this node last, since it has failed.
            self._to_ask = sorted(self._to_ask, key=node.__eq__)
        wanted = f"the service {address.service!r}" if address.service else f"slot {self._slot}"
        raise Unavailable(
            f"No {address.topology} node at {address} names a primary for {wanted}"
            f"{f' ({problem})' if problem else ''}. Check that they are up, and check --redis."
        )

    def _ask(self, node: Node) -> Node | None:
        if service := self._address.service:
            found = self._look_up(node, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", service)
        else:
            ranges = self._look_up(node, "CLUSTER", "SLOTS")
            found = next((span[2] for span in ranges if span[0] <= self._slot <= span[1]), None)
            # Remember the other nodes, so that there is one to ask if the URL's seeds go down.
            peers = {Node(n[0].decode(), n[1]) for span in ranges for n in span[2:] if n[0]}
            self._to_ask = [*self._to_ask, *peers.difference(self._to_ask)]
        return Node((found[0] or b"").decode() or node.host, int(found[1])) if found else None

    def _look_up(self, node: Node, *command: str) -> Any:
        """Sends the command to the node on a kept connection, which saves a handshake."""
        if node not in self._lookup_pools:
            address = self._address
            login = {**address.sentinel_login, "db": 0} if address.service else {}
            named = node if node in address.nodes else self._with_certified_name(node)
            self._lookup_pools[node] = self._impatient_pool(named, **login)
        pool = self._lookup_pools[node]
        connection: Any = pool.get_connection()
        try:
            connection.send_command(*command)
            return connection.read_response()
        finally:
            pool.release(connection)

    def _with_certified_name(self, node: Node) -> Node:
        """Finds the name on the node's certificate: its announced IP address, or a URL host."""
        if not self._address.uses_tls or node in self._certified:
            return self._certified.get(node, node)
        for name in dict.fromkeys([node.host, *(seed.host for seed in self._address.nodes)]):
            named = node._replace(certified_as=name)
            pool = self._impatient_pool(named)
            try:
                pool.get_connection()
            except redis.ConnectionError as error:
                if "mismatch" not in str(error):
                    raise
            else:
                self._certified[node] = named
                return named
            finally:
                pool.disconnect()
        # No name matched. Connecting will fail, and say which name the certificate lacks.
        return node

    def _impatient_pool(self, node: Node, **login: Any) -> redis.ConnectionPool:
        return self._address.pool(
            node, socket_timeout=_LOOKUP_TIMEOUT, socket_connect_timeout=_LOOKUP_TIMEOUT, **login
        )
