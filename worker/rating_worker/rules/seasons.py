"""A season is a pool: `P@YYYY-MM` beside the all-time pool `P`, named for its first month."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from rating_worker.rules.sections import Section
from rating_worker.rules.tunable import Tunable

MAX_SEASON_POOLS = 5000

_NAME = re.compile(r"(\d{4})-(0[1-9]|1[0-2])", re.ASCII)


def _first_of_a_month(day: date) -> date:
    if day.day != 1:
        raise ValueError(f"give the first of a month, such as {day.replace(day=1)}")
    return day


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("give the name of a zone, such as Pacific/Auckland") from None
    return name


@dataclass(frozen=True, slots=True, kw_only=True)
class Seasons(Section):
    first: Annotated[date, AfterValidator(_first_of_a_month)]
    months: Annotated[int, Field(ge=1, le=1200)] = 3
    carry_over: Annotated[float, Field(ge=0, le=1)] = 0.5
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = None

    def at(self, time: date) -> str | None:
        """The name of the season. None before the first."""
        if self.time_zone and isinstance(time, datetime):
            with suppress(OverflowError):
                time = time.astimezone(ZoneInfo(self.time_zone))
        first = 12 * self.first.year + self.first.month - 1
        since = 12 * time.year + time.month - 1 - first
        if since < 0:
            return None
        year, month = divmod(first + since - since % self.months, 12)
        return f"{year:04}-{month + 1:02}"

    def tunables(self) -> list[Tunable]:
        return [Tunable(("seasons", "carry_over"), self.carry_over, 0, 1, typical=0.7, decimals=2)]

    def has(self, name: str) -> bool:
        found = _NAME.fullmatch(name)
        return bool(found and self.at(date(int(found[1]) or 1, int(found[2]), 1)) == name)


def all_time_pool(pool: str) -> str:
    return pool.partition("@")[0]


def season_of(pool: str) -> str | None:
    """None for an all-time pool."""
    return pool.partition("@")[2] or None
