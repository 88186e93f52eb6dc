"""Folds one history under several rulesets, and scores how well each foresaw the games."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass

from rating_worker.analysis.forecasts import EARLY_SHARE, Forecast, Forecaster, log_loss
from rating_worker.ledger.listing import board_rating
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import all_time_pool, season_of
from rating_worker.wire.entries import Entry, parse_all


@dataclass(frozen=True)
class Accuracy:
    """None where there was no game to score."""

    log_loss: float | None
    brier: float | None
    winners_called: float | None
    # On the last 30% of the games.
    late_log_loss: float | None


@dataclass(frozen=True)
class Leader:
    name: str
    rating: int


@dataclass(frozen=True)
class Tenth:
    """The forecasts from `lowest` to a tenth more, with their mean expected and real score."""

    lowest: float
    forecasts: int
    predicted: float
    real: float


@dataclass(frozen=True)
class RulesetScore:
    ruleset: str
    rated: int
    rejected: int
    first_error: str | None
    accuracy: Accuracy
    # The mean of all all-time standings, less the starting rating.
    drift: float | None
    # The pool with the most players, or its latest season.
    pool: str | None
    top: list[Leader]
    # Without the tenths that no forecast fell in.
    calibration: list[Tenth]


@dataclass(frozen=True)
class GameScore:
    game: str
    games_scored: int
    # One for each ruleset, in their order.
    accuracies: list[Accuracy]


@dataclass(frozen=True)
class Comparison:
    games_scored: int
    coin_toss: Accuracy
    rulesets: list[RulesetScore]
    # Pairs of sides. They outnumber the games only if some games had more than two sides.
    pairs_scored: int
    # The most played first. Empty if all are one game.
    games: list[GameScore]


class _Scorer:
    """Adds up how one ruleset's forecasts turned out."""

    def __init__(self) -> None:
        self.games = self.pairs = self._decisive = 0
        self._log_loss = self._brier = self._called = self._coin_brier = 0.0
        # The pairs and the log loss so far, before each game.
        self._running = array("d")
        # For each tenth: how many forecasts, and the sums of the expected and the real scores.
        self._tenths = [[0.0, 0.0, 0.0] for _ in range(10)]

    def add(self, forecasts: list[Forecast]) -> None:
        pairs, loss, running = self.pairs, self._log_loss, list[float]()
        scored: list[tuple[float, float]] = []
        mirrored: list[tuple[float, float]] = []
        for own, has_first_seat, _ in forecasts:
            running += pairs, loss
            pairs += len(own)
            scored += own
            for chance, score in own:
                loss += log_loss(chance, score)
            if not has_first_seat:
                mirrored += ((1 - chance, 1 - score) for chance, score in own)
        self.games, self.pairs, self._log_loss = self.games + len(forecasts), pairs, loss
        self._running.extend(running)
        self._brier += sum([(chance - score) ** 2 for chance, score in scored])
        self._coin_brier += sum([(0.5 - score) ** 2 for _, score in scored])
        called = [
            0.5 if p == 0.5 else (p > 0.5) == (real == 1) for p, real in scored if real != 0.5
        ]
        self._decisive, self._called = self._decisive + len(called), self._called + sum(called)
        for chance, score in scored + mirrored:
            sums = self._tenths[int(chance * 10) if chance < 1 else 9]
            sums[0] += 1.0
            sums[1] += chance
            sums[2] += score

    def accuracy(self) -> Accuracy:
        if not self.pairs:
            return Accuracy(None, None, None, None)
        called = self._called / self._decisive if self._decisive else None
        split = 2 * int(self.games * EARLY_SHARE)
        early_pairs, early_loss = self._running[split : split + 2]
        late = (self._log_loss - early_loss) / (self.pairs - early_pairs)
        return Accuracy(self._log_loss / self.pairs, self._brier / self.pairs, called, late)

    def coin_toss(self) -> Accuracy:
        if not self.pairs:
            return self.accuracy()
        loss, called = log_loss(0.5, 1), 0.5 if self._decisive else None
        return Accuracy(loss, self._coin_brier / self.pairs, called, loss)

    def calibration(self) -> list[Tenth]:
        return [
            Tenth(index / 10, int(count), predicted / count, real / count)
            for index, (count, predicted, real) in enumerate(self._tenths)
            if count
        ]


def _score(forecaster: Forecaster, scorer: _Scorer) -> RulesetScore:
    state = forecaster.state
    ruleset, totals, accounts = state.ruleset, state.totals, state.accounts
    all_time = [
        (pool, standing.rating)
        for account in accounts.values()
        for pool, standing in account.standings.items()
        if not season_of(pool)
    ]
    gains = [rating - ruleset.for_pool(pool).starting_rating for pool, rating in all_time]
    players = Counter(pool for pool, _ in all_time)
    fullest = max(totals.pools, key=players.__getitem__, default=None)
    pool = max((each for each in totals.pools if all_time_pool(each) == fullest), default=None)
    rows = (
        (rating, player_id)
        for player_id, account in accounts.items()
        if pool and (rating := board_rating(state, player_id, account, pool)) is not None
    )
    return RulesetScore(
        ruleset.name,
        totals.counts["rated"],
        totals.counts["rejected"],
        forecaster.first_error,
        scorer.accuracy(),
        sum(gains) / len(gains) if gains else None,
        pool,
        [Leader(accounts[who].name or who, rating) for rating, who in heapq.nlargest(10, rows)],
        scorer.calibration(),
    )


def compare(
    rulesets: Sequence[Ruleset],
    read: Callable[[], Iterable[list[Entry]]],
    total: int,
    progress: Progress = unwatched,
) -> Comparison:
    """Only the games that stand, and that all of the rulesets rate, are scored."""
    forecasters = [Forecaster(ruleset) for ruleset in rulesets]
    found = _compare(forecasters, read(), total, progress)
    if any(each.hindsight.changes_anything for each in forecasters):
        # Later entries changed earlier games, so fold again with those changes known.
        informed = [Forecaster(each.state.ruleset, each.hindsight) for each in forecasters]
        return _compare(informed, read(), total, progress)
    return found


def _compare(
    forecasters: list[Forecaster], batches: Iterable[list[Entry]], total: int, progress: Progress
) -> Comparison:
    # Each list has one scorer for each ruleset.
    overall = [_Scorer() for _ in forecasters]
    by_game = defaultdict[str, list[_Scorer]](lambda: [_Scorer() for _ in forecasters])
    played, done = Counter[str](), 0
    for entries in batches:
        events = parse_all(entries)
        forecasts = [forecaster.fold(entries, events) for forecaster in forecasters]
        rated_by_all = sorted(set.intersection(*map(set, forecasts)))
        columns = [[own[index] for index in rated_by_all] for own in forecasts]
        games = Counter(forecast.game for forecast in columns[0])
        played.update(games)
        # Most histories have one game, and scoring that apart as well would double the work.
        if len(played) > 1:
            if not by_game:
                # All that has been scored so far belongs to the first game.
                by_game[next(iter(played))] = deepcopy(overall)
            for game in games:
                for scorer, column in zip(by_game[game], columns, strict=True):
                    scorer.add([forecast for forecast in column if forecast.game == game])
        for scorer, column in zip(overall, columns, strict=True):
            scorer.add(column)
        done += len(entries)
        progress("Comparing", done, max(total, done))
    scores, first = list(map(_score, forecasters, overall)), overall[0]
    each_game = [
        GameScore(game, count, [scorer.accuracy() for scorer in by_game[game]])
        for game, count in played.most_common()
        if game in by_game
    ]
    return Comparison(first.games, first.coin_toss(), scores, first.pairs, each_game)
