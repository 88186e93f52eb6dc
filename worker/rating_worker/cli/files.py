"""What the commands that read a file of games share."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from rating_worker.cli.options import Reading, flag
from rating_worker.cli.output import note, progress_bars
from rating_worker.errors import RatingError
from rating_worker.importers.lookalikes import describe_lookalikes
from rating_worker.importers.reading import read_file
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.rules.ruleset import Ruleset

SkipInvalid = Annotated[bool, flag("skip-invalid", "Leave invalid rows out, and take the rest.")]

_MOST_ALIKE = 20
_MOST_SHOWN = 200


def read_checked(
    file: Path, reading: Reading, rulesets: list[Ruleset], skip_invalid: bool
) -> Spool:
    """For a command that needs no realm. A row is invalid if all of the rulesets reject it."""
    with progress_bars() as progress:
        spool = read_file(file, reading.options(), Screen(rulesets), progress)
    report_reading(spool)
    if spool.invalid and not skip_invalid:
        raise invalid_rows(spool)
    return spool


def report_reading(spool: Spool, players_in_realm: Iterable[str] = ()) -> None:
    for text in (*spool.notes, *describe_lookalikes(spool.screen.accounts, players_in_realm)):
        note(text)
    alike: Counter[str] = Counter()
    lines = rows = 0
    for row in sorted(spool.listed, key=lambda row: row.line):
        alike[row.error] += 1
        if together := spool.lacking[row.error]:
            if alike[row.error] == 1:
                rows += together
                more = f" ({together:,} rows are like this.)" if together > 1 else ""
                note(f"line {row.line}: {row.error}{more and '.'}{more}")
        elif alike[row.error] <= _MOST_ALIKE and lines < _MOST_SHOWN:
            lines, rows = lines + 1, rows + 1
            note(f"line {row.line}: {row.error}")
    if spool.invalid > rows:
        note(f"and {spool.invalid - rows:,} more rows")


def invalid_rows(spool: Spool) -> RatingError:
    return RatingError(
        f"{spool.invalid:,} of {spool.invalid + spool.valid:,} rows are invalid, so none was "
        "taken. Mend them, or leave them out with --skip-invalid."
    )
