"""Glicko-2's arithmetic, after Mark Glickman's "Example of the Glicko-2 system".

Stored ratings are verified to the last bit, so keep the order of operations, and `**` for squares.
"""

from collections.abc import Sequence
from math import exp, fsum, log, pi, sqrt

import msgspec

_SCALE = 173.7178
TOLERANCE = 1e-6
# Keeps an expectation off exactly 0 and 1, where the variance would be infinite.
_WIDEST_LOGIT = 30.0


class Skill(msgspec.Struct, gc=False):
    rating: float
    deviation: float
    volatility: float


class Evidence(msgspec.Struct, gc=False):
    information: float
    # Score less expected score, counting for less against an opponent whose rating is unsure.
    surprise: float


def idled(deviation: float, volatility: float, periods: float) -> float:
    """The deviation after that long without a game."""
    return sqrt(deviation**2.0 + periods * (volatility * _SCALE) ** 2.0)


def expected(gap: float, deviation: float) -> float:
    return _weighed(gap, deviation)[1]


def weigh_one(rating: float, opponent: Skill, score: float) -> Evidence:
    """What one result says about somebody of this rating."""
    weight, chance = _weighed(rating - opponent.rating, opponent.deviation)
    return Evidence(weight**2.0 * chance * (1.0 - chance), weight * (score - chance))


def weigh(rating: float, results: Sequence[tuple[Skill, float]]) -> Evidence:
    """The same for several, in any order: an erased player's alias moves their seat."""
    each = [weigh_one(rating, opponent, score) for opponent, score in results]
    return Evidence(fsum(one.information for one in each), fsum(one.surprise for one in each))


def reach(deviation: float) -> float:
    """The points that one unit of surprise is worth, to somebody left with this deviation."""
    return deviation**2 / _SCALE


def update(skill: Skill, evidence: Evidence, tau: float, periods: float) -> Skill:
    """The skill after results which took this many rating periods."""
    information, surprise = evidence.information, evidence.surprise
    phi_squared = (skill.deviation / _SCALE) ** 2.0
    volatility = _volatility(
        skill.volatility, phi_squared + 1.0 / information, (surprise / information) ** 2.0, tau
    )
    if periods:
        phi_squared += periods * volatility**2.0
    phi = 1.0 / sqrt(1.0 / phi_squared + information)
    return Skill(skill.rating + _SCALE * phi**2.0 * surprise, _SCALE * phi, volatility)


def _weighed(gap: float, deviation: float) -> tuple[float, float]:
    """How much a result against this deviation counts, and the expected score."""
    weight = 1.0 / sqrt(1.0 + 3.0 * (deviation / _SCALE / pi) ** 2.0)
    logit = weight * gap / _SCALE
    if not -_WIDEST_LOGIT < logit < _WIDEST_LOGIT:
        logit = _WIDEST_LOGIT if logit > 0 else -_WIDEST_LOGIT
    return weight, 1.0 / (1.0 + exp(-logit))


def _volatility(sigma: float, spread: float, delta_squared: float, tau: float) -> float:
    """Step 5 of the paper: where the slope is 0, by the Illinois method.

    One loop finds both ends, `a` and `b`, and then narrows them. A call for each slope is slower.
    """
    x = a = b = start = log(sigma**2.0)
    slope_a = slope_b = None
    tau_squared = tau**2.0
    while True:
        variance = exp(x)
        grown = spread + variance
        slope = variance * (delta_squared - grown) / (2.0 * grown**2.0) - (x - start) / tau_squared
        if slope_a is None:
            slope_a = slope
            x = log(delta_squared - spread) if delta_squared > spread else start - tau
            continue
        if slope_b is None:
            if slope < 0.0 and delta_squared <= spread:
                x -= tau
                continue
        elif slope * slope_b <= 0.0:
            a, slope_a = b, slope_b
        else:
            slope_a *= 0.5
        b, slope_b = x, slope
        width = a - b
        if not (abs(width) > TOLERANCE and slope_a != slope_b):
            return exp(a * 0.5)
        x = a + width * slope_a / (slope_b - slope_a)
