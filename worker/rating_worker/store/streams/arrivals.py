"""Finds out, in one round trip, which of the given games the worker has applied or rejected."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rating_worker.store.connection.server import Steps, as_dict
from rating_worker.store.state.keys import Keys
from rating_worker.store.state.log import BATCH
from rating_worker.wire.ids import START


class Arrived(NamedTuple):
    position: str
    applied: set[str]
    rejected: set[str]


class Arrivals:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._oldest_unseen = b"-"
        # Kept, since a game may be rejected just before somebody begins to ask about it.
        self._lately_rejected: deque[str] = deque(maxlen=BATCH)

    def look(self, game_ids: Sequence[str]) -> Steps[Arrived]:
        position, numbers, letters = yield [
            ("HGET", self._keys.realm, "position"),
            ("HMGET", self._keys.games, *game_ids),
            ("XREVRANGE", self._keys.dead, "+", self._oldest_unseen, "COUNT", BATCH),
        ]
        if letters:
            self._oldest_unseen = b"(" + letters[0][0]
        for _, fields in reversed(letters):
            self._lately_rejected.append(
                as_dict(fields).get("game_id", b"").decode(errors="replace")
            )
        return Arrived(
            position.decode() if position else START,
            {game_id for game_id, number in zip(game_ids, numbers, strict=True) if number},
            set(self._lately_rejected),
        )
