"""The rules in words. Every number comes from the functions that rate the game."""

from datetime import datetime

from rating_worker.rules import arithmetic, elo, glicko2
from rating_worker.rules.rater import Rater
from rating_worker.rules.ruleset import KTier, Ruleset
from rating_worker.rules.standing import Standing

RESULT_WORDS = {1.0: "win", 0.5: "draw", 0.0: "loss"}


def explain_reason(ruleset: Ruleset, reason: str) -> str:
    return {
        "offline": "It was played offline, and only online games are rated.",
        "pass_and_play": "It was played on one device, and only online games are rated.",
        "computer_seat": "One seat was a computer's, and games against computers are not rated.",
        "abandoned": "Nobody finished it.",
        "timeout_takeover": "A bot took over a seat whose timer ran out.",
        "aborted": "It was aborted.",
        "too_few_moves": f"It had fewer than {ruleset.minimum_half_moves} half-moves.",
        "not_rated": "It was set up as a casual game.",
        "guest": "One seat was a guest's, and games with guests are not rated.",
        "rate_limited": (
            f"It ended less than {ruleset.seconds_between_rated_games:g} seconds "
            "from a rated game of one of its players."
        ),
        "rated": "It was a finished, rated online game.",
    }[reason]


def describe_tier(tier: KTier) -> str:
    conditions = [
        wording.format(limit)
        for wording, limit in (
            ("under {} rated games", tier.under_games),
            ("rated {} or more", tier.rating_at_least),
            ("a peak of {} or more", tier.peak_at_least),
        )
        if limit is not None
    ]
    return " and ".join(conditions) or "the standard value"


def explain_change(
    ruleset: Ruleset, mine: Standing, theirs: Standing, score: float, walkout: bool, at: datetime
) -> list[str]:
    """One seat's change in one pool, a sentence a step."""
    before: float = mine.rating
    change: float
    if ruleset.elo:
        steps, change = _elo_steps(ruleset, mine, theirs, score)
    elif ruleset.glicko2:
        before = glicko2.skill_at(ruleset.glicko2, mine, at).rating
        steps, change = _glicko2_steps(ruleset, mine, theirs, score, at)
    else:
        change = arithmetic.flat_points(ruleset, score)
        steps = [f"A {RESULT_WORDS[score]} is worth {change:+}."]
    if walkout and score == 0 and ruleset.walkout_penalty:
        change -= ruleset.walkout_penalty
        steps.append(f"Leaving the game costs {ruleset.walkout_penalty} more: {change:+g}.")
    limited = arithmetic.capped(ruleset, change)
    if limited != change:
        steps.append(f"One game moves at most {ruleset.largest_change}: {limited:+g}.")
    if arithmetic.floored(ruleset, before + limited) != before + limited:
        steps.append(f"No rating falls under {ruleset.lowest_rating}.")
    after = Rater(ruleset).after_game(mine, theirs, score, walkout, at, "").rating
    steps.append(f"New rating: {mine.rating} to {after} ({after - mine.rating:+}).")
    return steps


def _elo_steps(
    ruleset: Ruleset, mine: Standing, theirs: Standing, score: float
) -> tuple[list[str], int]:
    rules = ruleset.elo
    assert rules
    lead = mine.rating - theirs.rating
    expected, tier = elo.expected(lead), elo.tier(rules, mine)
    steps = [
        f"Expected score: 1 / (1 + 10^(({theirs.rating} - {mine.rating}) / 400)) = {expected:.4f}.",
        f"K is {tier.k:g}: {describe_tier(tier)} (rated games before this one: {mine.games}).",
    ]
    formula = f"{tier.k:g} x ({score:g} - {expected:.4f})"
    if bonus := elo.bonus(rules, lead, score):
        steps.append(f"Bonus for the favourite by {lead}: {bonus:g}.")
        formula += f" + {bonus:g}"
    unrounded = elo.change(rules, tier.k, lead, score)
    change = arithmetic.whole(unrounded)
    steps.append(
        f"A {RESULT_WORDS[score]} scores {score:g}: {formula} = {unrounded:+.3f}, "
        f"rounded to {change:+}."
    )
    return steps, change


def _glicko2_steps(
    ruleset: Ruleset, mine: Standing, theirs: Standing, score: float, at: datetime
) -> tuple[list[str], float]:
    rules = ruleset.glicko2
    assert rules
    me, them = glicko2.skill_at(rules, mine, at), glicko2.skill_at(rules, theirs, at)
    after = arithmetic.skill_after(ruleset, mine, theirs, score, at)
    expected = glicko2.expected(me.rating - them.rating, them.deviation)
    change = after.rating - me.rating
    return [
        f"Rating {me.rating:.2f} with deviation {me.deviation:.2f}, "
        f"after {glicko2.idle_days(mine, at):.1f} idle days.",
        f"Expected score against {them.rating:.2f} with deviation {them.deviation:.2f}: "
        f"{expected:.4f}.",
        f"A {RESULT_WORDS[score]} scores {score:g}, which moves the rating by {change:+.2f}.",
        f"The deviation becomes {after.deviation:.2f}, and the volatility {after.volatility:.5f}.",
    ], change
