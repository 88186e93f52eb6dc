"""The wire contract of rating-worker, as pydantic models."""

from rating_schemas.inbound import (
    ClockTicked,
    GameAnnulled,
    GameCorrected,
    GameEnded,
    InboundEvent,
    PlayerBanned,
    PlayerHidden,
    PlayerMerged,
    PlayerRenamed,
    RatingSet,
    RulesetAdopted,
)
from rating_schemas.outbound import (
    DeadLetter,
    GameJudged,
    PlayerErased,
    RankChanged,
    RatingChanged,
    RatingsRebuilt,
    Standing,
)
from rating_schemas.sides import Side, SidePlayer

__all__ = [
    "ClockTicked",
    "DeadLetter",
    "GameAnnulled",
    "GameCorrected",
    "GameEnded",
    "GameJudged",
    "InboundEvent",
    "PlayerBanned",
    "PlayerErased",
    "PlayerHidden",
    "PlayerMerged",
    "PlayerRenamed",
    "RankChanged",
    "RatingChanged",
    "RatingSet",
    "RatingsRebuilt",
    "RulesetAdopted",
    "Side",
    "SidePlayer",
    "Standing",
]
