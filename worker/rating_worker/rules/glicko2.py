"""Glicko-2's arithmetic, after Mark Glickman's "Example of the Glicko-2 system"."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from rating_worker.rules.ruleset import Glicko2
from rating_worker.rules.standing import Standing

_SCALE = 173.7178
_TOLERANCE = 1e-6
# Keeps an expectation off exactly 0 and 1, where the variance would be infinite.
_WIDEST_LOGIT = 30.0
_DAY = timedelta(days=1)


class Skill(NamedTuple):
    rating: float
    deviation: float
    volatility: float


def idle_days(standing: Standing, at: datetime) -> float:
    return max((at - standing.played_at) / _DAY, 0) if standing.played_at else 0


def skill_at(rules: Glicko2, standing: Standing, at: datetime) -> Skill:
    """The standing as a game at this time finds it: less certain for the time spent idle."""
    deviation = standing.deviation or rules.starting_deviation
    volatility = standing.volatility or rules.starting_volatility
    periods = idle_days(standing, at) * rules.periods_per_day
    grown = math.sqrt(deviation**2 + periods * (volatility * _SCALE) ** 2)
    rating = standing.rating if standing.exact_rating is None else standing.exact_rating
    return within_limits(rules, Skill(rating, grown, volatility))


def within_limits(rules: Glicko2, skill: Skill) -> Skill:
    deviation = min(max(skill.deviation, rules.lowest_deviation), rules.highest_deviation)
    volatility = min(max(skill.volatility, _TOLERANCE), rules.highest_volatility)
    return Skill(skill.rating, deviation, volatility)


def expected(gap: float, deviation: float) -> float:
    logit = _weight(deviation) * gap / _SCALE
    return 1 / (1 + math.exp(-min(max(logit, -_WIDEST_LOGIT), _WIDEST_LOGIT)))


def update(
    skill: Skill, results: Sequence[tuple[Skill, float]], tau: float, periods: float
) -> Skill:
    """The skill after these (opponent, score) results, which took this many rating periods."""
    information = surprise = 0.0
    for opponent, score in results:
        weight = _weight(opponent.deviation)
        expectation = expected(skill.rating - opponent.rating, opponent.deviation)
        information += weight**2 * expectation * (1 - expectation)
        surprise += weight * (score - expectation)
    phi = skill.deviation / _SCALE
    volatility = _volatility(skill.volatility, phi, 1 / information, surprise / information, tau)
    new_phi = 1 / math.sqrt(1 / (phi**2 + periods * volatility**2) + information)
    return Skill(skill.rating + _SCALE * new_phi**2 * surprise, _SCALE * new_phi, volatility)


def _weight(deviation: float) -> float:
    return 1 / math.sqrt(1 + 3 * (deviation / _SCALE / math.pi) ** 2)


def _volatility(sigma: float, phi: float, variance: float, delta: float, tau: float) -> float:
    """Step 5 of the paper: the root of `slope`, by the Illinois method."""
    start = math.log(sigma**2)
    spread = phi**2 + variance

    def slope(x: float) -> float:
        grown = spread + math.exp(x)
        return math.exp(x) * (delta**2 - grown) / (2 * grown**2) - (x - start) / tau**2

    a = start
    if delta**2 > spread:
        b = math.log(delta**2 - spread)
    else:
        b = start - tau
        while slope(b) < 0:
            b -= tau
    slope_a, slope_b = slope(a), slope(b)
    while abs(b - a) > _TOLERANCE and slope_a != slope_b:
        c = a + (a - b) * slope_a / (slope_b - slope_a)
        slope_c = slope(c)
        if slope_c * slope_b <= 0:
            a, slope_a = b, slope_b
        else:
            slope_a /= 2
        b, slope_b = c, slope_c
    return math.exp(a / 2)
