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
from rating_worker.words import counted

SkipInvalid = Annotated[bool, flag("skip-invalid", "Leave invalid rows out, and take the rest.")]

FILE_HELP = "CSV, a workbook, JSON or PGN, also as .gz or .zst; - is stdin."

_MOST_ALIKE = 20
_MOST_SHOWN = 200


def read_checked(
    file: Path, reading: Reading, rulesets: list[Ruleset], skip_invalid: bool, show: bool = False
) -> Spool:
    """Reads and checks a file without a realm. A row is invalid if all the rulesets reject it."""
    spool = read_watched(file, reading, Screen(rulesets))
    refusal = refusal_of(spool, skip_invalid) or emptiness_of(spool, file)
    report_reading(spool, show_games=show or bool(refusal))
    if refusal:
        raise refusal
    return spool


def read_watched(file: Path, reading: Reading, screen: Screen) -> Spool:
    with progress_bars() as progress:
        return read_file(file, reading.options(), screen, progress)


def report_reading(spool: Spool, show_games: bool, players_in_realm: Iterable[str] = ()) -> None:
    if show_games and spool.first_games:
        note("The first games, as read:")
        for line, words in spool.first_games:
            note(f"  {words}  (line {line})")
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


def refusal_of(spool: Spool, skip_invalid: bool) -> RatingError | None:
    """Returns the error that refuses the whole file, or None if it can be imported."""
    if spool.notes.refusals:
        return RatingError(" ".join([*spool.notes.refusals, "Nothing was taken."]))
    if spool.invalid and not skip_invalid:
        rows = counted(spool.invalid + spool.valid, "row")
        cure = ", or leave them out with --skip-invalid" if spool.valid else ""
        return RatingError(
            f"{spool.invalid:,} of {rows} {'is' if spool.invalid == 1 else 'are'} invalid, so "
            f"none was taken. Mend them{cure}."
        )
    return None


def emptiness_of(spool: Spool, file: Path) -> RatingError | None:
    """Returns an error if no row is valid. Call it before `Spool.withdraw` drops known rows."""
    if spool.valid:
        return None
    if spool.invalid:
        return RatingError(f"{file} has no valid row, so nothing was taken. Mend the rows above.")
    return RatingError(
        f"{file} has no events in it. Check that it is the right file, and that its games have "
        "results."
    )
