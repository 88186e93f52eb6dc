"""Work that a caller wants done while Redis is busy with its request."""

from collections.abc import Callable

Meanwhile = Callable[[], object]


def idle() -> None:
    pass
