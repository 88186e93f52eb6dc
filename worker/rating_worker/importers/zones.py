"""Times of day in a zone that is named, as in `10:04:06 PST`."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from rating_worker.importers.dates import as_text, has_local_clock, spelled_out, to_rfc3339
from rating_worker.importers.rows import DateOrder
from rating_worker.rules.problems import quoted

# By hours east of UTC. CST, IST and AST are missing because each names several zones.
_ABBREVIATIONS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "PDT MST",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3: "ADT BRT ART",
    0: "UTC UT GMT Z WET",
    1: "CET MEZ WEST BST WAT",
    2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT TRT",
    5: "PKT",
    7: "WIB ICT",
    8: "SGT HKT AWST PHT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_HOURS = {name: hours for hours, names in _ABBREVIATIONS.items() for name in names.split()}
_NORTH_AMERICAN = {"PACIFIC": -8, "MOUNTAIN": -7, "CENTRAL": -6, "EASTERN": -5}
_HOURS |= {f"{name} STANDARD TIME": hours for name, hours in _NORTH_AMERICAN.items()}
_HOURS |= {f"{name} DAYLIGHT TIME": hours + 1 for name, hours in _NORTH_AMERICAN.items()}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?(?: ?\(.*\))?")
_ZONE_AFTER_CLOCK = re.compile(
    r"\d:\d\d(?::\d\d(?:[.,]\d+)?+)?+(?:\s*[ap]\.?m\b\.?)?+\s*+([(\[]?(?:[^\W\d]|[+-]).*)", re.I
)
_SHORT_CLOCK = re.compile(r"(\d\d?)(?:[.h](\d\d)|(?= ?[ap]m))( ?[ap]m)?", re.IGNORECASE)


class UnknownZone(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"ended_at: the time zone {quoted(name)} is unknown, or names several; "
            "give --time-zone, such as America/Chicago or +05:30"
        )
        self.name = name


@lru_cache(64)
def zone_named(name: str) -> tzinfo | None:
    # Also for a path that is no zone, and an offset of over a day.
    with suppress(ValueError, KeyError, OSError):
        if name.upper() in _HOURS:
            return timezone(timedelta(hours=_HOURS[name.upper()]))
        if match := _OFFSET.fullmatch(name.upper()):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        if "/" in name:
            return ZoneInfo(name)
    return None


def with_colon(clock: str) -> str:
    """19.30, 19h30 and 7 pm, in the form that a date takes after it."""
    match = _SHORT_CLOCK.fullmatch(clock)
    return f"{match[1]}:{match[2] or '00'}{match[3] or ''}" if match else clock


@lru_cache(256)
def zoned_rfc3339(written: str, order: DateOrder, local: tzinfo | None) -> str:
    """`local` is for a time that names no zone, or one that we do not know."""
    try:
        moment = to_rfc3339(written, order)
        zone = local if local and has_local_clock(written) else None
    except ValueError:
        if (in_full := spelled_out(written, order)) != written:
            return zoned_rfc3339(in_full, order, local)
        if not (match := _ZONE_AFTER_CLOCK.search(written)):
            raise
        moment = to_rfc3339(written[: match.start(1)], order)
        name = match[1].strip()
        name = name[1:-1] if name.startswith(("(", "[")) else name
        if not (zone := zone_named(name) or local):
            raise UnknownZone(name) from None
    return as_text(datetime.fromisoformat(moment).replace(tzinfo=zone)) if zone else moment
