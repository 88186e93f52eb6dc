"""One URL for every topology, and the connections that it describes.

All keys of a realm share a slot, so on Sentinel and Cluster alike one plain connection to one
primary serves everything. No error here repeats any part of a URL that could be a password.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from rating_worker.errors import SettingError

DEFAULT_URL = "redis://127.0.0.1:6379"
_FORMS = (
    "Write redis://USER:PASSWORD@HOST:PORT/DB, rediss://... for TLS, unix:///PATH, "
    "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE or redis+cluster://HOST:PORT,HOST:PORT, "
    "and percent-encode any @ : / ? or # in the password."
)


class Node(NamedTuple):
    host: str
    port: int
    # The name that the node's TLS certificate must carry, if that is not `host`.
    certified_as: str = ""


@dataclass(frozen=True, repr=False)
class Address:
    topology: str
    # The seeds of a Cluster, or the Sentinels.
    nodes: list[Node]
    service: str
    options: dict[str, Any]
    sentinel_login: dict[str, str | None]
    without_login: str

    def __str__(self) -> str:
        nodes = ",".join(f"{node.host}:{node.port}" for node in self.nodes)
        return str(self.options.get("path", nodes))

    @property
    def identity(self) -> str:
        """Identifies this Redis, regardless of the login, the options and the nodes' order."""
        nodes = ",".join(sorted(f"{node.host}:{node.port}" for node in self.nodes))
        place = self.options.get("path", nodes.replace("localhost", "127.0.0.1"))
        return "/".join(str(it) for it in (place, self.service, self.options.get("db")) if it)

    @property
    def uses_tls(self) -> bool:
        return self.options.get("connection_class") is redis.SSLConnection

    def pool(self, node: Node | None = None, **overrides: Any) -> redis.ConnectionPool:
        """A pool with redis-py's retries turned off, so that no command is silently sent twice."""
        options = self._options_for(node, _SYNC_CONNECTIONS)
        return redis.ConnectionPool(**{**options, "retry": Retry(NoBackoff(), 0), **overrides})

    def async_pool(self, node: Node | None) -> redis.asyncio.ConnectionPool:
        options = self._options_for(node, _ASYNC_CONNECTIONS)
        return redis.asyncio.ConnectionPool(**{**options, "retry": AsyncRetry(NoBackoff(), 0)})

    def _options_for(self, node: Node | None, connections: dict[type, type]) -> dict[str, Any]:
        options = dict(self.options)
        options["connection_class"] = connections[options.get("connection_class", redis.Connection)]
        if node:
            options.update(host=node.host, port=node.port)
            if node.certified_as:
                options["certified_as"] = node.certified_as
        return options


class _TlsConnection(redis.SSLConnection):
    def __init__(self, certified_as: str = "", **options: Any) -> None:
        super().__init__(**options)
        self._certified_as = certified_as

    def _wrap_socket_with_ssl(self, sock: Any) -> Any:
        # redis-py checks the certificate against `host`, and has no option for another name.
        dialled, self.host = self.host, self._certified_as or self.host
        try:
            return super()._wrap_socket_with_ssl(sock)  # type: ignore[no-untyped-call]
        finally:
            self.host = dialled


class _AsyncTlsConnection(redis.asyncio.SSLConnection):
    def __init__(self, certified_as: str = "", **options: Any) -> None:
        super().__init__(**options)
        self._certified_as = certified_as

    def _connection_arguments(self) -> dict[str, Any]:
        name = self._certified_as or self.host
        return {**super()._connection_arguments(), "server_hostname": name}


# The class that redis-py picks for a URL's scheme -> the class to use in its place.
_SYNC_CONNECTIONS: dict[type, type] = {
    redis.Connection: redis.Connection,
    redis.SSLConnection: _TlsConnection,
    redis.UnixDomainSocketConnection: redis.UnixDomainSocketConnection,
}
_ASYNC_CONNECTIONS: dict[type, type] = {
    redis.Connection: redis.asyncio.Connection,
    redis.SSLConnection: _AsyncTlsConnection,
    redis.UnixDomainSocketConnection: redis.asyncio.UnixDomainSocketConnection,
}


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
    # An @ in the path or query means that a / or ? in the password cut the login short.
    if scheme != "unix" and ("@" in parts.path + parts.query or ("," in hosts and not topology)):
        raise ValueError
    # Keep a + literal. `parse_qsl` would read it as a space, as in a web form.
    query = dict(parse_qsl(parts.query.replace("+", "%2B")))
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
    nodes = [Node(place.hostname or "127.0.0.1", place.port or default_port) for place in places]
    plain_url = f"{scheme}://{login}{at}{places[0].netloc}{path}?{urlencode(query)}"
    options = {
        "socket_timeout": 5.0,
        "socket_connect_timeout": 2.0,
        # Each thread needs a connection, and by default redis-py would refuse the 101st.
        "max_connections": 2**31,
        **parse_url(plain_url),  # type: ignore[no-untyped-call]
        # The code expects raw RESP2 replies, so the URL may not override these.
        "protocol": 2,
        "decode_responses": False,
    }
    database = f"?db={query['db']}" if "db" in query else ""
    without_login = f"{parts.scheme}://{hosts}{parts.path}{database}"
    return Address(topology, nodes, unquote(service), options, sentinel_login, without_login)
