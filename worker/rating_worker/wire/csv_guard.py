"""Keeps a spreadsheet from running a CSV cell as a formula, in a way that can be undone."""

import re

# Text that begins with apostrophes of its own gets one more, so that removing one is always right.
_FORMULA = re.compile(r"'*\s*[=+@-]")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
