"""A standing as the fold holds it: the JSON of `rating_schemas.Standing`, far cheaper to build."""

from datetime import datetime

import msgspec


class Standing(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    rating: int
    games: int
    wins: int
    draws: int
    losses: int
    peak: int
    provisional: bool
    log_id: str
    exact_rating: float | None = None
    deviation: float | None = None
    volatility: float | None = None
    played_at: datetime | None = None

    @property
    def listed(self) -> bool:
        """A provisional Glicko-2 rating can be hundreds of points off, so no board shows it."""
        return self.deviation is None or not self.provisional
