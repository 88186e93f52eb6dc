"""Typical pairings for a help page, rated by the real rules."""

from dataclasses import dataclass

from rating_schemas import RatingSet
from rating_schemas.fields import EPOCH, MAX_RATING
from rating_worker.rules.arithmetic import after_set, newcomer
from rating_worker.rules.rater import Rater
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.standing import Standing


@dataclass(frozen=True)
class Example:
    pairing: str
    yours: int
    theirs: int
    win: int
    draw: int
    loss: int
    walkout: int


def worked_examples(ruleset: Ruleset) -> list[Example]:
    new = newcomer(ruleset)
    lower, middle, upper, top = (_regular(ruleset, above) for above in (100, 300, 500, 1200))
    return [
        _example(ruleset, "Two newcomers", new, new),
        _example(ruleset, "A newcomer against a regular", new, middle),
        _example(ruleset, "Two equal regulars", middle, middle),
        _example(ruleset, "A regular as the favourite", middle, lower),
        _example(ruleset, "A regular as the underdog", middle, upper),
        _example(ruleset, "Two top players", top, top),
    ]


def _regular(ruleset: Ruleset, above_start: int) -> Standing:
    tiers = ruleset.elo.tiers if ruleset.elo else ()
    standing = RatingSet(
        event_id="example",
        player_id="example",
        pool="example",
        rating=min(ruleset.starting_rating + above_start, MAX_RATING),
        games=max([100, *(tier.under_games or 0 for tier in tiers)]),
        deviation=ruleset.glicko2.lowest_deviation if ruleset.glicko2 else None,
    )
    return after_set(ruleset, None, standing, False, "")


def _example(ruleset: Ruleset, pairing: str, mine: Standing, theirs: Standing) -> Example:
    rater = Rater(ruleset)
    win, draw, loss, walkout = (
        rater.after_game(mine, theirs, score, left, EPOCH, "").rating - mine.rating
        for score, left in ((1, False), (0.5, False), (0, False), (0, True))
    )
    return Example(pairing, mine.rating, theirs.rating, win, draw, loss, walkout)
