"""The command that scores rulesets against each other."""

from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from rating_worker.analysis.compare import Accuracy, Comparison, compare
from rating_worker.cli.files import SkipInvalid, read_checked
from rating_worker.cli.ops import ArchiveOption
from rating_worker.cli.options import (
    Json,
    Reading,
    Where,
    flag,
)
from rating_worker.cli.output import note, progress_bars, say, show_json, show_table
from rating_worker.errors import SettingError
from rating_worker.maintenance.full_log import FullLog, open_archive
from rating_worker.rules.loading import load_ruleset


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
        spool = read_checked(file, reading, loaded, skip_invalid)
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
