"""How a section of a ruleset tells `tune` which of its numbers to fit."""

from typing import NamedTuple

# The keys that lead to a value in a ruleset's definition, with an index for a list.
KeyPath = tuple[str | int, ...]


class Tunable(NamedTuple):
    path: KeyPath
    value: float
    # The range to search. One that starts above zero is searched by ratios, not by differences.
    lowest: float
    highest: float
    # Where the search begins if the ruleset's own numbers do worse.
    typical: float
    decimals: int
    # The path of an upper limit in the ruleset that must be raised if this number exceeds it.
    limit: KeyPath | None = None

    @property
    def key(self) -> str:
        return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in self.path)[1:]
