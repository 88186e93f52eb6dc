"""Hands out the changes of one consumer group at least once, for both clients."""

import inspect
import itertools
import logging
import os
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar, cast, get_args

from pydantic import ValidationError

from rating_schemas import PlayerErased, RankChanged, RatingChanged, RatingsRebuilt
from rating_schemas.fields import Cause
from rating_worker.errors import RedisFailure, SettingError, Unavailable
from rating_worker.store.connection.server import Steps, backoff
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.membership import Delivery, Membership
from rating_worker.wire.entries import Fields

Change = RatingChanged | RatingsRebuilt | RankChanged | PlayerErased
ALL_TYPES: tuple[type[Change], ...] = get_args(Change)
Wanted = TypeVar("Wanted", bound=Change)

# Standard logging rather than structlog, so that the importing service decides where logs go.
log = logging.getLogger("rating_worker")

# Redis errors that are worth retrying: the group is gone, Redis cannot write to disk, or is full.
PASSING_REFUSALS = ("NOGROUP", "MISCONF", "out of memory")
_task_numbers = itertools.count(1)


def consumer_name(of_task: bool = False) -> str:
    """Returns a unique consumer name. Tasks also get a number, since they share a thread."""
    name = f"{socket.gethostname()}-{os.getpid()}-{threading.get_native_id()}"
    return f"{name}-{next(_task_numbers)}" if of_task else name


def refuse_idle_handler(handler: Callable[..., object], can_await: bool) -> None:
    """Raises if a call would not run the handler's body, so changes would be lost unhandled."""
    if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise TypeError("The handler is a generator, so it would never run. Take its yield out.")
    if inspect.iscoroutinefunction(handler) and not can_await:
        raise not_awaited()


def not_awaited() -> TypeError:
    return TypeError("Client.subscribe cannot await its handler. Use AsyncClient.subscribe.")


class Subscription(Generic[Wanted]):
    """The caller loops: wait `delay` seconds, run `take`, handle the change, run `acknowledge`."""

    def __init__(
        self,
        realm: Realm,
        group: str,
        consumer: str,
        from_now: bool,
        reclaim_seconds: float,
        types: Iterable[type[Wanted]],
        at_once: int = 20,
    ) -> None:
        self.delay = 0.0
        self._delays = backoff()
        self._membership = Membership(realm, group, consumer, from_now, reclaim_seconds, at_once)
        self._fetched: deque[Delivery] = deque()
        self._taken: list[bytes] = []
        wanted = set(types) if isinstance(types, Iterable) else set()
        if not wanted or not wanted.issubset(ALL_TYPES):
            names = ", ".join(model.__name__ for model in ALL_TYPES)
            raise SettingError(f"Give as types a list of some of these classes: {names}.")
        self._models = {model.model_fields["type"].default.encode(): model for model in wanted}

    def take(self) -> Steps[Wanted | None]:
        """None if there is nothing to handle just now."""
        with self._outlasting_outages():
            # First acknowledge any change that was skipped, or whose acknowledgement failed.
            yield from self._acknowledge()
            if not self._fetched:
                self._fetched.extend((yield from self._membership.fetch()))
            self.delay, self._delays = 0.0, backoff()
            if self._fetched:
                entry_id, fields = self._fetched.popleft()
                self._taken = [entry_id]
                return self._decode(fields)
        return None

    def take_all(self) -> Steps[list[Delivery]]:
        """Returns a batch of raw entries of any type. Pass the handled ids to `acknowledge`."""
        with self._outlasting_outages():
            yield from self._acknowledge()
            fetched = yield from self._membership.fetch()
            self.delay, self._delays = 0.0, backoff()
            return fetched
        return []

    @property
    def has_caught_up(self) -> bool:
        return self._membership.has_caught_up and not (self._taken or self.delay)

    def acknowledge(self, *entry_ids: bytes) -> Steps[None]:
        self._taken += entry_ids
        with self._outlasting_outages():
            yield from self._acknowledge()

    @contextmanager
    def _outlasting_outages(self) -> Iterator[None]:
        try:
            yield
        except RedisFailure as failure:
            is_passing = any(words in str(failure) for words in PASSING_REFUSALS)
            if not (is_passing or isinstance(failure, Unavailable)):
                raise
            log.warning("%s", failure)
            self._fetched.clear()
            self._membership.rejoin()
            self.delay = next(self._delays)

    def _acknowledge(self) -> Steps[None]:
        if self._taken:
            yield from self._membership.acknowledge(*self._taken)
            self._taken = []

    def _decode(self, fields: Fields | None) -> Wanted | None:
        """None for what is skipped: another type, an unknown cause, or an entry trimmed since."""
        entry = dict(zip(fields[::2], fields[1::2], strict=True)) if fields else {}
        if (model := self._models.get(entry.get(b"type", b""))) is None:
            return None
        try:
            change = cast(Wanted, model.model_validate_json(entry.get(b"data", b"")))
        except ValidationError:
            log.warning("Skipped an unreadable %s entry.", entry[b"type"].decode())
            return None
        if isinstance(change, RatingChanged) and change.cause not in get_args(Cause):
            return None
        return change
