"""Commands that read a file of games."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from rating_worker.cli.options import (
    RULESET,
    DryRun,
    Json,
    Reading,
    Where,
    flag,
    ruleset_or_none,
    setting,
)
from rating_worker.cli.output import counted, note, progress_bars, say, show_json
from rating_worker.errors import RatingError, RedisFailure, Unavailable
from rating_worker.importers.reading import read_file
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.realm import Checkpoint, Realm

SkipInvalid = Annotated[bool, flag("skip-invalid", "Leave invalid rows out, and take the rest.")]

_MOST_ALIKE = 20
_MOST_SHOWN = 200


def import_file(
    where: Where,
    reading: Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Plain or .gz; - is stdin.")],
    ruleset: Annotated[
        str | None,
        setting("ruleset", "What a new realm starts with, and rows are checked by.", RULESET),
    ] = None,
    skip_invalid: SkipInvalid = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Append a file of JSON Lines, CSV or PGN to the log.

    If any row is invalid, nothing is appended. Importing a file twice counts each game once.

    Examples:
      rating-worker import games.jsonl
      rating-worker import club.csv --set clock_seconds=600 --set half_moves=40 --dry-run
      rating-worker import results.csv --column white=home --column black=away --ruleset elo
      rating-worker import ratings.csv --type rating.set --set pool=fast
      rating-worker import lichess.pgn.gz
    """
    rules, options = ruleset_or_none(ruleset), reading.options()
    with where.open() as realm:
        try:
            live = realm.checkpoint()
        except Unavailable:
            if not dry_run:
                raise
            note("Redis is unreachable, so the file is checked without the realm.")
            live = Checkpoint()
        # A dry run may ask about any rules at all.
        if not dry_run and (warning := live.check_ruleset(rules)):
            note(warning)
        in_force = live.ruleset if live.origin and not (dry_run and rules) else rules

        def has_standing(pool: str, player_id: str) -> bool:
            return bool(
                live.origin and realm.server.call("HEXISTS", realm.keys.ratings(pool), player_id)
            )

        screen = Screen([in_force] if in_force else [], has_standing)
        with progress_bars() as progress:
            spool = read_file(file, options, screen, progress)
        report_reading(spool)
        if screen.doubt:
            note(
                f"This realm has no ruleset yet, and the default would reject rows "
                f"({screen.doubt}). Start it with a --ruleset that suits them."
            )
        refused = bool(spool.invalid) and not skip_invalid
        appended = 0
        if not (refused or dry_run):
            if rules and not live.origin:
                realm.start(rules).check_ruleset(rules)
            appended = _append(realm, spool)
    if as_json:
        show_json(
            {
                "appended": appended,
                "invalid": spool.invalid,
                "valid": spool.valid,
                "errors": spool.listed,
            }
        )
    elif not refused:
        skipped = f", leaving out {counted(spool.invalid, 'invalid row')}" if spool.invalid else ""
        say(
            f"{'Would append' if dry_run else 'Appended'} {counted(spool.valid, 'event')}{skipped}."
        )
    if refused:
        raise _invalid_rows(spool)


def _append(realm: Realm, spool: Spool) -> int:
    realm.remember_streams()
    appended = 0
    with progress_bars() as progress:
        for batch in spool.batches():
            try:
                appended += len(realm.log.append([fields for _, fields in batch]))
            except RedisFailure as failure:
                raise RatingError(
                    f"{failure} Then import the file again: the {appended:,} or more events that "
                    "went in will count once."
                ) from None
            progress("Appending", appended, spool.valid)
    return appended


def report_reading(spool: Spool) -> None:
    for text in spool.notes:
        note(text)
    alike: Counter[str] = Counter()
    shown = 0
    for row in spool.listed:
        alike[row.error] += 1
        if alike[row.error] <= _MOST_ALIKE and shown < _MOST_SHOWN:
            shown += 1
            note(f"line {row.line}: {row.error}")
    if spool.invalid > shown:
        note(f"and {spool.invalid - shown:,} more rows")


def _invalid_rows(spool: Spool) -> RatingError:
    return RatingError(
        f"{spool.invalid:,} of {spool.invalid + spool.valid:,} rows are invalid, so none was "
        "taken. Mend them, or leave them out with --skip-invalid."
    )


def read_checked(
    file: Path, reading: Reading, rulesets: list[Ruleset], skip_invalid: bool
) -> Spool:
    """For a command that needs no realm. A row is invalid if all of the rulesets reject it."""
    with progress_bars() as progress:
        spool = read_file(file, reading.options(), Screen(rulesets), progress)
    report_reading(spool)
    if spool.invalid and not skip_invalid:
        raise _invalid_rows(spool)
    return spool
