"""Turns pydantic's errors into one line that names each field and what to do about it."""

import reprlib

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_MOST_PROBLEMS = 5
_UNKNOWN_KEY = "unexpected_keyword_argument"
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 48


def quoted(value: object) -> str:
    """A user's value, short and with control characters escaped."""
    return _brief.repr(value)


def describe(error: ValidationError, within: str = "") -> str:
    """`within` is the path of what was validated, if that is part of something larger."""
    # A mistyped key also shows up as a missing one, so report the unknown key first.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != _UNKNOWN_KEY)
    return "; ".join(_describe(problem, within) for problem in problems[:_MOST_PROBLEMS])


def _describe(problem: ErrorDetails, within: str) -> str:
    field = ".".join(
        f"#{part + 1}" if isinstance(part, int) else quoted(part)[1:-1] for part in problem["loc"]
    )
    is_list, field = field in ("sides", "divisions"), ".".join(filter(None, [within, field]))
    if problem["type"] == "missing":
        return f"{field}: required, but missing"
    if problem["type"] == _UNKNOWN_KEY:
        return f"{field}: unknown key; check its spelling and the [section] it is under"
    advice = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        advice = "use a short name of small letters, digits, - and _"
    # Do not quote a whole table or list. The messages for these lists name the bad item themselves.
    if isinstance(problem["input"], dict) or is_list:
        return f"{field}: {advice}" if field else advice
    return f"{field}: got {quoted(problem['input'])}; {advice[0].lower()}{advice[1:]}"
