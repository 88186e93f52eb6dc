"""Folds one history under several rulesets, and scores how well each foresaw the games."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rating_worker.ledger.entries import Entry, Parsed, parse_all
from rating_worker.ledger.fold import fold
from rating_worker.ledger.state import Origin, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.progress import Progress, unwatched
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.log import LAST_POSSIBLE_ID
from rating_worker.store.scratch import Scratch

# One sure forecast that fails would otherwise make the log loss infinite.
_LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class Accuracy:
    """None where there was no game to score."""

    log_loss: float | None
    brier: float | None
    winners_called: float | None


@dataclass(frozen=True)
class Leader:
    name: str
    rating: int


@dataclass(frozen=True)
class RulesetScore:
    ruleset: str
    rated: int
    rejected: int
    first_error: str | None
    accuracy: Accuracy
    # The mean of all standings, less the starting rating.
    drift: float | None
    # The pool with the most players.
    pool: str | None
    top: list[Leader]


@dataclass(frozen=True)
class Comparison:
    games_scored: int
    coin_toss: Accuracy
    rulesets: list[RulesetScore]


class _Scorer:
    def __init__(self) -> None:
        self.games = self._decisive = 0
        self._log_loss = self._brier = self._called = 0.0

    def add(self, chance: float, score: float) -> None:
        self.games += 1
        held = min(max(chance, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
        self._log_loss -= score * math.log(held) + (1 - score) * math.log(1 - held)
        self._brier += (chance - score) ** 2
        if score != 0.5:
            self._decisive += 1
            self._called += 0.5 if chance == 0.5 else (chance > 0.5) == (score == 1)

    def accuracy(self) -> Accuracy:
        if not self.games:
            return Accuracy(None, None, None)
        called = self._called / self._decisive if self._decisive else None
        return Accuracy(self._log_loss / self.games, self._brier / self.games, called)


class _Contender:
    def __init__(self, ruleset: Ruleset) -> None:
        self.scorer = _Scorer()
        self._scratch = Scratch()
        self._state = WorkingState(
            Origin(ruleset.to_json(), LAST_POSSIBLE_ID), Totals(), self._scratch
        )
        self._first_error: str | None = None

    def forecasts(
        self, entries: list[Entry], events: list[Parsed]
    ) -> dict[str, tuple[float, float]]:
        """Log id -> the first side's expected and real score, for each game that it rates."""
        changes = fold(self._state, entries, events)
        self._scratch.save_records(changes)
        if changes.rejections and not self._first_error:
            self._first_error = changes.rejections[0].error
        found = {}
        for outcome in changes.outcomes:
            if outcome.name == "rated" and (record := outcome.record) and record.verdict:
                contest = record.verdict.contest
                before = [move.before for move in next(iter(record.verdict.moves.values()))]
                chance = self._state.model.predict(before, contest, record.at)[0][1]
                found[record.log_id] = chance, contest.scores[0]
        return found

    def outcome(self) -> RulesetScore:
        ruleset, totals, accounts = self._state.ruleset, self._state.totals, self._state.accounts
        ratings = [s.rating for account in accounts.values() for s in account.standings.values()]
        pool = max(
            totals.pools,
            key=lambda name: sum(name in account.standings for account in accounts.values()),
            default=None,
        )
        rows = (
            (rating, player_id)
            for player_id, account in accounts.items()
            if pool and (rating := self._state.board_rating(player_id, account, pool)) is not None
        )
        return RulesetScore(
            ruleset.name,
            totals.counts["rated"],
            totals.counts["rejected"],
            self._first_error,
            self.scorer.accuracy(),
            sum(ratings) / len(ratings) - ruleset.starting_rating if ratings else None,
            pool,
            [Leader(accounts[who].name or who, rating) for rating, who in heapq.nlargest(10, rows)],
        )


def compare(
    rulesets: Sequence[Ruleset],
    batches: Iterable[list[Entry]],
    total: int,
    progress: Progress = unwatched,
) -> Comparison:
    contenders = [_Contender(ruleset) for ruleset in rulesets]
    coin, done = _Scorer(), 0
    for entries in batches:
        events = parse_all(entries)
        forecasts = [contender.forecasts(entries, events) for contender in contenders]
        for log_id, (_, score) in forecasts[0].items():
            if all(log_id in others for others in forecasts):
                coin.add(0.5, score)
                for contender, own in zip(contenders, forecasts, strict=True):
                    contender.scorer.add(*own[log_id])
        done += len(entries)
        progress("Comparing", done, max(total, done))
    return Comparison(coin.games, coin.accuracy(), [each.outcome() for each in contenders])
