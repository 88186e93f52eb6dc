"""Dates as people and spreadsheets write them. What could mean two things is never guessed."""

import re
from datetime import datetime
from functools import lru_cache

from rating_schemas.fields import EPOCH
from rating_worker.errors import RatingError
from rating_worker.importers.rows import DateOrder
from rating_worker.rules.problems import quoted

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_CLOCK = re.compile(
    r"(?:t|,?(?<!\s)\s+(?:at\s+)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap])?(?:\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-] ?(\d\d?)[./-] ?\d{4}\b")
_UNIX_TIME = re.compile(r"\d{9,}(\.\d+)?")


class DayAndMonth:
    """Works out from all of a file's dates whether they put the day or the month first."""

    def __init__(self) -> None:
        self._examples: dict[str, str] = {}

    def see(self, text: str, line: int) -> None:
        if match := _DAY_AND_MONTH.search(text):
            first, second = map(int, match.groups())
            if first != second and min(first, second) <= 12:
                kind = "dmy" if first > 12 else "mdy" if second > 12 else "either"
                self._examples.setdefault(kind, f"{quoted(text)} on line {line}")

    def settle(self) -> DateOrder:
        examples = self._examples
        if "dmy" in examples and "mdy" in examples:
            raise RatingError(
                f"The dates disagree: {examples['dmy']} puts the day first, and {examples['mdy']} "
                "the month. Write them one way, or give --date-order dmy or mdy."
            )
        if list(examples) == ["either"]:
            raise RatingError(
                f"Day and month cannot be told apart in dates such as {examples['either']}. "
                "Give --date-order dmy (day first) or --date-order mdy (month first)."
            )
        return "mdy" if "mdy" in examples else "dmy"


@lru_cache(256)
def to_rfc3339(written: str, order: DateOrder) -> str:
    text = _WEEKDAY.sub("", written.strip().lower())
    if _UNIX_TIME.fullmatch(text):
        return text
    clock = _CLOCK.search(text)
    try:
        year, month, day = _date(text[: clock.start()] if clock else text, order)
        moment = datetime.fromisoformat(f"{year}-{month:02}-{day:02}T{_time(clock)}")
    except (ValueError, KeyError):
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            raise ValueError(
                f"ended_at: {text} looks like a spreadsheet's count of days; "
                "format the column as dates, and save the file again"
            ) from None
        raise ValueError(
            f"ended_at: got {quoted(written)}; write a real date with a four-digit year, "
            "such as 2026-03-25 or 25.03.2026 10:00"
        ) from None
    # That one instant is refused as a zero value, but a game on that day is real.
    return (moment.replace(second=1) if moment == EPOCH else moment).isoformat()


def has_local_clock(written: str) -> bool:
    """Whether it ends in a time of day with neither a zone nor an offset."""
    clock = _CLOCK.search(written.strip().lower())
    return bool(clock and not clock[6] and not clock[0].endswith(("z", "utc", "gmt")))


def _date(text: str, order: DateOrder) -> tuple[str, int, int]:
    if re.fullmatch(r"\d{8}", text):
        return text[:4], int(text[4:6]), int(text[6:])
    first, second, third = re.split(r"[\s,./-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    if first.isdecimal() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and not second.isalpha()):
        year, month, day = third, first, second
    else:
        year, month, day = third, second, first
    if len(year) != 4:
        raise ValueError
    return year, _MONTH_NUMBERS[month] if month.isalpha() else int(month), int(day)


def _time(clock: re.Match[str] | None) -> str:
    if clock is None:
        return "00:00:00+00:00"
    hour, minute, second, fraction, half, offset = clock.groups()
    hours = int(hour)
    if half and hours <= 12:
        hours = hours % 12 + (12 if half == "p" else 0)
    return f"{hours:02}:{minute}:{second or '00'}.{fraction or 0}{offset or '+00:00'}"


def order_of(written: str, given: DateOrder | None) -> DateOrder:
    dates = DayAndMonth()
    dates.see(written, 0)
    try:
        return given or dates.settle()
    except RatingError:
        raise ValueError(
            f"the date {quoted(written)} could have the day or the month first; give --date-order"
        ) from None
