"""`rating.changed` as the fold builds it. A test holds it to `rating_schemas.RatingChanged`."""

from datetime import datetime

import msgspec

from rating_schemas.fields import Cause, Seat
from rating_worker.ledger.journal import Record
from rating_worker.rules.arithmetic import SCORES
from rating_worker.rules.standing import Standing

SEATS: tuple[Seat, Seat] = ("white", "black")


class Announcement(
    msgspec.Struct, tag_field="type", tag="rating.changed", omit_defaults=True, gc=False
):
    event_id: str
    player_id: str | None
    pool: str
    guest: bool
    old_rating: int
    new_rating: int
    delta: int
    games: int
    provisional: bool
    old_peak: int
    was_provisional: bool
    cause: Cause
    game_id: str | None
    seat: Seat | None
    opponent_id: str | None
    score: float | None
    occurred_at: datetime
    log_id: str
    exact_rating: float | None = None
    deviation: float | None = None
    volatility: float | None = None


class Step(msgspec.Struct, gc=False):
    """One standing, before and after one entry."""

    player_id: str | None
    pool: str
    # 0 for white and 1 for black in the record's game. None for a player who has no seat in it.
    seat: int | None
    # Tells apart the steps of one entry in one pool.
    label: str
    old: Standing
    new: Standing


_encode = msgspec.json.Encoder().encode


def announce(cause: Cause, key: str, record: Record, step: Step) -> bytes:
    """`key` is the id that makes the cause count once. It goes last, as it may hold any text."""
    verdict, seat, old, new = record.verdict, step.seat, step.old, step.new
    guest, seat_name, opponent, score = False, None, None, None
    if verdict is not None and seat is not None:
        guest = verdict.kinds[seat] == "guest"
        seat_name, opponent = SEATS[seat], verdict.accounts[1 - seat]
        score = SCORES[verdict.result][seat] if verdict.result else None
    event = Announcement(
        f"{cause}:{step.pool}:{step.label}:{key}",
        step.player_id,
        step.pool,
        guest,
        old.rating,
        new.rating,
        new.rating - old.rating,
        new.games,
        new.provisional,
        old.peak,
        old.provisional,
        cause,
        verdict.game_id if verdict else None,
        seat_name,
        opponent,
        score,
        record.at,
        record.log_id,
        new.exact_rating,
        new.deviation,
        new.volatility,
    )
    return _encode(event)
