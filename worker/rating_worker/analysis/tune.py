"""Fits a ruleset's numbers to the first 70% of a history, and scores the result on the rest.

Every trial is a whole run of the fold, so what is fitted is exactly what a realm would do.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import tomlkit
from numpy.typing import NDArray
from scipy.optimize import least_squares

from rating_worker.analysis.forecasts import EARLY_SHARE, Forecast, Forecaster, log_loss
from rating_worker.errors import RatingError, SettingError
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.tunable import KeyPath, Tunable
from rating_worker.wire.entries import Entry, Parsed, parse_all

_FEWEST_GAMES = 100
_MOST_STEPS = 16
# Slopes are measured over this share of a number's range. Over less, rounding would drown them.
_SLOPE_SPAN = 0.03
# Holds a number that few games depend on near its start, and is too weak to hold any other.
_PULL_TO_START = 3.0
# A step that gains less than this share of the loss is the last.
_LEAST_GAIN = 2e-5

_Vector = NDArray[np.float64]
_Values = dict[Tunable, float]


@dataclass(frozen=True)
class HeldOut:
    log_loss: float


@dataclass(frozen=True)
class Fitted:
    key: str
    before: float
    after: float


@dataclass(frozen=True)
class Tuning:
    games_fitted: int
    games_scored: int
    before: HeldOut
    after: HeldOut
    gain: float
    standard_error: float
    reliable: bool
    fitted: list[Fitted]
    # Key -> why it keeps its value.
    not_fitted: dict[str, str]
    rejected: int
    first_error: str | None


class _History:
    """Parsed once, and folded once for each trial."""

    def __init__(self, batches: Iterable[list[Entry]], counts: Callable[[str], bool]) -> None:
        """`counts` says by its name whether a game's forecast is wanted."""
        self._counts = counts
        # Without the fields, which the fold needs only to quote a rejected entry.
        self._batches: list[tuple[list[Entry], list[Parsed]]] = [
            ([(log_id, []) for log_id, _ in entries], parse_all(entries)) for entries in batches
        ]

    def forecasts(self, forecaster: Forecaster, games: float = math.inf) -> list[Forecast]:
        """The forecasts of the history's first `games` games."""
        found: list[Forecast] = []
        for batch in self._batches:
            found += (it for it in forecaster.fold(*batch).values() if self._counts(it.game))
            if len(found) >= games:
                return found[: int(games)]
        return found


def tunables_of(ruleset: Ruleset, game: str | None) -> list[Tunable]:
    """The numbers to fit: those of one game's table, or else of the top of the file."""
    if game not in ruleset.tables and (game or ruleset.only_listed_games):
        listed = f"Give --game with one of: {', '.join(ruleset.tables)}."
        cure = listed if ruleset.tables else f"Add a table [games.{game}], or leave out --game."
        problem = f"has no table for {game!r}" if game else "rates only games that have a table"
        raise SettingError(f"The ruleset {ruleset.name} {problem}. {cure}")
    if not (tunables := ruleset.for_game(game).tunables()):
        raise SettingError(
            f"The ruleset {ruleset.for_game(game).name} has no numbers to fit, since its points "
            "ignore what was expected. Start from bayesian, elo or glicko2."
        )
    return tunables


def tune(
    ruleset: Ruleset,
    text: str,
    batches: Iterable[list[Entry]],
    progress: Progress = unwatched,
    game: str | None = None,
) -> tuple[Tuning, str]:
    """Returns the report, and the ruleset's TOML `text` with the fitted numbers in it."""

    def counts(name: str) -> bool:
        """A table that is based on no preset follows the top of the file."""
        return name == game if game else "based_on" not in (ruleset.games or {}).get(name, {})

    def with_values(values: _Values) -> Ruleset:
        definition = ruleset.definition()
        _put(definition, ruleset, game, values)
        return Ruleset.from_definition(definition)

    tunables = tunables_of(ruleset, game)
    history, baseline = _History(batches, counts), Forecaster(ruleset)
    before, hindsight = history.forecasts(baseline), None
    # The numbers that are fitted decide no class, so one hindsight serves every trial.
    if baseline.hindsight.changes_anything:
        hindsight = baseline.hindsight
        before = history.forecasts(Forecaster(ruleset, hindsight))
    if len(before) < _FEWEST_GAMES:
        reason = f" It rejects some: {baseline.first_error}." if baseline.first_error else ""
        raise RatingError(
            f"{ruleset.for_game(game).name} rates {len(before)} of these games, and tuning needs "
            f"at least {_FEWEST_GAMES}.{reason} Come back with more."
        )
    split, trials = int(len(before) * EARLY_SHARE), 0
    # Most fits take about six steps, each with two trials for every number.
    usual_trials = 14 * len(tunables) + 6

    def tried(values: _Values, games: float = split) -> tuple[list[Forecast], str | None]:
        nonlocal trials
        trials += 1
        progress("Fitting", trials, max(usual_trials, trials + 5))
        forecaster = Forecaster(with_values(values), hindsight)
        return history.forecasts(forecaster, games), forecaster.first_error

    # Under numbers that are far off, ratings swing so wildly that no slope leads back.
    start = {t: _value(t, _place(t, t.typical)) for t in tunables}
    at_start, not_fitted = tried(start)[0], {}
    if _losses(before[:split]).sum() <= _losses(at_start).sum():
        start = {t: _value(t, _place(t, t.value)) for t in start}
        at_start = tried(start)[0]
    for tunable, value in start.items():
        far = _value(tunable, 2 if _place(tunable, value) < 1.5 else 1)
        moved, rejection = tried(start | {tunable: far}, math.inf)
        # A key that is new to the ruleset may read fields of the games that it had ignored.
        if len(moved) != len(before):
            not_fitted[tunable.key] = f"it would reject games ({rejection})"
        elif moved[:split] == at_start:
            not_fitted[tunable.key] = "none of the fitted games depends on it"
    live = {tunable: value for tunable, value in start.items() if tunable.key not in not_fitted}
    values = _fit(live, lambda values: _misses(tried(values)[0])) if live else {}
    after = history.forecasts(Forecaster(with_values(values), hindsight))
    losses = [_losses(forecasts[split:]) for forecasts in (before, after)]
    pairs = np.array([len(forecast.pairs) for forecast in before[split:]])
    gains = losses[0] - losses[1]
    gain = float(gains.sum() / pairs.sum())
    # By game and not by pair, since the pairs of one game are not independent.
    error = float(np.std(gains - gain * pairs, ddof=1) * math.sqrt(len(pairs)) / pairs.sum())
    tuning = Tuning(
        split,
        len(pairs),
        HeldOut(float(losses[0].sum() / pairs.sum())),
        HeldOut(float(losses[1].sum() / pairs.sum())),
        gain,
        error,
        gain > 2 * error,
        [Fitted(tunable.key, tunable.value, value) for tunable, value in values.items()],
        not_fitted,
        baseline.state.totals.counts["rejected"],
        baseline.first_error,
    )
    return tuning, _rewritten(text, ruleset, game, values)


