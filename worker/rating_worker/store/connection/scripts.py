"""Calls to the Lua scripts in lua/. They take named arguments, which prelude.lua unpacks."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from rating_worker.store.connection.server import Argument, Command


def script(
    name: str, keys: Mapping[str, str], rest: Sequence[Argument] = (), /, **named: Argument
) -> Command:
    """The script sees `keys.NAME`, `args.NAME`, and `rest` from `ARGV[REST]` on.

    `name` may list several files, with spaces between, which then run as one.
    """
    pairs = [part for pair in named.items() for part in pair]
    return (
        "EVAL",
        _source(name),
        len(keys),
        *keys.values(),
        " ".join(keys),
        len(pairs),
        *pairs,
        *rest,
    )


@cache
def _source(name: str) -> bytes:
    """The script without comments and indentation, since its text is sent with every call."""
    folder = files("rating_worker.store.connection") / "lua"
    text = b"".join((folder / f"{part}.lua").read_bytes() for part in ["prelude", *name.split()])
    return b"\n".join(line for line in map(bytes.strip, text.splitlines()) if line[:2] != b"--")
