"""Failures that are shown to people. Each message names the cause and the cure."""


class RatingError(Exception):
    """Not found, refused, or a check failed."""


class SettingError(RatingError):
    """A wrong call or setting."""


class NotFound(RatingError):
    """No such player, game or pool."""


class GameRejected(NotFound):
    """The game was sent, but is a dead letter."""


class Rejected(RatingError):
    """An event that cannot be applied."""


class NoAnswer(RatingError, TimeoutError):
    """The game is in the log, but no worker has answered in time."""

    def __init__(self, message: str, log_id: str = "") -> None:
        super().__init__(message)
        self.log_id = log_id


class RedisFailure(RatingError):
    """Redis did not carry out a command. The same call may work later."""


class Unavailable(RedisFailure):
    """Redis is unreachable, loading, failing over or moving a slot."""


class WrongPassword(RedisFailure):
    """Redis did not accept the user name and password."""


class DatabaseFailure(RatingError):
    """The realm's database is down, full or out of reach. The same call may work later."""


class WrongDatabase(RatingError):
    """The database is another realm's, or contradicts Redis. Nothing is written to it."""


class StateDamaged(RatingError):
    """Stored state is missing or unreadable, and has to be built again from the log."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}. Rebuild the state from the log with `rating-worker replay`.")
        self.what = what


class Overtaken(RatingError):
    """State is no longer what this work began from: forget, reload, go on."""

    def __init__(self) -> None:
        super().__init__("The realm changed under this command. Run it again.")
