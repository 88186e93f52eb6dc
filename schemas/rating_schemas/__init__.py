"""The wire contract of rating-worker, as pydantic models."""

from rating_schemas.inbound import (
    GameAnnulled,
    GameCorrected,
    GameEnded,
    InboundEvent,
    PlayerHidden,
    RatingSet,
    RulesetAdopted,
)
from rating_schemas.outbound import DeadLetter, RatingChanged, RatingsRebuilt, Standing

__all__ = [
    "DeadLetter",
    "GameAnnulled",
    "GameCorrected",
    "GameEnded",
    "InboundEvent",
    "PlayerHidden",
    "RatingChanged",
    "RatingSet",
    "RatingsRebuilt",
    "RulesetAdopted",
    "Standing",
]
