"""One URL for every topology, and how to find the primary behind it.

All keys of a realm share a slot, so on Sentinel and Cluster alike one plain connection to one
primary serves everything. No error here repeats any part of a URL that could be a password.
"""

from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from rating_worker.errors import SettingError, Unavailable

DEFAULT_URL = "redis://127.0.0.1:6379"
_LOOKUP_TIMEOUT = 0.5
_FORMS = (
    "Write redis://USER:PASSWORD@HOST:PORT/DB, rediss://... for TLS, unix:///PATH, "
    "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE or redis+cluster://HOST:PORT,HOST:PORT, "
    "and percent-encode any @ : / ? or # in the password."
)

Node = tuple[str, int]


@dataclass(frozen=True, repr=False)
class Address:
    topology: str
    # The seeds of a Cluster, or the Sentinels.
    nodes: list[Node]
    service: str
    options: dict[str, Any]
    sentinel_login: dict[str, str | None]

    def __str__(self) -> str:
        nodes = ",".join(f"{host}:{port}" for host, port in self.nodes)
        return str(self.options.get("path", nodes))

    def pool(self, node: Node | None = None, **overrides: Any) -> redis.ConnectionPool:
        place = {"host": node[0], "port": node[1]} if node else {}
        return redis.ConnectionPool(**{**self.options, **place, **overrides})

    def find_primary(self, slot: int) -> Node:
        problem: Exception | None = None
        for node in list(self.nodes):
            try:
                if primary := self._ask(node, slot):
                    return primary
            except redis.AuthenticationError:
                raise
            except redis.RedisError as error:
                problem = error
            # Ask a node that failed last from now on.
            self.nodes.sort(key=node.__eq__)
        wanted = f"the service {self.service!r}" if self.service else f"slot {slot}"
        raise Unavailable(
            f"No {self.topology} node at {self} names a primary for {wanted}"
            f"{f' ({problem})' if problem else ''}. Check that they are up, and check --redis."
        )

    def _ask(self, node: Node, slot: int) -> Node | None:
        login = {**self.sentinel_login, "db": 0} if self.service else {}
        pool = self.pool(
            node, socket_timeout=_LOOKUP_TIMEOUT, socket_connect_timeout=_LOOKUP_TIMEOUT, **login
        )
        try:
            connection: Any = pool.get_connection()
            if self.service:
                connection.send_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service)
                found = connection.read_response()
            else:
                connection.send_command("CLUSTER", "SLOTS")
                ranges = connection.read_response()
                found = next((span[2] for span in ranges if span[0] <= slot <= span[1]), None)
                # With one seed in the URL, these are who to ask once that seed is down.
                peers = {(n[0].decode(), n[1]) for span in ranges for n in span[2:] if n[0]}
                self.nodes.extend(peers.difference(self.nodes))
        finally:
            pool.disconnect()
        return ((found[0] or b"").decode() or node[0], int(found[1])) if found else None


def parse_address(url: str) -> Address:
    try:
        address = _parse(url.strip())
        address.pool().make_connection()
    except (ValueError, TypeError, redis.RedisError):
        raise SettingError(
            f"The Redis URL is malformed or has an unknown option. {_FORMS}"
        ) from None
    return address


def _parse(url: str) -> Address:
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    login, at, hosts = parts.netloc.rpartition("@")
    if topology not in ("", "sentinel", "cluster") or parts.fragment:
        raise ValueError
    # An @ further on means that a / or ? in the password cut the URL short.
    if scheme != "unix" and ("@" in parts.path + parts.query or ("," in hosts and not topology)):
        raise ValueError
    query = dict(parse_qsl(parts.query))
    sentinel_login = {
        name: query.pop(f"sentinel_{name}", None) for name in ("username", "password")
    }
    path, service = parts.path, ""
    if topology == "sentinel":
        service, _, database = path.lstrip("/").partition("/")
        path = f"/{database}"
    if (topology == "sentinel" and not service) or (
        scheme != "unix" and not f"0{path.strip('/')}".isdecimal()
    ):
        raise ValueError
    places = [urlsplit(f"//{host}") for host in hosts.split(",")]
    default_port = 26379 if service else 6379
    nodes = [(place.hostname or "127.0.0.1", place.port or default_port) for place in places]
    plain_url = f"{scheme}://{login}{at}{places[0].netloc}{path}?{urlencode(query)}"
    options = {
        "socket_timeout": 5.0,
        "socket_connect_timeout": 2.0,
        **parse_url(plain_url),  # type: ignore[no-untyped-call]
        # Replies are read in one shape, and a command is never sent twice behind our back.
        "protocol": 2,
        "decode_responses": False,
        "retry": Retry(NoBackoff(), 0),
    }
    return Address(topology, nodes, unquote(service), options, sentinel_login)
