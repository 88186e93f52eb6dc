"""When a row's game ended, from its date and time cells."""

import re

from rating_worker.errors import RatingError
from rating_worker.importers.dates import DayAndMonth
from rating_worker.importers.ids import TableIds
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import DateOrder, Options
from rating_worker.importers.table.cells import Cells
from rating_worker.importers.zones import with_colon, zoned_rfc3339

# What a spreadsheet writes after a date that has no time.
_MIDNIGHT = re.compile(r"[T ](?:0?0:00(?::00)?|12:00(?::00)? AM)$")
_BARE_TIME = re.compile(r"(?:[01]?\d|2[0-3])[0-5]\d")
_UNKNOWN_DATE = re.compile(r"[\d?./-]+")
_HAS_DATE = re.compile(r"\d{4}[./-]\d|\d[./ -]\d{4}\b|^\d{9,}(\.\d+)?$")


class Times:
    def __init__(self, ids: TableIds, options: Options, notes: Notes) -> None:
        self._options = options
        self._notes = notes
        self._constant = options.constants.get("ended_at", "")
        self._ids = ids
        self._dates = DayAndMonth()
        self._dates.see(self._constant, 0)
        self.order: DateOrder = "dmy"
        # A time column of bare numbers holds times of day if all can be, and some have four digits.
        self._bare_times: set[int | None] = set()
        self._has_dates = False

    def see(self, line: int, cells: Cells) -> None:
        if (time := cells.get("time", "")).isdecimal():
            self._bare_times.add(len(time) if _BARE_TIME.fullmatch(time) else None)
        self._has_dates = self._has_dates or "ended_at" in cells
        self._dates.see(cells.get("ended_at") or cells.get("time", ""), line)

    def settle(self) -> None:
        try:
            self.order = self._options.date_order or self._dates.settle()
        except RatingError as problem:
            self._notes.refusals.append(str(problem))

    def read(self, line: int, cells: Cells) -> tuple[str | None, str | None]:
        """The time, and the time that a derived id takes."""
        date, time = (
            cells.get("ended_at", self._constant),
            with_colon(cells["time"]) if "time" in cells else "",
        )
        # As PGN has it for a date that is not known.
        date = "" if "?" in date and _UNKNOWN_DATE.fullmatch(date) else date
        firm = self._ids.written_time(date, time)
        if time.isdecimal() and 4 in self._bare_times and None not in self._bare_times:
            time = f"{time[:-2]}:{time[-2:]}"
        written, zone = self._joined(line, date, time), self._options.time_zone
        if not written and self._has_dates and "ended_at" not in cells:
            self._notes.count(
                "Dated at the time of import, since the date is blank",
                line,
                "If the date above is meant, fill it in before importing: that changes a row's id.",
            )
        if written == firm.strip() and zone is None:
            moment = zoned_rfc3339(written, self.order, None) if written else None
            return moment, moment
        in_id = self._ids.time(firm, self.order)
        try:
            return zoned_rfc3339(written, self.order, zone), in_id
        except ValueError as problem:
            self._notes.count("With a date or time that is not used", line, f"{problem}.")
            return in_id, in_id

    def _joined(self, line: int, date: str, time: str) -> str:
        if not time or (":" in (day := _MIDNIGHT.sub("", date)) and time in day):
            return date
        if ":" not in day and _HAS_DATE.search(time):
            return time
        if day and ":" not in day and ":" in time:
            return f"{day} {time}"
        why = (
            "is no time of day"
            if ":" not in time
            else "has no date"
            if not day
            else "differs from the date's time"
        )
        self._notes.count(f"The time column is not used where it {why}", line)
        return date
