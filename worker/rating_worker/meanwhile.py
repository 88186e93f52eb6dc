"""Work that a caller wants done while Redis is busy with its request. It runs exactly once."""

from collections.abc import Callable

Meanwhile = Callable[[], object]


def idle() -> None:
    pass
