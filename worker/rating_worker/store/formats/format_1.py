"""Format 1, as it was released. Never change this file.

An account is a MessagePack array, and a page of the journal is an array of them under Zstandard.
"""

from datetime import datetime

import msgspec

from rating_schemas.fields import GameClass, Kind, Result, Termination


class AccountRow(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    name: str | None
    hidden: bool
    computer: bool
    last_rated_at: datetime | None
    latest_record: int
    pools: list[str]


class MoveRow(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    delta: int
    # The standing before the game.
    rating: int
    games: int
    peak: int
    exact_rating: float | None = None
    deviation: float | None = None
    volatility: float | None = None
    played_at: datetime | None = None


class VerdictRow(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Accounts, kinds and each pool's moves are white's, then black's."""

    game_id: str
    accounts: tuple[str | None, ...]
    kinds: tuple[Kind, ...]
    result: Result | None
    rated: bool | None
    termination: Termination
    half_moves: int | None
    game_class: GameClass
    reason: str
    moves: dict[str, list[MoveRow]]


class RecordRow(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    kind: str
    log_id: str
    at: datetime
    previous: dict[str, int]
    verdict: VerdictRow | None = None
    # Each is an account, a pool, the change and the rating after it.
    adjustments: tuple[tuple[str, str, int, int], ...] = ()
    replaces: int = 0
    note: str | None = None
