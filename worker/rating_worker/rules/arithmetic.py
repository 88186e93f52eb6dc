"""The arithmetic of a standing: its start, its limits, and what corrections do to it."""

import math
from datetime import datetime

from msgspec.structs import replace

from rating_schemas import RatingSet
from rating_worker.rules import elo, glicko2
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing

# White's and black's.
SCORES = {"white": (1.0, 0.0), "black": (0.0, 1.0), "draw": (0.5, 0.5)}

# A true half, such as 11 * (0.5 - 10/11), can come out of floating point a hair short.
_HALF = 0.5 + 1e-9


def whole(points: float) -> int:
    """The nearest whole point, halves away from zero."""
    return int(points + _HALF) if points >= 0 else int(points - _HALF)


def is_provisional(ruleset: Ruleset, games: int, deviation: float | None) -> bool:
    if (counted := ruleset.elo or ruleset.flat) is not None:
        return games < counted.provisional_under_games
    assert ruleset.glicko2
    rules = ruleset.glicko2
    return (deviation or rules.starting_deviation) >= rules.provisional_from_deviation


def newcomer(ruleset: Ruleset, rating: int | None = None, games: int | None = None) -> Standing:
    """Where a player without a standing starts. A guest may bring a rating and a game count."""
    start = ruleset.starting_rating
    rating = start if rating is None else rating
    games = games or 0
    provisional = is_provisional(ruleset, games, None)
    return Standing(rating, games, 0, 0, 0, max(start, rating), provisional, "")


def flat_points(ruleset: Ruleset, score: float) -> int:
    assert ruleset.flat
    return ruleset.flat.win if score == 1 else ruleset.flat.draw if score else ruleset.flat.loss


def skill_after(
    ruleset: Ruleset, mine: Standing, theirs: Standing, score: float, at: datetime
) -> glicko2.Skill:
    """Before the cap and the floor. A game takes no time: only idleness grows a deviation."""
    rules = ruleset.glicko2
    assert rules
    results = [(glicko2.skill_at(rules, theirs, at), score)]
    skill = glicko2.update(glicko2.skill_at(rules, mine, at), results, rules.tau, periods=0)
    return glicko2.within_limits(rules, skill)


def capped(ruleset: Ruleset, change: float) -> float:
    cap = ruleset.largest_change
    return change if cap is None else max(-cap, min(change, cap))


def floored(ruleset: Ruleset, rating: float) -> float:
    floor = ruleset.lowest_rating
    return rating if floor is None or rating > floor else floor


def after_takeback(
    ruleset: Ruleset, standing: Standing, delta: int, score: float, log_id: str
) -> Standing:
    """Undoes one game's points and counts. A `rating.set` since may have lowered the counts."""
    exact = standing.exact_rating
    after = floored(ruleset, (standing.rating if exact is None else exact) - delta)
    rating = whole(after)
    games = max(standing.games - 1, 0)
    return replace(
        standing,
        rating=rating,
        exact_rating=None if exact is None else float(after),
        games=games,
        wins=max(standing.wins - (score == 1), 0),
        draws=max(standing.draws - (score == 0.5), 0),
        losses=max(standing.losses - (score == 0), 0),
        provisional=is_provisional(ruleset, games, standing.deviation),
        log_id=log_id,
    )


def after_set(
    ruleset: Ruleset, old: Standing | None, event: RatingSet, computer: bool, log_id: str
) -> Standing:
    base = old or Standing(event.rating, 0, 0, 0, 0, event.rating, False, log_id)
    games = base.games if event.games is None else event.games
    exact = deviation = volatility = None
    if rules := ruleset.glicko2:
        # A computer's rating is declared, not estimated, so it is as certain as ratings get.
        unknown = rules.lowest_deviation if computer else rules.starting_deviation
        skill = glicko2.Skill(
            float(event.rating),
            (base.deviation or unknown) if event.deviation is None else event.deviation,
            event.volatility or base.volatility or rules.starting_volatility,
        )
        exact, deviation, volatility = glicko2.within_limits(rules, skill)
    return Standing(
        event.rating,
        games,
        base.wins if event.wins is None else event.wins,
        base.draws if event.draws is None else event.draws,
        base.losses if event.losses is None else event.losses,
        max(base.peak, event.rating) if event.peak is None else event.peak,
        is_provisional(ruleset, games, deviation),
        log_id,
        exact,
        deviation,
        volatility,
        base.played_at if rules else None,
    )


def forecast(ruleset: Ruleset, mine: Standing, theirs: Standing, at: datetime) -> float:
    """The score to expect. Flat points have no curve of their own, so they borrow Elo's."""
    if rules := ruleset.glicko2:
        me, them = glicko2.skill_at(rules, mine, at), glicko2.skill_at(rules, theirs, at)
        return glicko2.expected(me.rating - them.rating, math.hypot(me.deviation, them.deviation))
    return elo.expected(mine.rating - theirs.rating)
