"""How long work says where it has got to."""

from collections.abc import Callable

# The stage, how much of it is done, and how much there is if that is known.
Progress = Callable[[str, int, int | None], None]


def unwatched(stage: str, done: int, total: int | None) -> None:
    """For work that nobody is looking at."""
