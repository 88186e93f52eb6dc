"""How the pages write times, pools and messages."""

import re
from datetime import date, datetime

from markupsafe import Markup, escape

from rating_worker.rules.aliases import ALIAS, shown_name
from rating_worker.rules.seasons import all_time_pool, season_of


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b} {moment.year}"


def when(moment: datetime, clock: str = "%H:%M") -> Markup:
    text = moment.strftime(f"{moment.day} %b {moment.year}, {clock}")
    return Markup(f'<time datetime="{moment.isoformat("T", "seconds")}">{text}</time>')


def with_code(text: str) -> Markup:
    """Escapes a message for HTML, and turns text between backticks into `<code>`."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def without_aliases(text: str) -> str:
    return ALIAS.sub(lambda match: shown_name(match[0]), text)


def season(pool: str, month: str = "%B") -> str:
    """The display name of the pool's season, which is its first month, or else "All time"."""
    year, _, number = (season_of(pool) or "").partition("-")
    return f"{date(2000, int(number), 1).strftime(month)} {year}" if year else "All time"


def pool_name(pool: str, short: bool = False) -> str:
    if not season_of(pool):
        return pool
    if short:
        return f"{all_time_pool(pool)} · {season(pool, '%b')}"
    return f"{all_time_pool(pool)}, season of {season(pool)}"
