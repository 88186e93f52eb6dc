"""Reads and appends to the log, and works out what has gone missing from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from rating_worker.errors import RatingError
from rating_worker.ledger.entries import START, Entry, Fields, id_order
from rating_worker.store.server import Command, Server, pack

# Large enough to make round trips cheap, small enough for a commit to hold Redis only briefly.
BATCH = 500
LAST_POSSIBLE_ID = f"{2**64 - 1}-{2**64 - 1}"

_PROBE = (files("rating_worker.store") / "probe.lua").read_bytes()


@dataclass(frozen=True, slots=True)
class LogView:
    """The log at one instant, as seen from a position."""

    added: int
    length: int
    # Empty if the log is.
    first_id: str
    last_id: str
    # Where the worker's consumer group stands. Empty if there is none.
    mirrored: str
    has_position: bool
    unread: list[Entry]

    def was_made_again(self, position: str, consumed: int) -> bool:
        if self.added < consumed or id_order(self.last_id) < id_order(position):
            return True
        # A new log has lost nothing, so if it lacks both our group and our entry it is not ours.
        ours = self.mirrored or self.has_position or self.added > self.length
        return consumed > 0 and not ours

    def lag(self, consumed: int) -> int:
        return min(max(self.added - consumed, 1), self.length) if self.unread else 0

    def lag_seconds(self, now: float) -> float:
        return max(now - id_order(self.unread[0][0])[0] / 1000, 0) if self.unread else 0

    def lost(self, position: str, consumed: int) -> int:
        """Entries after the position that were removed unread, as far as can be told yet."""
        if not self.unread or self.unread[-1][0] == self.last_id:
            return max(self.added - consumed - len(self.unread), 0)
        if id_order(self.first_id) > id_order(position):
            return max(self.added - self.length - consumed, 0)
        # A deletion further ahead shows once reading reaches the end.
        return 0


class Log:
    def __init__(self, server: Server, key: str, group: str) -> None:
        self.key = key
        self._server = server
        self._group = group

    def view(self, position: str) -> LogView:
        """With only the next entry's id. Not in MULTI, where a full Redis refuses even reads."""
        return _as_view(self._server.call(*self._probe(position)), position)

    def read(self, position: str, count: int, wait_seconds: float = 0) -> LogView:
        """With the next entries, for the first of which it may wait."""
        wait: list[Command] = []
        if wait_seconds:
            block = int(wait_seconds * 1000)
            wait = [("XREAD", "BLOCK", block, "COUNT", 1, "STREAMS", self.key, position)]
        commands = [self._probe(position), self._range(position, "+", count)]
        probe, unread = self._server.checked(self._server.transaction(commands, wait))
        return replace(_as_view(probe, position), unread=_as_entries(unread))

    def _probe(self, position: str) -> Command:
        return ("EVAL", _PROBE, 1, self.key, self._group, position)

    def _range(self, after: str, through: str, count: int) -> Command:
        if after == LAST_POSSIBLE_ID:  # Redis refuses a range that starts past it
            return ("XRANGE", self.key, START, START)
        return ("XRANGE", self.key, f"({after}", through, "COUNT", count)

    def entry(self, log_id: str) -> Fields | None:
        found = self._server.call("XRANGE", self.key, log_id, log_id)
        return found[0][1] if found else None

    def batches(self, after: str, through: str, anchored: bool = False) -> Iterator[list[Entry]]:
        """Refuses to skip what is trimmed meanwhile. `anchored` says that `after` was there."""
        entries: list[Entry] = []
        while id_order(after) < id_order(through):
            # If the anchor is there after the read, no trim can have come before the read.
            reads = [self._range(after, through, 2 * BATCH), ("XRANGE", self.key, after, after)]
            # The caller works on one batch while Redis fetches the next.
            with self._server.underway(*map(pack, reads)) as replies:
                if entries:
                    yield entries
            reply, anchor = replies
            if anchored and not anchor:
                raise RatingError(
                    f"The log was trimmed past {after} while it was being read. "
                    "Run this again, with --archive DIR if `archive --trim` did that."
                )
            if not reply:
                return
            entries = _as_entries(reply)
            after, anchored = entries[-1][0], True
        if entries:
            yield entries

    def append(self, entries: Sequence[Fields], replicas: int = 0, timeout: float = 0) -> list[str]:
        commands: list[Command] = [("XADD", self.key, "*", *fields) for fields in entries]
        if replicas:
            # WAIT speaks only for the writes of its own connection.
            commands.append(("WAIT", replicas, max(int(timeout * 1000), 1)))
        replies = self._server.pipeline(commands)
        if replicas and (reached := replies.pop()) < replicas:
            raise RatingError(
                f"Only {reached} of {replicas} replicas confirmed the event within {timeout:g} s, "
                "so a failover could lose it. Send it again: a repeat counts once."
            )
        return [log_id.decode() for log_id in replies]


def _as_view(probe: list[Any], position: str) -> LogView:
    added, length, first_id, last_id, mirrored, ahead = probe
    ids = first_id.decode(), last_id.decode(), mirrored.decode()
    unread: list[Entry] = [(id_.decode(), []) for id_ in ahead if id_.decode() != position]
    return LogView(added, length, *ids, len(unread) < len(ahead), unread[:1])


def _as_entries(reply: list[Any]) -> list[Entry]:
    return [(log_id.decode(), fields) for log_id, fields in reply]
