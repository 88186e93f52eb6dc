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
    # The part that belongs to the model. Whole-point models leave it empty.
    exact_rating: float | None = None
    deviation: float | None = None
    volatility: float | None = None
    played_at: datetime | None = None
