"""Glicko-2's arithmetic, after Mark Glickman's "Example of the Glicko-2 system"."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_SCALE = 173.7178
TOLERANCE = 1e-6
# Keeps an expectation off exactly 0 and 1, where the variance would be infinite.
_WIDEST_LOGIT = 30.0


class Skill(NamedTuple):
    rating: float
    deviation: float
    volatility: float


class Evidence(NamedTuple):
    information: float
    # Score less expected score, counting for less against an opponent whose rating is unsure.
    surprise: float


def idled(skill: Skill, periods: float) -> Skill:
    grown = math.sqrt(skill.deviation**2 + periods * (skill.volatility * _SCALE) ** 2)
    return Skill(skill.rating, grown, skill.volatility)


def expected(gap: float, deviation: float) -> float:
    logit = _weight(deviation) * gap / _SCALE
    return 1 / (1 + math.exp(-min(max(logit, -_WIDEST_LOGIT), _WIDEST_LOGIT)))


def weigh(rating: float, results: Sequence[tuple[Skill, float]]) -> Evidence:
    """What these (opponent, score) results say about somebody of this rating."""
    information, surprise = [], []
    for opponent, score in results:
        weight = _weight(opponent.deviation)
        expectation = expected(rating - opponent.rating, opponent.deviation)
        information.append(weight**2 * expectation * (1 - expectation))
        surprise.append(weight * (score - expectation))
    # The same in any order, since an erased player's alias moves their seat.
    return Evidence(math.fsum(information), math.fsum(surprise))


def reach(deviation: float) -> float:
    """The points that one unit of surprise is worth, to somebody left with this deviation."""
    return deviation**2 / _SCALE


def update(skill: Skill, evidence: Evidence, tau: float, periods: float) -> Skill:
    """The skill after results which took this many rating periods."""
    information, surprise = evidence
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
    while abs(b - a) > TOLERANCE and slope_a != slope_b:
        c = a + (a - b) * slope_a / (slope_b - slope_a)
        slope_c = slope(c)
        if slope_c * slope_b <= 0:
            a, slope_a = b, slope_b
        else:
            slope_a /= 2
        b, slope_b = c, slope_c
    return math.exp(a / 2)
