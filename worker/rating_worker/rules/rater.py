"""What a game does to a standing."""

from datetime import datetime
from functools import lru_cache, partial

from rating_worker.rules import elo
from rating_worker.rules.arithmetic import (
    capped,
    flat_points,
    floored,
    is_provisional,
    skill_after,
    whole,
)
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing

_REMEMBERED_CASES = 2**14
# One object for each common rating stays in the processor's cache; one for each player does not.
_COMMON_UNDER = 4000
_COMMON_RATINGS = tuple(range(_COMMON_UNDER))


class Rater:
    """Keep one for many games: under Elo or flat points, it works each case out only once."""

    def __init__(self, ruleset: Ruleset) -> None:
        self._ruleset = ruleset
        self._whole_points = lru_cache(_REMEMBERED_CASES)(partial(_whole_points, ruleset))

    def after_game(
        self,
        mine: Standing,
        theirs: Standing,
        score: float,
        walkout: bool,
        at: datetime,
        log_id: str,
    ) -> Standing:
        ruleset = self._ruleset
        exact = deviation = volatility = played_at = None
        if ruleset.glicko2 is None:
            k = 0 if ruleset.elo is None else elo.tier(ruleset.elo, mine).k
            lead = mine.rating - theirs.rating
            rating = mine.rating + self._whole_points(k, lead, score, walkout)
            if ruleset.lowest_rating is not None:
                rating = int(floored(ruleset, rating))
        else:
            before = mine.rating if mine.exact_rating is None else mine.exact_rating
            unlimited, deviation, volatility = skill_after(ruleset, mine, theirs, score, at)
            change = _settled(ruleset, unlimited - before, score, walkout)
            exact = float(floored(ruleset, before + change))
            rating, played_at = whole(exact), max(at, mine.played_at or at)
        if 0 <= rating < _COMMON_UNDER:
            rating = _COMMON_RATINGS[rating]
        games = mine.games + 1
        return Standing(
            rating,
            games,
            mine.wins + 1 if score == 1.0 else mine.wins,
            mine.draws + 1 if score == 0.5 else mine.draws,
            mine.losses + 1 if score == 0.0 else mine.losses,
            rating if rating > mine.peak else mine.peak,
            is_provisional(ruleset, games, deviation),
            log_id,
            exact,
            deviation,
            volatility,
            played_at,
        )


def _whole_points(ruleset: Ruleset, k: float, lead: int, score: float, walkout: bool) -> int:
    rules = ruleset.elo
    points = whole(elo.change(rules, k, lead, score)) if rules else flat_points(ruleset, score)
    return int(_settled(ruleset, points, score, walkout))


def _settled(ruleset: Ruleset, change: float, score: float, walkout: bool) -> float:
    if walkout and score == 0:
        change -= ruleset.walkout_penalty
    return capped(ruleset, change)
