"""Glicko-2's arithmetic, after Mark Glickman's "Example of the Glicko-2 system".

Stored ratings are verified to the last bit, so keep the order of operations, and `**` for squares.
The functions are few and long, because calls are a large part of their time.
"""

from collections.abc import Sequence
from math import exp, fsum, log, pi, sqrt

import msgspec

SCALE = 173.7178
TOLERANCE = 1e-6


class Skill(msgspec.Struct, gc=False):
    rating: float
    deviation: float
    volatility: float


# What results say: their information, their surprise, and the score that was expected. Surprise is
# score less expected score, counting for less against an opponent whose rating is unsure.
Evidence = tuple[float, float, float]


def expected(gap: float, deviation: float) -> float:
    _, _, chance = weigh_one(gap, deviation, 0.0)
    return chance


def weigh_one(gap: float, deviation: float, score: float) -> Evidence:
    """The evidence of one result, for a player `gap` ahead of an opponent with this deviation."""
    weight = 1.0 / sqrt(1.0 + 3.0 * (deviation / SCALE / pi) ** 2.0)
    logit = weight * gap / SCALE
    # At a chance of exactly 0 or 1 the variance would be infinite.
    if logit > 30.0:
        logit = 30.0
    elif logit < -30.0:
        logit = -30.0
    chance = 1.0 / (1.0 + exp(-logit))
    return weight**2.0 * chance * (1.0 - chance), weight * (score - chance), chance


def weigh(rating: float, results: Sequence[tuple[Skill, float]]) -> Evidence:
    """The summed evidence. Order must not matter, since erasing a player can move their seat."""
    each = [weigh_one(rating - them.rating, them.deviation, score) for them, score in results]
    information, surprise, chance = map(fsum, zip(*each, strict=True))
    return information, surprise, chance


def reach(deviation: float) -> float:
    """The points that one unit of surprise is worth, to somebody left with this deviation."""
    return deviation**2 / SCALE


def update(
    skill: Skill, evidence: Evidence, tau: float, periods: int = 0
) -> tuple[float, float, float]:
    """The rating, deviation and volatility after results which took this many rating periods.

    Games use 0 periods. The paper's worked example, which tests this function, uses 1.
    """
    information, surprise, _ = evidence
    phi_squared = (skill.deviation / SCALE) ** 2.0
    spread, delta_squared = phi_squared + 1.0 / information, (surprise / information) ** 2.0

    # Step 5 of the paper: `a` and `b` close in on where its f is 0. `at_a` is twice f(a), and so
    # on: doubling saves a multiplication, and is exact in floating point.
    damping = tau**2.0 * 0.5
    a = start = log(skill.volatility**2.0)
    grown = spread + (variance := exp(a))
    at_a = variance * (delta_squared - grown) / grown**2.0
    b = log(delta_squared - spread) if delta_squared > spread else start - tau
    while True:
        grown = spread + (variance := exp(b))
        at_b = variance * (delta_squared - grown) / grown**2.0 - (b - start) / damping
        if not at_b < 0.0 or delta_squared > spread:
            break
        b -= tau
    while ((width := a - b) > TOLERANCE or width < -TOLERANCE) and at_a != at_b:
        c = a + width * at_a / (at_b - at_a)
        grown = spread + (variance := exp(c))
        at_c = variance * (delta_squared - grown) / grown**2.0 - (c - start) / damping
        if at_c * at_b <= 0.0:
            a, at_a = b, at_b
        else:
            at_a *= 0.5
        b, at_b = c, at_c
    volatility = exp(a * 0.5)

    if periods:
        phi_squared += periods * volatility**2.0
    phi = 1.0 / sqrt(1.0 / phi_squared + information)
    return skill.rating + SCALE * phi**2.0 * surprise, SCALE * phi, volatility
