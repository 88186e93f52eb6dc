"""How the pages write numbers, times and the like."""

from datetime import date, datetime

from markupsafe import Markup

from rating_worker.rules.seasons import all_time_pool, season_of

_UNITS = ("day", 86_400), ("hour", 3600), ("minute", 60)


def counted(number: float, thing: str, things: str | None = None) -> str:
    return f"{number:,.10g} {thing if number == 1 else things or f'{thing}s'}"


def ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number:,}{ending or 'th'}"


def duration(seconds: float) -> str:
    """Exact, as in "1 hour 30 minutes"."""
    parts = []
    for unit, length in _UNITS:
        whole, seconds = divmod(seconds, length)
        parts += [counted(whole, unit)] * bool(whole)
    return " ".join([*parts, *[counted(round(seconds, 3), "second")] * bool(seconds or not parts)])


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b} {moment.year}"


def when(moment: datetime, clock: str = "%H:%M") -> Markup:
    text = f"{day(moment)}, {moment.strftime(clock)}"
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat("T", "seconds"), text)


def season(pool: str, month: str = "%B") -> str:
    """Named for its first month."""
    year, _, number = (season_of(pool) or "").partition("-")
    return f"{date(2000, int(number), 1).strftime(month)} {year}" if year else "All time"


def pool_name(pool: str, short: bool = False) -> str:
    if not season_of(pool):
        return pool
    if short:
        return f"{all_time_pool(pool)} · {season(pool, '%b')}"
    return f"{all_time_pool(pool)}, season of {season(pool)}"
