"""Turns redis-py's errors into ours, each with its cause and cure."""

import redis
from redis import exceptions

from rating_worker.errors import (
    RatingError,
    RedisFailure,
    SettingError,
    Unavailable,
    WrongPassword,
)
from rating_worker.store.connection.address import Address

SLOT_IS_MOVING = (exceptions.AskError, exceptions.TryAgainError)
_PASSING = (exceptions.ReadOnlyError, exceptions.ClusterError, *SLOT_IS_MOVING)
_PASSING_CODES = ("UNBLOCKED", "BUSY ", "NOREPLICAS", "MASTERDOWN")


class OnReplica(Unavailable):
    """The address leads to a server that takes no writes."""


def explain(error: redis.RedisError, address: Address) -> RatingError:
    at = f"Redis at {address}"
    # An "unknown command" error goes on to quote its arguments, which AUTH's must not be.
    said = str(error).partition(", with args")[0].partition(" script: ")[0].rstrip(". ")
    if isinstance(error, redis.AuthenticationError):
        return WrongPassword(
            f"{at} refused the login: the user or password is wrong or missing. "
            "Give them in --redis or RATING_REDIS_URL, as redis://USER:PASSWORD@HOST:PORT."
        )
    if isinstance(error, exceptions.MovedError) and not address.topology:
        return SettingError(f"{at} is a Cluster node. Begin the URL with redis+cluster://.")
    if isinstance(error, exceptions.MaxConnectionsError):
        return Unavailable(
            f"All connections to {at} that the URL's max_connections allows are in use. "
            "Raise it, or leave it out."
        )
    if not isinstance(error, redis.ResponseError):
        return Unavailable(f"Cannot reach {at} ({said}). Start it, or check --redis.")
    if isinstance(error, _PASSING) or said.startswith(_PASSING_CODES):
        return (OnReplica if isinstance(error, exceptions.ReadOnlyError) else Unavailable)(
            f"{at} cannot serve this realm now ({said}). "
            "Try again shortly, and check that --redis names the primary."
        )
    if isinstance(error, exceptions.OutOfMemoryError):
        return RedisFailure(
            f"{at} is out of memory. Raise maxmemory, or give the workers --keep-days."
        )
    if isinstance(error, exceptions.NoPermissionError):
        return RedisFailure(f"{at} denied a command ({said}). Allow it in this user's ACL.")
    if said.startswith("WRONGTYPE"):
        return RedisFailure(
            f"{at} has a key of the wrong type in this realm ({said}). Move that key away."
        )
    return RedisFailure(f"{at} refused a command: {said}.")
