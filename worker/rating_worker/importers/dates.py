"""Dates as people and spreadsheets write them. What could mean two things is never guessed."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import msgspec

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
    r"(?=[t,\s])(?:t|,?(?<!\s)\s+(?:at\s+)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap])?(?:\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?$"
)
_SHORTEST_DATE = len("1.1.2026")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(
    r"(?:[^\W\d]+[.,]?\s+)?(\d\d?)([./-]) ?(\d\d?)[./-] ?(\d{4}|\d\d)(?!\d)"
)
_UNIX_TIME = re.compile(r"\d{9,}(\.\d+)?")
_DAY_OR_MONTH = r"(?:\d\d?(?:st|nd|rd|th)?|[a-z]{3,9})"
_SHORT_YEAR = re.compile(
    rf"({_DAY_OR_MONTH})[\s,./-]+({_DAY_OR_MONTH})[\s,./'-]+(\d\d)(?=$|[\s,t])", re.IGNORECASE
)
_CLOCK_WITHOUT_COLON = re.compile(
    r"(\d{8}|(?:[^\W_]+[\s,./-]+){2}\d+),?[ T_]"
    r"(?:(\d\d?)(\d\d)(\d\d)?|(\d\d?)[.h](\d\d)(?:\.(\d\d))?)(?![\d:.])"
)


class DayAndMonth:
    """Works out from all of a file's dates whether they put the day or the month first."""

    def __init__(self) -> None:
        self._examples: dict[str, str] = {}
        # The first and last numbers of dates such as 26/03/25, where either could be the year.
        self._firsts: set[int] = set()
        self._lasts: set[str] = set()

    def see(self, text: str, line: int) -> None:
        if not (match := _DAY_AND_MONTH.match(text)):
            return
        first, separator, second, last = int(match[1]), match[2], int(match[3]), match[4]
        kinds = []
        if min(first, second) <= 12 < max(first, second):
            kinds.append("dmy" if first > 12 else "mdy")
        elif first != second and first <= 12 and separator != ".":
            kinds.append("either")
        if len(last) == 2 and first > 12 and 0 < int(last) <= 31:
            self._firsts.add(first)
            self._lasts.add(last)
            # Days vary more than years do.
            if separator == "-" or len(self._lasts) > len(self._firsts) + 1:
                kinds.append("year first")
        for kind in kinds:
            if kind not in self._examples:
                self._examples[kind] = f"{quoted(text)} on line {line}"

    def settle(self) -> DateOrder:
        """Dots mean day first, unless another date shows otherwise."""
        examples = self._examples
        if "year first" in examples:
            raise RatingError(
                f"Day and year cannot be told apart in dates such as {examples['year first']}. "
                "Give --date-order dmy (day first) or --date-order ymd (year first)."
            )
        if "dmy" in examples and "mdy" in examples:
            raise RatingError(
                f"The dates disagree: {examples['dmy']} puts the day first, and {examples['mdy']} "
                "the month. Write them all one way."
            )
        if list(examples) == ["either"]:
            raise RatingError(
                f"Day and month cannot be told apart in dates such as {examples['either']}. "
                "Give --date-order dmy (day first) or --date-order mdy (month first)."
            )
        return "mdy" if "mdy" in examples else "dmy"


def spelled_out(written: str, order: DateOrder) -> str:
    """With a four-digit year and a colon in the time, as `to_rfc3339` needs it."""
    text = bare = _WEEKDAY.sub("", written.strip())
    if match := _SHORT_YEAR.match(text):
        parts = list(match.groups())
        year = 0 if order == "ymd" and match[1].isdecimal() else 2
        with suppress(ValueError):
            parts[year] = str(datetime.strptime(parts[year], "%y").year)
            text = " ".join(parts) + text[match.end() :]
    if ":" not in text and (match := _CLOCK_WITHOUT_COLON.match(text)):
        text = f"{match[1]} {':'.join(filter(None, match.groups()[1:]))}{text[match.end() :]}"
    return written if text == bare else text


def to_rfc3339(written: str, order: DateOrder) -> str:
    """Derived ids depend on what this cannot read, so teach new forms to `spelled_out`."""
    text = written.strip().lower()
    clock = _CLOCK.search(text, _SHORTEST_DATE)
    if clock is None and _UNIX_TIME.fullmatch(text):
        return text
    try:
        day = _date(text[: clock.start()] if clock else text, order)
        moment = datetime.fromisoformat(f"{day}T{_time(clock)}")
    except (ValueError, KeyError):
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            raise ValueError(
                f"ended_at: {text} looks like a spreadsheet's count of days; "
                "format the column as dates, and save the file again"
            ) from None
        raise ValueError(
            f"ended_at: got {quoted(written)}; write a real date, such as 2026-03-25 or "
            "25.03.2026 10:00"
        ) from None
    # That one instant is refused as a zero value, but a game on that day is real.
    return as_text(moment.replace(second=1) if moment == EPOCH else moment)


def as_text(moment: datetime) -> str:
    """In RFC 3339, with Z for UTC."""
    return str(msgspec.to_builtins(moment))


def has_local_clock(written: str) -> bool:
    """Whether it ends in a time of day with neither a zone nor an offset."""
    clock = _CLOCK.search(written.strip().lower())
    return bool(clock and not clock[6] and not clock[0].endswith(("z", "utc", "gmt")))


@lru_cache(1024)
def _date(written: str, order: DateOrder) -> str:
    text = _WEEKDAY.sub("", written)
    if re.fullmatch(r"\d{8}", text):
        return f"{text[:4]}-{int(text[4:6]):02}-{int(text[6:]):02}"
    first, second, third = re.split(r"[\s,./-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    if first.isdecimal() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and not second.isalpha()):
        year, month, day = third, first, second
    elif order == "ymd" and not second.isalpha():
        raise ValueError
    else:
        year, month, day = third, second, first
    if len(year) != 4:
        raise ValueError
    return f"{year}-{_MONTH_NUMBERS[month] if month.isalpha() else int(month):02}-{int(day):02}"


def _time(clock: re.Match[str] | None) -> str:
    if clock is None:
        return "00:00:00+00:00"
    hour, minute, second, fraction, half, offset = clock.groups()
    if half and int(hour) <= 12:
        hour = str(int(hour) % 12 + (12 if half == "p" else 0))
    return f"{hour.zfill(2)}:{minute}:{second or '00'}.{fraction or 0}{offset or '+00:00'}"


def order_of(written: str, given: DateOrder | None) -> DateOrder:
    dates = DayAndMonth()
    dates.see(written, 0)
    try:
        return given or dates.settle()
    except RatingError:
        raise ValueError(
            f"the date {quoted(written)} could be in several orders; give --date-order"
        ) from None