def _fit(start: _Values, misses: Callable[[_Values], _Vector]) -> _Values:
    """The values with the least log loss."""
    first = np.array([_place(*item) for item in start.items()])

    def values(places: _Vector) -> _Values:
        return {t: _value(t, place) for t, place in zip(start, places.tolist(), strict=True)}

    # Gauss-Newton learns the loss's curvature from each game's own miss. So it needs a few steps,
    # where a search that sees only the total needs hundreds of trials.
    found = least_squares(
        lambda places: np.append(misses(values(places)), _PULL_TO_START * (places - first)),
        first,
        jac="3-point",
        diff_step=_SLOPE_SPAN / 1.5,
        bounds=(1, 2),
        method="dogbox",
        ftol=_LEAST_GAIN,
        xtol=1e-3,
        max_nfev=_MOST_STEPS,
    )
    return values(found.x)


def _place(tunable: Tunable, value: float) -> float:
    """Where the value lies in its range. From 1 to 2, since SciPy's steps are relative."""
    lowest, highest = tunable.lowest, tunable.highest
    if not lowest < value < highest:
        return 1 if value <= lowest else 2
    if lowest > 0:
        return 1 + math.log(value / lowest, highest / lowest)
    return 1 + (value - lowest) / (highest - lowest)


def _value(tunable: Tunable, place: float) -> float:
    lowest, highest, share = tunable.lowest, tunable.highest, place - 1
    value = (
        lowest * (highest / lowest) ** share if lowest > 0 else lowest + share * (highest - lowest)
    )
    return min(max(round(value, tunable.decimals or None), lowest), highest)


def _misses(forecasts: Iterable[Forecast]) -> _Vector:
    """Deviance residuals: their squares sum to twice the log loss, less what draws always cost."""
    least = {score: log_loss(score, score) for score in (0, 0.5, 1)}
    return np.array(
        [
            math.copysign(abs(2 * (log_loss(chance, score) - least[score])) ** 0.5, score - chance)
            for forecast in forecasts
            for chance, score in forecast.pairs
        ]
    )


def _losses(forecasts: Iterable[Forecast]) -> _Vector:
    return np.array([sum(log_loss(*pair) for pair in forecast.pairs) for forecast in forecasts])


def _rewritten(text: str, ruleset: Ruleset, game: str | None, values: _Values) -> str:
    # tomlkit would add a top-level key between the first section and the comment above it.
    for (key, *inner), old, *_ in values:
        if not (inner or game) and key not in tomlkit.parse(text):
            text = re.sub(r"(?m)^starting_rating\b.*\n", rf"\g<0>{key} = {old}\n", text, count=1)
    document = tomlkit.parse(text)
    _put(document, ruleset, game, values)
    return tomlkit.dumps(document)


def _put(definition: Any, ruleset: Ruleset, game: str | None, values: _Values) -> None:
    """Writes the values into the ruleset's definition, or into its TOML document."""
    in_force, table = ruleset.for_game(game).definition(), definition
    if game:
        table = next(it for name, it in definition["games"].items() if name.lower() == game)

    def put(path: KeyPath, value: float) -> None:
        section, known = table, in_force
        for key in path[:-1]:
            known = known[key]
            if isinstance(key, str) and key not in section:
                # A table inherits a section key by key, but a list only as a whole.
                section[key] = known if isinstance(known, list) else {}
            section = section[key]
        section[path[-1]] = value if value % 1 else int(value)

    for tunable, value in values.items():
        if value != tunable.value:
            put(tunable.path, value)
        if tunable.limit and reduce(getitem, tunable.limit, in_force) < value:
            put(tunable.limit, value)
