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
from rating_schemas.outbound import (
    DeadLetter,
    GameJudged,
    RankChanged,
    RatingChanged,
    RatingsRebuilt,
    Standing,
)
from rating_schemas.sides import Side, SidePlayer

__all__ = [
    "DeadLetter",
    "GameAnnulled",
    "GameCorrected",
    "GameEnded",
    "GameJudged",
    "InboundEvent",
    "PlayerHidden",
    "RankChanged",
    "RatingChanged",
    "RatingSet",
    "RatingsRebuilt",
    "RulesetAdopted",
    "Side",
    "SidePlayer",
    "Standing",
]
