"""Reads the boards."""

from collections.abc import Iterator, Sequence

from rating_worker.store.state.keys import StateKeys
from rating_worker.store.state.stored import StoredState


class Boards:
    """Places count from 0 at the top. Equal ratings are in descending order of id."""

    def __init__(self, stored: StoredState, keys: StateKeys) -> None:
        self._stored, self._read = stored, stored.read
        self._key = keys.board

    def sizes(self, pools: Sequence[str]) -> list[int]:
        return self._read([("ZCARD", self._key(pool)) for pool in pools])

    def members(self, pool: str, count: int) -> Iterator[list[str]]:
        """Yields the player ids, unordered, about `count` at a time. An id may come twice."""
        return self._stored.members("ZSCAN", self._key(pool), count)

    def place(self, pool: str, player_id: str) -> int | None:
        place: int | None = self._read([("ZREVRANK", self._key(pool), player_id)])[0]
        return place

    def rows(self, pool: str, start: int, stop: int) -> list[tuple[str, int]]:
        """The player id and rating at each place from `start` up to, but not including, `stop`."""
        (reply,) = self._read([("ZREVRANGE", self._key(pool), start, stop - 1, "WITHSCORES")])
        return [
            (member.decode(errors="replace"), round(float(score)))
            for member, score in zip(reply[::2], reply[1::2], strict=True)
        ]

    def ratings(self, seats: Sequence[tuple[str, str]]) -> list[int | None]:
        """The rating for each pool and player id, or None if that board omits the player."""
        scores = self._read([("ZSCORE", self._key(pool), player_id) for pool, player_id in seats])
        return [None if score is None else round(float(score)) for score in scores]

    def above(self, ratings: Sequence[tuple[str, int]]) -> list[int]:
        """For each pool and rating, how many players are listed with a higher one."""
        return self._read([("ZCOUNT", self._key(pool), f"({r}", "+inf") for pool, r in ratings])
