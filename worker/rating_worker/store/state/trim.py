"""Trims streams in small steps, so that no one command holds Redis for long."""

from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Server

DEFAULT_KEEP_CHANGES_DAYS = 7.0

_STEP = 10_000


def now_milliseconds(server: Server) -> int:
    """By the clock that makes stream ids."""
    seconds, microseconds = server.call("TIME")
    return int(seconds) * 1000 + int(microseconds) // 1000


def id_days_ago(server: Server, days: float) -> str:
    return f"{max(now_milliseconds(server) - int(days * 86_400_000), 0)}-0"


def trim_step(
    server: Server, stream: str, before: str, ignored_group: str = "", token: str = "", **keys: str
) -> int:
    """Returns how many entries it removed, or -1 if the key `claim` no longer holds `token`."""
    keys["stream"] = stream
    command = script(
        "ids trim", keys, before=before, ignored_group=ignored_group, most=_STEP, token=token
    )
    removed: int = server.call(*command)[0]
    return removed


def record_keep_days(server: Server, realm_key: str, days: float) -> None:
    """So that `status` can tell which groups hold the trimming of `changes` back."""
    server.call("HSET", realm_key, "keep_changes_days", days)


def cap_step(server: Server, stream: str, length: int) -> int:
    """Trims one step towards `length` entries, even those that a consumer group has not read."""
    removed: int = server.call("XTRIM", stream, "MAXLEN", "~", length, "LIMIT", _STEP)
    return removed or server.call("XTRIM", stream, "MAXLEN", length)


def groups_holding(server: Server, stream: str, before: str, ignored_group: str = "") -> list[str]:
    look = script(
        "ids trim", {"stream": stream}, before=before, ignored_group=ignored_group, most=0
    )
    _, names = server.call(*look)
    return [name.decode(errors="replace") for name in names]
