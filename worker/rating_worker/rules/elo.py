"""Elo's arithmetic."""

from rating_worker.rules.ruleset import Elo, KTier
from rating_worker.rules.standing import Standing

# Past this the expectation is 0 or 1 to any precision, and the power would overflow.
_WIDEST_GAP = 100_000


def expected(lead: float) -> float:
    """The lead is one's own rating less the opponent's."""
    return 0.0 if lead < -_WIDEST_GAP else 1.0 / (1.0 + 10.0 ** (-lead / 400))


def tier(rules: Elo, standing: Standing) -> KTier:
    for candidate in rules.tiers:
        if (
            (candidate.under_games is None or standing.games < candidate.under_games)
            and (candidate.rating_at_least is None or standing.rating >= candidate.rating_at_least)
            and (candidate.peak_at_least is None or standing.peak >= candidate.peak_at_least)
        ):
            break
    return candidate


def bonus(rules: Elo, lead: int, score: float) -> float:
    rule = rules.favourite_bonus
    if rule is None or lead <= rule.gap_over or score == 0.0:
        return 0.0
    points = lead / rule.gap_per_point
    return points if points < rule.at_most else rule.at_most


def change(rules: Elo, k: float, lead: int, score: float) -> float:
    """Before rounding."""
    return k * (score - expected(lead)) + bonus(rules, lead, score)
