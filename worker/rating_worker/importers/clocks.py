"""Time controls, as a clock and an increment in seconds."""

import re

from rating_worker.importers.notes import Notes
from rating_worker.rules.problems import quoted

# PGN's standard says seconds, but over the board people write 90+30 for an hour and a half.
_MOST_MINUTES = 150
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_STANDARD = re.compile(rf"(?:\d+/|\*)?{_NUMBER}(?:\+{_NUMBER})?(?::.*)?")
_SECONDS = r"""(?:s|secs?|seconds?|''|")"""
_INCREMENT = rf"(?:[+|]{_NUMBER}{_SECONDS}?(?:/move|permove|inc|increment)?)?"
_IN_MINUTES = re.compile(rf"(?:g/|(?=\d+[m'|])){_NUMBER}(?:m|mins?|minutes?|')?{_INCREMENT}")
_IN_SECONDS = re.compile(rf"{_NUMBER}{_SECONDS}{_INCREMENT}")
# Time for each move, as in 1/86400, is no clock for the game.
_UNTIMED = re.compile(
    r"-|1/[\d.+]+(:.*)?|(1in)?\d+(days?|d)(permove|/move)?|[\d.]+[a-z]{0,7}(permove|/move)"
    r"|inf|infinite|unlimited|untimed|none|correspondence|daily"
)


def clock_fields(control: str, surely_seconds: bool, notes: Notes, line: int) -> dict[str, str]:
    text = "".join(control.lower().split())
    if not text:
        return {}
    if _UNTIMED.fullmatch(text):
        return {"clock_seconds": "0", "increment_seconds": "0"}
    if match := _STANDARD.fullmatch(text):
        if not surely_seconds and 0 < float(match[1]) <= _MOST_MINUTES:
            what = "With no clock, since a time control such as 90+30 could be minutes or seconds"
            notes.count(what, line, "Give --set clock_seconds=SECONDS if the rules need one.")
            return {"increment_seconds": match[2] or "0"}
        seconds = match[1]
    elif match := _IN_MINUTES.fullmatch(text):
        seconds = f"{float(match[1]) * 60:.0f}"
    elif match := _IN_SECONDS.fullmatch(text):
        seconds = match[1]
    else:
        notes.count(f"With no clock, since the time control {quoted(control)} is unknown", line)
        return {}
    return {"clock_seconds": seconds, "increment_seconds": match[2] or "0"}
