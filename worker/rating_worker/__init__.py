"""Exactly-once ratings for two-player game sites. What is not exported here is private."""

from rating_worker.client.async_client import AsyncClient
from rating_worker.client.client import Client
from rating_worker.client.local import LocalRatings
from rating_worker.errors import NoAnswer, NotFound, RatingError, Unavailable

__all__ = [
    "AsyncClient",
    "Client",
    "LocalRatings",
    "NoAnswer",
    "NotFound",
    "RatingError",
    "Unavailable",
]
