"""Gives each tournament of a file a label that no other tournament has, there or in the realm."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

# A longer pause ends a tournament, and the name's next game begins another.
_LONGEST_PAUSE_DAYS = 120
# These leave room in a label for each other and a date.
_LONGEST_NAME, _LONGEST_EDITION = 80, 28
_DAY = 86_400
_NO_TOURNAMENT = re.compile(
    r"[\W_]*|n/?a|none|null|unknown|import(?:ed)?|(?:.* )?game|let's play!?"
    r"|(?:live|online|daily) chess(?: ?960| - .*)?|(?:play )?vs\.? (?:computer|bot|coach)"
    r"|computer opponent|icc [\d ]+u?|(?:(?:un)?rated|casual)"
    r"(?: (?:ultrabullet|bullet|blitz|rapid|classical|standard|correspondence))?",
    re.IGNORECASE,
)
_LINK = re.compile(r"\s*https?://\S*/([^/\s]+)/?$")

# The first and last day of a tournament's games, counted from 1970.
Days = tuple[int, int]


def day_of(timestamp: float) -> int:
    return int(timestamp // _DAY)


@lru_cache(1024)
def label_of(written: str, edition: str = "") -> tuple[str, str] | None:
    """A `Row.label`. None for what sites write where a game was in no tournament."""
    name = " ".join(unicodedata.normalize("NFC", written).split())
    if _NO_TOURNAMENT.fullmatch(name):
        return None
    # Lichess calls every arena "Rated Blitz tournament", and adds its address.
    link = _LINK.search(name)
    name = name[: link.start() if link else None][:_LONGEST_NAME]
    own_id = link[1][:_LONGEST_EDITION] if link else ""
    return f"{name} {own_id}".strip(), "" if link else edition[:_LONGEST_EDITION]


@dataclass(eq=False)
class _Tournament:
    name: str
    edition: str
    days: Days | None
    label: str = ""

    def possible_labels(self, years_back: int = 0) -> Iterator[str]:
        """The plainest first."""
        yield self.name
        start = self.days and date(1970, 1, 1) + timedelta(self.days[0])
        if start:
            yield from (f"{self.name} {start.year - back}" for back in range(years_back + 1))
        if self.edition:
            yield f"{self.name} {self.edition}"
        if start:
            yield f"{self.name} {start}"
            yield f"{self.name} {self.edition} {start}".replace("  ", " ")

    def days_from(self, other: Days) -> int:
        return max(self.days[0] - other[1], other[0] - self.days[1], 0) if self.days else 0


class Tournaments:
    """A series is all the games with one `Row.label`. Long pauses cut it into tournaments."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, str], int] = {}
        self._days: defaultdict[int, set[int]] = defaultdict(set)
        # For each series, oldest first.
        self._tournaments: list[list[_Tournament]] = []

    def see(self, label: tuple[str, str], timestamp: float | None) -> int:
        """Returns the number of its series."""
        series = self._series.setdefault(label, len(self._series))
        if timestamp is not None:
            self._days[series].add(day_of(timestamp))
        return series

    def settle(self, in_realm: Callable[[str], Days | None] = lambda _: None) -> None:
        """`in_realm` gives the days of the realm's games that have a label."""
        self._tournaments = [
            [_Tournament(*label, days) for days in _runs(self._days[series])]
            for label, series in self._series.items()
        ]
        tournaments = [each for series in self._tournaments for each in series]
        in_realm, taken = lru_cache(None)(in_realm), set()
        # A tournament that the realm has begun keeps the label that it has there.
        continued = [
            (distance, -order, label, each)
            for each in tournaments
            for order, label in enumerate(each.possible_labels(years_back=1))
            if (days := in_realm(label))
            and (distance := each.days_from(days)) <= _LONGEST_PAUSE_DAYS
        ]
        for _, _, label, each in sorted(continued, key=lambda found: found[:2]):
            if not each.label and label not in taken:
                each.label = label
                taken.add(label)
        wanted = Counter(label for each in tournaments for label in set(each.possible_labels()))
        for each in tournaments:
            labels = list(each.possible_labels())
            free = (label for label in labels if wanted[label] == 1 and not in_realm(label))
            each.label = each.label or next(free, labels[-1])

    def label(self, series: int, timestamp: float | None) -> str:
        tournaments = self._tournaments[series]
        if len(tournaments) == 1 or timestamp is None:
            return tournaments[0].label
        later = bisect_right(tournaments, day_of(timestamp), key=lambda it: (it.days or (0,))[0])
        return tournaments[max(later - 1, 0)].label


def _runs(days: set[int]) -> list[Days | None]:
    runs: list[Days] = []
    for day in sorted(days):
        if runs and day - runs[-1][1] <= _LONGEST_PAUSE_DAYS:
            runs[-1] = runs[-1][0], day
        else:
            runs.append((day, day))
    return [*runs] or [None]
