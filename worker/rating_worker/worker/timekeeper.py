"""Appends `clock.ticked` entries while the log's ids are too far ahead to serve as times.

After one entry with an id far ahead, Redis numbers all later ones on from it. Games without an
`ended_at` are then dated by these ticks.
"""

import time
from datetime import timedelta

from rating_schemas import ClockTicked
from rating_worker.ledger.times import LEEWAY
from rating_worker.ledger.working import WorkingState
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Realm
from rating_worker.store.state.trim import now_milliseconds
from rating_worker.wire.entries import to_fields
from rating_worker.wire.ids import id_order, id_time

_MOST_OFF = timedelta(minutes=10)
_SECONDS_BETWEEN_LOOKS = 30


class Timekeeper:
    def __init__(self, realm: Realm) -> None:
        self._realm = realm
        self._look_at = 0.0

    def step(self, state: WorkingState, position: str) -> bool:
        """True if it has appended a tick."""
        # Redis's clock decides. Checking the local clock first saves a healthy realm that request.
        is_ahead = id_order(position)[0] / 1000 > time.time() + LEEWAY.total_seconds()
        if not is_ahead or time.monotonic() < self._look_at:
            return False
        self._look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        milliseconds = now_milliseconds(self._realm.server)
        now = id_time(f"{milliseconds}-0")
        if (
            id_order(position)[0] <= milliseconds
            or position == LAST_POSSIBLE_ID
            or abs(now - state.entry_time(position)) < _MOST_OFF
            or "clock.ticked" in state.ruleset.ignore_event_types
        ):
            return False
        self._realm.log.append([to_fields(ClockTicked(at=now, id_is_ahead=True))])
        return True
