"""The command that fits a ruleset to a site's own games."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rating_worker.cli.compare import GamesFile, history_of, note_rejections
from rating_worker.cli.files import SkipInvalid
from rating_worker.cli.options import ArchiveOption, Json, Reading, Where, flag
from rating_worker.cli.output import progress_bars, say, show_json, show_table
from rating_worker.errors import RatingError, SettingError
from rating_worker.rules.loading import load_ruleset, ruleset_text

if TYPE_CHECKING:
    from rating_worker.analysis.tune import Tuning


def tune(
    where: Where,
    reading: Reading,
    ruleset: Annotated[str, typer.Argument(metavar="RULESET", help="A preset or a TOML file.")],
    out: Annotated[Path, flag("out", "Where to write the fitted ruleset.", "FILE")],
    game: Annotated[str | None, flag("game", "Fit the table of this game.", "NAME")] = None,
    file: GamesFile = None,
    archive: ArchiveOption = None,
    skip_invalid: SkipInvalid = False,
    as_json: Json = False,
) -> None:
    """Fit a ruleset's numbers to your games, and write it to a file.

    It fits on the first 70% of the games, and scores on the rest. It changes no realm.

    Examples:
      rating-worker tune elo --out my-site.toml
      rating-worker tune my-site.toml --out tuned.toml --file games.csv
      rating-worker tune my-site.toml --out tuned.toml --game cards
    """
    try:
        from rating_worker.analysis import tune as fitting
    except ModuleNotFoundError:
        raise RatingError(
            'Tuning needs the extra "tune". In the checkout, run: pip install ".[tune]"'
        ) from None
    rules, text = load_ruleset(ruleset), ruleset_text(ruleset)
    game = game and game.lower()
    # Refuses what cannot be tuned, before any game is read.
    fitting.tunables_of(rules, game)
    if out.is_dir() or not out.parent.is_dir():
        raise SettingError(f"--out got {str(out)!r}. Give a file in a folder that exists.")
    if file and file.resolve() == out.resolve():
        raise SettingError("--out would overwrite the games. Give another file.")
    with (
        history_of(where, reading, file, archive, [rules], skip_invalid) as (read, _),
        progress_bars() as progress,
    ):
        tuning, tuned = fitting.tune(rules, text, read(), progress, game)
    out.write_text(tuned, "utf-8")
    if as_json:
        show_json(tuning)
    else:
        _show(tuning, out)
    note_rejections(rules.name, tuning.rejected, tuning.first_error)


def _show(tuning: "Tuning", out: Path) -> None:
    say(
        f"Fitted on the first {tuning.games_fitted:,} games, and scored on the last "
        f"{tuning.games_scored:,}. Lower loss is better."
    )
    rows = [[each.key, f"{each.before:g}", f"{each.after:g}"] for each in tuning.fitted]
    rows.append(["Log loss", f"{tuning.before.log_loss:.4f}", f"{tuning.after.log_loss:.4f}"])
    show_table(["", "Before", "After"], rows)
    for key, why in tuning.not_fitted.items():
        say(f"{key} is not fitted: {why}.")
    gain = f"{tuning.gain:z.4f}, with a standard error of {tuning.standard_error:.4f}"
    if tuning.reliable:
        say(f"The gain is reliable: {gain}. Wrote {out}.")
    else:
        say(f"There is no reliable gain: {gain}. Wrote {out}, but your rules will do as they are.")
