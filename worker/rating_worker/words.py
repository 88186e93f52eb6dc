"""How commands and pages write numbers of things."""

import re


def counted(number: float, thing: str, things: str | None = None) -> str:
    plural = things or f"{re.sub('(?<![aeo])y$', 'ie', thing)}s"
    return f"{number:,.12g} {thing if number == 1 else plural}"
