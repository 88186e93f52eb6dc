"""Exactly-once ratings for game sites. What is not exported here is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from rating_worker.errors import NoAnswer, NotFound, RatingError, Unavailable

# Every command imports this file, and none needs a client. So those load on first use.
_MODULES = {"AsyncClient": "async_client", "Client": "client", "LocalRatings": "local"}

if TYPE_CHECKING:
    from rating_worker.client.async_client import AsyncClient
    from rating_worker.client.client import Client
    from rating_worker.client.local import LocalRatings
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.client.{_MODULES[name]}"), name)


__all__ = [
    "AsyncClient",
    "Client",
    "LocalRatings",
    "NoAnswer",
    "NotFound",
    "RatingError",
    "Unavailable",
]
