"""When a game ended, from whichever tags its site or program writes."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from rating_worker.importers.dates import as_text, order_of
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import DateOrder, Options
from rating_worker.importers.zones import UnknownZone, with_colon, zone_named, zoned_rfc3339
from rating_worker.rules.problems import quoted

_DATES = ("enddate", "utcdate", "date")
# A tag for the time and one for its date, the best first. A time may bring its own date.
_TIMES = (
    ("gameendtime", "date"),
    ("endtime", "enddate"),
    ("utctime", "utcdate"),
    ("endtime", "date"),
    ("time", "date"),
    ("endtime", "utcdate"),
    ("gamestarttime", "date"),
    ("utctime", "date"),
    ("starttime", "date"),
    ("starttime", "utcdate"),
    ("time", "utcdate"),
    ("timestamp", "date"),
)
# Each of these shows that a table has PGN's times, and not somebody's own Date and Time.
TELLING_TAGS = ("utcdate", "utctime", "enddate", "gameendtime", "gamestarttime")
TIME_TAGS = (*dict.fromkeys(tag for pair in _TIMES for tag in pair), "timezone")
_HAS_DATE = re.compile(r"\d{4}[./-]\d|\d[./ -]\d{4}\b|^\d{9,}$")


def ended_at(
    tags: dict[str, str], online: bool, options: Options, notes: Notes, line: int
) -> str | None:
    local = zone_named(tags.get("timezone", "")) or options.time_zone
    for time_tag, date_tag in _TIMES:
        if clock := with_colon(tags.get(time_tag, "")):
            written = clock if _HAS_DATE.search(clock) else f"{tags.get(date_tag, '')} {clock}"
            order = order_of(written, options.date_order)
            in_utc = time_tag == "utctime" or (online and not re.search("[A-Za-z]{3}", clock))
            if moment := _moment(written, order, UTC if in_utc else local, notes, line):
                is_next_day = (time_tag, date_tag) == ("endtime", "date") and _passed_midnight(tags)
                return _day_after(moment) if is_next_day else moment
    day = None
    for date in filter(None, map(tags.get, _DATES)):
        day = day or _moment(date, order_of(date, options.date_order), local, notes, line)
    # A date such as 1999.??.?? is no date, and says so.
    if day is None and any("?" not in tags.get(tag, "?") for tag in _DATES):
        notes.count("With no time, since the date cannot be read", line, "Write it as 2026.03.25.")
    elif any(re.search(r"\d", tags.get(tag, "")) for tag, _ in _TIMES):
        what = "Put at midnight, since the time cannot be read"
        notes.count(what if day else "With no time, for want of a full date", line)
    return day


def _moment(
    written: str, order: DateOrder, local: tzinfo | None, notes: Notes, line: int
) -> str | None:
    try:
        return zoned_rfc3339(written, order, local)
    except UnknownZone as zone:
        # The games keep their order and the gaps between them, which is what ratings need.
        what = f"Taken as UTC, since the time zone {quoted(zone.name)} is unknown or names several"
        notes.count(what, line, "Give --time-zone, such as America/Chicago or +05:30.")
        return zoned_rfc3339(written, order, UTC)
    except ValueError:
        return None


def _passed_midnight(tags: dict[str, str]) -> bool:
    """Date is the day on which the game began."""
    start, end = (
        re.fullmatch(r"(\d\d?):\d\d(?::\d\d)?(?: [A-Z]{3,4})?", tags.get(tag, ""))
        for tag in ("starttime", "endtime")
    )
    return bool(start and end and int(end[1]) < int(start[1]))


def _day_after(moment: str) -> str:
    with suppress(OverflowError, ValueError):
        return as_text(datetime.fromisoformat(moment) + timedelta(days=1))
    return moment
