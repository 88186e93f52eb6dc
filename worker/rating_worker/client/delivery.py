"""Pushes `changes` to a webhook as one consumer group, and drops nothing.

Each batch is split by player into lanes. The lanes are posted in parallel, each in order. An event
is acknowledged only after the receiver has accepted it.
"""

import queue
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

import msgspec
import structlog

from rating_worker.client.subscription import ALL_TYPES, PASSING_REFUSALS, Change, Subscription
from rating_worker.client.webhook import Connection, Receiver
from rating_worker.errors import RedisFailure, Unavailable
from rating_worker.queries.survey import WEBHOOK_BEHIND_SECONDS, WEBHOOK_CONSUMER
from rating_worker.store.state import watch
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.membership import Delivery

log = structlog.get_logger()

_LANES = 8
_AT_ONCE = 200
_LOOK_EVERY_SECONDS = 0.05
_LEASE_MILLISECONDS = 3000
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 30.0


class _Addressed(msgspec.Struct):
    event_id: str
    player_id: str | None = None


class _Event(NamedTuple):
    entry_id: bytes
    event_id: str
    # None for an event that concerns everybody.
    lane: int | None
    body: bytes


class Deliverer:
    def __init__(self, realm: Realm, receiver: Receiver, group: str, drain: bool) -> None:
        self.stop = threading.Event()
        self._realm, self._group, self._drain = realm, group, drain
        # The consumer name is fixed, so a restart at once finds what was left unacknowledged.
        self._subscription: Subscription[Change] = Subscription(
            realm, group, WEBHOOK_CONSUMER, False, 30, ALL_TYPES, _AT_ONCE
        )
        self._connections = [Connection(receiver) for _ in range(_LANES)]
        self._taken: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._failures: dict[int, str] = {}
        self._reported: str | None = ""
        self._token, self._renew_at, self._has_lease = secrets.token_hex(8), 0.0, False

    def run(self) -> None:
        server, subscription = self._realm.server, self._subscription
        with ThreadPoolExecutor(_LANES, "deliver") as lanes:
            try:
                while not self.stop.wait(subscription.delay):
                    if not self._holds_lease():
                        self.stop.wait(0.25)
                        continue
                    events = list(self._events(server.run(subscription.take_all())))
                    # An event for all players is never posted in parallel with any player's events.
                    for _, run in groupby(events, lambda event: event.lane is None):
                        self._hand_over(lanes, list(run))
                    self._acknowledge()
                    if subscription.has_caught_up:
                        self._report(None)
                        if self._drain:
                            return
            finally:
                self.stop.set()
                for connection in self._connections:
                    connection.cut_off(only_if_overdue=False)
                self._leave()

    def _events(self, deliveries: list[Delivery]) -> Iterator[_Event]:
        for entry_id, fields in deliveries:
            entry = dict(zip(fields[::2], fields[1::2], strict=True)) if fields else {}
            body = entry.get(b"data", b"")
            try:
                event = msgspec.json.decode(body.decode(), type=_Addressed)
            except (msgspec.DecodeError, UnicodeDecodeError):
                log.warning(
                    "entry_skipped", detail="It was trimmed unread, or is no event of ours."
                )
                self._taken.put(entry_id)
                continue
            is_for_all = event.event_id.startswith("rebuilt:")
            lane = None if is_for_all else crc32((event.player_id or "").encode()) % _LANES
            yield _Event(entry_id, event.event_id, lane, body.rstrip())

    def _hand_over(self, lanes: ThreadPoolExecutor, events: list[_Event]) -> None:
        by_lane = defaultdict(list)
        for event in events:
            by_lane[event.lane or 0].append(event)
        unfinished = {lanes.submit(self._post_all, *each) for each in by_lane.items()}
        published = int(events[0].entry_id.partition(b"-")[0]) / 1000
        while unfinished:
            done, unfinished = wait(unfinished, _LOOK_EVERY_SECONDS)
            for lane in done:
                lane.result()
            self._acknowledge()
            self._holds_lease()
            for connection in self._connections:
                connection.cut_off(only_if_overdue=True)
            is_behind = unfinished and time.time() - published > WEBHOOK_BEHIND_SECONDS
            slow = f"they are over {WEBHOOK_BEHIND_SECONDS} s behind; the receiver may be too slow"
            if trouble := next(iter(self._failures.copy().values()), slow if is_behind else None):
                self._report(trouble)
        if not self.stop.is_set() and time.time() - published <= WEBHOOK_BEHIND_SECONDS:
            self._report(None)

    def _post_all(self, lane: int, events: list[_Event]) -> None:
        for event in events:
            pause = _FIRST_PAUSE_SECONDS
            while not self.stop.is_set():
                if (failure := self._connections[lane].post(event.event_id, event.body)) is None:
                    self._failures.pop(lane, None)
                    self._taken.put(event.entry_id)
                    break
                self._failures[lane] = failure
                self.stop.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _acknowledge(self) -> None:
        if taken := [self._taken.get() for _ in range(self._taken.qsize())]:
            self._realm.server.run(self._subscription.acknowledge(*taken))

    def _holds_lease(self) -> bool:
        """Takes or renews the group's lease. Two delivering processes would break the order."""
        if time.monotonic() >= self._renew_at:
            server, key = self._realm.server, self._realm.keys.lease(self._group)
            with suppress(Unavailable):
                try:
                    holder = server.call("GET", key)
                    mode = "XX" if holder == self._token.encode() else "NX"
                    is_ours = server.call("SET", key, self._token, mode, "PX", _LEASE_MILLISECONDS)
                except RedisFailure as failure:
                    # If Redis refuses writes, go on without the lease: only delivered changes can
                    # be trimmed to free memory.
                    if not (is_ours := any(each in str(failure) for each in PASSING_REFUSALS)):
                        raise
                self._has_lease = bool(is_ours)
                self._renew_at = time.monotonic() + (0.5 if is_ours else 0)
        return self._has_lease

    def _report(self, trouble: str | None) -> None:
        if trouble == self._reported:
            return
        if trouble:
            log.error("delivery_failed", group=self._group, detail=trouble)
        elif self._reported:
            log.info("delivery_recovered", group=self._group)
        self._reported = trouble
        with suppress(RedisFailure):
            watch.record(self._realm, **{f"delivery:{self._group}": trouble})

    def _leave(self) -> None:
        with suppress(RedisFailure):
            self._acknowledge()
            if self._has_lease:
                self._realm.server.call("UNLINK", self._realm.keys.lease(self._group))
