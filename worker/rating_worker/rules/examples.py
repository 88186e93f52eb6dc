"""Typical pairings for a help page, rated by the real rules."""

from dataclasses import dataclass, replace

from rating_schemas.fields import EPOCH, MAX_RATING
from rating_worker.rules.contest import endings
from rating_worker.rules.models.base import Model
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
    model = ruleset.model
    new = model.start()
    lower, middle, upper, top = (
        model.regular(min(ruleset.starting_rating + above, MAX_RATING))
        for above in (100, 300, 500, 1200)
    )
    examples = [
        _example(model, "Two newcomers", new, new),
        _example(model, "A newcomer against a regular", new, middle),
        _example(model, "Two equal regulars", middle, middle),
        _example(model, "A regular as the favourite", middle, lower),
        _example(model, "A regular as the underdog", middle, upper),
        _example(model, "Two top players", top, top),
    ]
    # Leave out an example whose rating changes equal those of an earlier one.
    distinct: dict[tuple[int, ...], Example] = {}
    for each in examples:
        distinct.setdefault((each.win, each.draw, each.loss, each.walkout), each)
    if len(distinct) == 1:
        return [replace(examples[0], pairing="Any two players")]
    return list(distinct.values())


def _example(model: Model, pairing: str, mine: Standing, theirs: Standing) -> Example:
    win, draw, loss, walkout = (
        model.rate([mine, theirs], contest, EPOCH, "")[0].rating - mine.rating
        for contest in endings((1, 1), 0)
    )
    return Example(pairing, mine.rating, theirs.rating, win, draw, loss, walkout)
