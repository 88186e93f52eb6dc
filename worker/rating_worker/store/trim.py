"""Trims streams in small steps, so that no one command holds Redis for long."""

from importlib.resources import files
from typing import NamedTuple

from rating_worker.store.server import Server

DEFAULT_KEEP_CHANGES_DAYS = 7.0

_SCRIPT = (files("rating_worker.store") / "trim.lua").read_bytes()
_STEP = 10_000


class Fence(NamedTuple):
    """For the log: the claim that a trim depends on, and the realm's record that notes it."""

    claim_key: str
    token: str
    realm_key: str


def now_milliseconds(server: Server) -> int:
    """By the clock that makes stream ids."""
    seconds, microseconds = server.call("TIME")
    return int(seconds) * 1000 + int(microseconds) // 1000


def id_days_ago(server: Server, days: float) -> str:
    return f"{max(now_milliseconds(server) - int(days * 86_400_000), 0)}-0"


def trim_step(
    server: Server, stream: str, before: str, ignored_group: str = "", fence: Fence | None = None
) -> int:
    """The number of entries removed, or -1 if the fence's claim is lost."""
    keys = (stream, fence.claim_key, fence.realm_key) if fence else (stream,)
    arguments = before, ignored_group, _STEP, fence.token if fence else ""
    removed: int = server.call("EVAL", _SCRIPT, len(keys), *keys, *arguments)[0]
    return removed


def record_keep_days(server: Server, realm_key: str, days: float) -> None:
    """So that `status` can tell which groups hold the trimming of `changes` back."""
    server.call("HSET", realm_key, "keep_changes_days", days)


def cap_step(server: Server, stream: str, length: int) -> int:
    """Whatever any consumer group has yet to read."""
    removed: int = server.call("XTRIM", stream, "MAXLEN", "~", length, "LIMIT", _STEP)
    return removed or server.call("XTRIM", stream, "MAXLEN", length)


def groups_holding(server: Server, stream: str, before: str, ignored_group: str = "") -> list[str]:
    _, names = server.call("EVAL", _SCRIPT, 1, stream, before, ignored_group, 0)
    return [name.decode(errors="replace") for name in names]
