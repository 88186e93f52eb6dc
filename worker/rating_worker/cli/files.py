"""Commands that read a file of games."""

from collections import Counter
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from rating_worker.analysis.compare import Accuracy, Comparison, compare
from rating_worker.cli.ops import ArchiveOption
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
from rating_worker.cli.output import counted, note, progress_bars, say, show_json, show_table
from rating_worker.errors import RatingError, RedisFailure, SettingError, Unavailable
from rating_worker.importers.reading import read_file
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.maintenance.full_log import FullLog, open_archive
from rating_worker.rules.loading import load_ruleset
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


def compare_rulesets(
    where: Where,
    reading: Reading,
    rulesets: Annotated[
        list[str], typer.Argument(metavar="RULESET...", help="Presets or TOML files.")
    ],
    file: Annotated[
        Path | None, flag("file", "Take the games from here, with no Redis.", "FILE")
    ] = None,
    archive: ArchiveOption = None,
    skip_invalid: SkipInvalid = False,
    as_json: Json = False,
) -> None:
    """Show how well each ruleset would have predicted your games.

    It changes nothing.

    Examples:
      rating-worker compare petteia elo glicko2
      rating-worker compare elo my-site.toml --file games.csv
    """
    loaded = [load_ruleset(name) for name in rulesets]
    if file:
        with progress_bars() as progress:
            spool = read_file(file, reading.options(), Screen(loaded), progress)
        report_reading(spool)
        if spool.invalid and not skip_invalid:
            raise _invalid_rows(spool)
        with progress_bars() as progress:
            result = compare(loaded, spool.batches(), spool.valid, progress)
    else:
        if reading != Reading():
            raise SettingError("The options that describe a file go with --file. Add that.")
        with where.open() as realm, progress_bars() as progress:
            history, live = FullLog(realm, open_archive(realm, archive)), realm.checkpoint()
            if history.start_is_gone(live):
                note(f"{history.gap(None)} Comparing on what is left.")
            log = realm.log.view(live.position)
            result = compare(loaded, history.through(log.last_id), log.added, progress)
    if as_json:
        show_json(result)
    else:
        _show_comparison(result)
    for outcome in result.rulesets:
        if outcome.rejected:
            note(
                f"{outcome.ruleset} rejects {outcome.rejected:,}, first for {outcome.first_error}."
            )


def _show_comparison(result: Comparison) -> None:
    def scores(accuracy: Accuracy) -> list[str | None]:
        figures = (
            (accuracy.log_loss, ".4f"),
            (accuracy.brier, ".4f"),
            (accuracy.winners_called, ".1%"),
        )
        return [None if figure is None else format(figure, style) for figure, style in figures]

    say(f"Scored on the {result.games_scored:,} games that all of them rate. Lower loss is better.")
    rows: list[list[object]] = [
        [
            o.ruleset,
            f"{o.rated:,}",
            *scores(o.accuracy),
            None if o.drift is None else f"{o.drift:+z.1f}",
        ]
        for o in result.rulesets
    ]
    rows.append(["coin toss", None, *scores(result.coin_toss), None])
    show_table(["Ruleset", "Rated", "Log loss", "Brier", "Winners called", "Mean drift"], rows)
    say()
    tops = ([f"{leader.name} {leader.rating}" for leader in o.top] for o in result.rulesets)
    show_table(
        ["#", *(f"{o.ruleset} ({o.pool or 'no pool'})" for o in result.rulesets)],
        ([place, *leaders] for place, leaders in enumerate(zip_longest(*tops), 1)),
    )
