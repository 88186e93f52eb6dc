"""Reads and appends to the log, and works out what has gone missing from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rating_worker.errors import Overtaken
from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Argument, Command, Server, as_dict, pack
from rating_worker.wire.entries import Entry, Fields, Shortened
from rating_worker.wire.ids import id_order

# Large enough to make round trips cheap, small enough for a commit to hold Redis only briefly.
BATCH = 500
LAST_POSSIBLE_ID = f"{2**64 - 1}-{2**64 - 1}"

# A larger entry is read as `Shortened`, so that it cannot exhaust a process's memory. This size is
# far above the limit for a valid entry, so no rating depends on what is left out.
_WHOLE_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class LogView:
    """The log at one instant, as seen from a position."""

    added: int
    length: int
    # Empty if the log has no entries.
    first_id: str
    last_id: str
    # Where the worker's consumer group stands. Empty if there is none.
    mirrored: str
    has_position: bool
    unread: list[Entry]

    @property
    def has_more(self) -> bool:
        """Whether the log goes on after `unread`."""
        return bool(self.unread) and self.unread[-1][0] != self.last_id

    def was_made_again(self, position: str, consumed: int) -> bool:
        if self.added < consumed or id_order(self.last_id) < id_order(position):
            return True
        # A recreated log has had no entry removed, and lacks both our group and our last entry.
        ours = self.mirrored or self.has_position or self.added > self.length
        return consumed > 0 and not ours

    def lag(self, consumed: int) -> int:
        return min(max(self.added - consumed, 1), self.length) if self.unread else 0

    def lag_seconds(self, now: float) -> float:
        return max(now - id_order(self.unread[0][0])[0] / 1000, 0) if self.unread else 0

    def lost(self, position: str, consumed: int) -> int:
        """Entries after the position that were removed unread, as far as can be told yet."""
        if not self.has_more:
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

    def view(self, position: str, count: int = 1) -> LogView:
        """The log's state and next entries. It avoids MULTI, where a full Redis refuses reads."""
        return _as_view(self._server.call(*self._viewing(position, count)))

    def read(self, position: str, count: int, wait_seconds: float = 0) -> LogView:
        """Like `view`, but can wait for an entry. Large entries make it return under `count`.

        Waiting fetches the first entry whole, however large, so wait only if the last read was
        empty.
        """
        wait: list[Command] = []
        if wait_seconds:
            block = int(wait_seconds * 1000)
            wait = [("XREAD", "BLOCK", block, "COUNT", 1, "STREAMS", self.key, position)]
        # In MULTI, so that even an idle worker learns that Redis is full.
        replies = self._server.transaction([self._viewing(position, count)], wait)
        return _as_view(self._server.checked(replies)[0])

    @contextmanager
    def reading(self, position: str, count: int) -> Iterator[list[LogView]]:
        """Redis reads while the block runs. Afterwards the yielded list holds the one view."""
        view: list[LogView] = []
        with self._server.underway(pack(self._viewing(position, count))) as replies:
            yield view
        view.append(_as_view(replies[0]))

    def _viewing(self, position: str, count: int) -> Command:
        return self._after(position, LAST_POSSIBLE_ID, count, group=self._group, position=position)

    def _after(self, after: str, through: str, count: int, **more: str) -> Command:
        # Redis refuses a range that starts past the last possible id.
        count = 0 if after == LAST_POSSIBLE_ID else count
        return self._read(f"({after}", through, _WHOLE_BYTES, most=count, **more)

    def _at(self, log_id: str, whole_bytes: int = _WHOLE_BYTES) -> Command:
        return self._read(log_id, log_id, whole_bytes, most=1)

    def _read(self, from_id: str, through: str, whole_bytes: int, **more: Argument) -> Command:
        span = {"from_id": from_id, "through": through}
        return script("read", {"log": self.key}, whole_bytes=whole_bytes, **span, **more)

    def entry(self, log_id: str, whole_bytes: int = _WHOLE_BYTES) -> Fields | None:
        found = _as_entries(self._server.call(*self._at(log_id, whole_bytes)))
        return found[0][1] if found else None

    def count(self, after: str, through: str) -> int:
        return sum(map(len, self.batches(after, through)))

    def batches(self, after: str, through: str, anchored: bool = False) -> Iterator[list[Entry]]:
        """Raises `Overtaken` if a trim passes the reader. `anchored`: `after` must exist too."""
        entries: list[Entry] = []
        while id_order(after) < id_order(through):
            # Trims take the oldest first, so if `after` outlasts the read, nothing was skipped.
            reads = [self._after(after, through, 2 * BATCH), self._at(after)]
            # The caller works on one batch while Redis fetches the next.
            with self._server.underway(*map(pack, reads)) as replies:
                if entries:
                    yield entries
            entries, anchor = map(_as_entries, replies)
            if anchored and not anchor:
                raise Overtaken
            if not entries:
                return
            after, anchored = entries[-1][0], True
        if entries:
            yield entries

    def other_groups(self) -> dict[str, int]:
        """Each consumer group but the worker's -> the number of its consumers."""
        groups = map(as_dict, self._server.ask("XINFO", "GROUPS", self.key) or [])
        found = {group["name"].decode(errors="replace"): group["consumers"] for group in groups}
        found.pop(self._group, None)
        return found

    def append(self, entries: Sequence[Fields]) -> list[str]:
        commands: list[Command] = [("XADD", self.key, "*", *fields) for fields in entries]
        return [log_id.decode() for log_id in self._server.pipeline(commands)]


def _as_view(reply: list[Any]) -> LogView:
    added, length, first_id, last_id, mirrored, has_position = reply[3]
    ids = first_id.decode(), last_id.decode(), mirrored.decode()
    return LogView(added, length, *ids, bool(has_position), _as_entries(reply))


def _as_entries(reply: list[Any]) -> list[Entry]:
    ids, each_fields, sizes, _ = reply
    entries: list[Entry] = list(zip(ids.decode().split(), each_fields, strict=True))
    for index, size in zip(sizes[::2], sizes[1::2], strict=True):
        log_id, fields = entries[index]
        entries[index] = log_id, Shortened(fields, size)
    return entries
