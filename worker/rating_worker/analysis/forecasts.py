"""Folds a history under one ruleset, and notes what it expected of each game before rating it."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from rating_worker.ledger.fold import fold
from rating_worker.ledger.outcome import Outcome
from rating_worker.ledger.state import Origin, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.rebuilding.hindsight import Hindsight
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import season_of
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.scratch import Scratch
from rating_worker.wire.entries import Entry, Parsed

# One sure forecast that fails would otherwise make the log loss infinite.
LEAST_CHANCE = 1e-6
# The early part of a history. The rest shows how rules do once they have settled, or on games
# that they were not fitted to.
EARLY_SHARE = 0.7


class Forecast(NamedTuple):
    # For each pair of sides that is scored: the first one's expected score, and its real one.
    pairs: list[tuple[float, float]]
    # If false, the order of a pair's sides means nothing.
    has_first_seat: bool
    game: str


def log_loss(chance: float, score: float) -> float:
    if not LEAST_CHANCE < chance < 1.0 - LEAST_CHANCE:
        chance = min(max(chance, LEAST_CHANCE), 1.0 - LEAST_CHANCE)
    return -score * math.log(chance) - (1.0 - score) * math.log(1.0 - chance)


class Forecaster:
    """Forecasts each game by the ratings in its first pool, or in its season if it has one.

    `hindsight` is what an earlier run learned of later corrections and annulments. Without it, this
    run learns that, and its forecasts hold only if `hindsight.changes_anything` stays false.
    """

    def __init__(self, ruleset: Ruleset, hindsight: Hindsight | None = None) -> None:
        rules = ruleset.to_json()
        # The ruleset holds for the whole history, whatever the log adopts.
        self.hindsight = hindsight or Hindsight(
            Origin(rules, LAST_POSSIBLE_ID, recomputed_through=LAST_POSSIBLE_ID)
        )
        self.state, self._scratch = self.hindsight.state, None
        if hindsight:
            self._scratch = Scratch()
            origin = replace(hindsight.state.origin, ruleset_json=rules)
            self.state = WorkingState(origin, Totals(), self._scratch)
        self.first_error: str | None = None

    def fold(self, entries: Sequence[Entry], events: Sequence[Parsed]) -> dict[int, Forecast]:
        """By the index of each entry whose game stands as rated, and has a pair to score."""
        if self._scratch:
            changes = fold(self.state, entries, events, self.hindsight.for_batch(entries, events))
            self._scratch.save_records(changes)
        else:
            changes = self.hindsight.learn(entries, events)
        if changes.rejections and not self.first_error:
            self.first_error = changes.rejections[0].error
        return {
            index: forecast
            for index, outcome in enumerate(changes.outcomes)
            if outcome.name == "rated" and (forecast := self._forecast(outcome)).pairs
        }

    def _forecast(self, outcome: Outcome) -> Forecast:
        assert outcome.record and outcome.record.verdict and outcome.time
        verdict = outcome.record.verdict
        pool, *others = verdict.moves
        pool = next(filter(season_of, others), pool) if others else pool
        before = [step.old for step in outcome.steps if step.pool == pool]
        contest, game = verdict.contest, verdict.game or ""
        if verdict.learned or not before:
            before, contest = verdict.found_in(pool)
        chances = self.state.model_in(pool).predict(before, contest, outcome.time)
        if len(before) == 2:
            return Forecast([(chances[0][1], contest.scores[0])], contest.has_first_seat, game)
        # Among more players a shared place often means no contest, as when several do not finish.
        places = contest.places
        pairs = [
            (chances[first][second], float(places[first] < places[second]))
            for first, second in combinations(range(len(places)), 2)
            if places[first] != places[second]
        ]
        return Forecast(pairs, False, game)
