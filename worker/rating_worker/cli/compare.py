"""The command that scores rulesets against each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from rating_worker.analysis.calibration_plot import calibration_svg
from rating_worker.analysis.compare import Accuracy, Comparison, compare
from rating_worker.cli.files import SkipInvalid, read_checked
from rating_worker.cli.options import ArchiveOption, Json, Reading, Where, flag
from rating_worker.cli.output import note, progress_bars, safe, say, show_json, show_table
from rating_worker.errors import SettingError
from rating_worker.operations.rebuilding.placing import in_time_order
from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.history.handing_over import whole_history
from rating_worker.wire.entries import Entry
from rating_worker.wire.ids import START

GamesFile = Annotated[Path | None, flag("file", "Take the games from here, with no Redis.", "FILE")]


def compare_rulesets(
    where: Where,
    reading: Reading,
    rulesets: Annotated[
        list[str], typer.Argument(metavar="RULESET...", help="Presets or TOML files.")
    ],
    file: GamesFile = None,
    plot: Annotated[Path | None, flag("plot", "Draw the calibration as SVG.", "FILE")] = None,
    archive: ArchiveOption = None,
    skip_invalid: SkipInvalid = False,
    as_json: Json = False,
) -> None:
    """Show how well each ruleset would have predicted your games.

    It changes nothing.

    Examples:
      rating-worker compare bayesian elo glicko2
      rating-worker compare elo my-site.toml --file games.csv --plot calibration.svg
    """
    loaded = [load_ruleset(name) for name in rulesets]
    with (
        history_of(where, reading, file, archive, loaded, skip_invalid) as (read, total),
        progress_bars() as progress,
    ):
        result = compare(loaded, read, total, progress)
    # An edited or tuned file may have kept the name of the ruleset that it came from.
    names = [ruleset.name for ruleset in loaded]
    labels = names if len(set(names)) == len(names) else list(map(safe, rulesets))
    if as_json:
        show_json(result)
    else:
        _show_comparison(labels, result)
    for label, score in zip(labels, result.rulesets, strict=True):
        note_rejections(label, score.rejected, score.first_error)
    if plot:
        plot.write_text(calibration_svg(labels, result.rulesets), "utf-8")


@contextmanager
def history_of(
    where: Where,
    reading: Reading,
    file: Path | None,
    archive: Path | None,
    rulesets: list[Ruleset],
    skip_invalid: bool,
) -> Iterator[tuple[Callable[[], Iterator[list[Entry]]], int]]:
    """Yields a function that reads the file's or else the realm's entries, and a rough count."""
    if file:
        spool = read_checked(file, reading, rulesets, skip_invalid)
        yield spool.batches, spool.valid
        return
    if reading != Reading():
        raise SettingError("The options that describe a file go with --file. Add that.")
    with where.open() as realm:
        history, live = whole_history(realm, archive), realm.head()
        if history.surely_has_a_gap(live):
            note(f"{history.gap(None)} Going on with what is left.")
        log = realm.log.view(live.position)
        has_backfill = live.origin and live.origin.recomputed_through != START

        def read() -> Iterator[list[Entry]]:
            return copy(history).through(log.last_id)

        yield in_time_order(read) if has_backfill else read, log.added


def note_rejections(ruleset: str, rejected: int, first_error: str | None) -> None:
    if rejected:
        note(f"{ruleset} rejects {rejected:,}, first for {first_error}.")


def _show_comparison(labels: list[str], result: Comparison) -> None:
    scored = f"the {result.games_scored:,} games that all of them rate"
    if result.pairs_scored != result.games_scored:
        scored = f"{result.pairs_scored:,} pairs of sides in {scored}"
    say(f"Scored on {scored}. Lower loss is better.")
    labelled = list(zip(labels, result.rulesets, strict=True))
    rows = [
        [label, f"{o.rated:,}", *_scores(o.accuracy), _figure(o.drift, "+z.1f"), _late(o.accuracy)]
        for label, o in labelled
    ]
    rows.append(["coin toss", None, *_scores(result.coin_toss), None, _late(result.coin_toss)])
    figures = ["Log loss", "Brier", "Winners called"]
    show_table(["Ruleset", "Rated", *figures, "Mean drift", "Loss, last 30%"], rows)
    if result.games:
        say()
        show_table(
            ["Game", "Ruleset", "Scored", *figures, "Loss, last 30%"],
            (
                [each.game, label, f"{each.games_scored:,}", *_scores(accuracy), _late(accuracy)]
                for each in result.games
                for label, accuracy in zip(labels, each.accuracies, strict=True)
            ),
        )
    say()
    tops = ([f"{leader.name} {leader.rating}" for leader in o.top] for o in result.rulesets)
    show_table(
        ["#", *(f"{label} ({o.pool or 'no pool'})" for label, o in labelled)],
        ([place, *leaders] for place, leaders in enumerate(zip_longest(*tops), 1)),
    )
    say()
    say("Calibration: the mean predicted score, the mean real score, and how many forecasts.")
    cells = [
        {t.lowest: f"{t.predicted:.2f} {t.real:.2f} {t.forecasts:>7,}" for t in score.calibration}
        for score in result.rulesets
    ]
    show_table(
        ["Predicted", *labels],
        (
            [f"{lowest:.1f} to {lowest + 0.1:.1f}", *(column.get(lowest) for column in cells)]
            for lowest in sorted(set().union(*cells))
        ),
    )


def _scores(accuracy: Accuracy) -> list[str | None]:
    losses = [_figure(loss, ".4f") for loss in (accuracy.log_loss, accuracy.brier)]
    return [*losses, _figure(accuracy.winners_called, ".1%")]


def _late(accuracy: Accuracy) -> str | None:
    return _figure(accuracy.late_log_loss, ".4f")


def _figure(value: float | None, style: str) -> str | None:
    return None if value is None else format(value, style)
