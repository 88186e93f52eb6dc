"""Elo, with K by tiers and an optional bonus for the favourite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from rating_worker.rules.contest import Contest, parties
from rating_worker.rules.models.base import (
    Model,
    ModelSection,
    expected,
    mean,
    placed,
    side_ratings,
    signed,
    whole,
)
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.models.whole_points import WholePointModel
from rating_worker.rules.sections import Count, Points, Positive, Rating, Section
from rating_worker.rules.standing import Standing
from rating_worker.rules.tunable import Tunable

_MOST_REMEMBERED = 20_000
# Two means over the other sides: score less expected score, and the favourite's bonus.
_Terms = tuple[float, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class KTier(Section):
    k: Positive
    under_games: Count | None = None
    rating_at_least: Rating | None = None
    peak_at_least: Rating | None = None

    @property
    def conditions(self) -> list[str]:
        limits = (
            ("under {} rated games", self.under_games),
            ("rated {} or more", self.rating_at_least),
            ("a peak of {} or more", self.peak_at_least),
        )
        return [wording.format(limit) for wording, limit in limits if limit is not None]

    def __str__(self) -> str:
        return f"K is {self.k:g}: {' and '.join(self.conditions) or 'the standard value'}"


@dataclass(frozen=True, slots=True, kw_only=True)
class FavouriteBonus(Section):
    gap_over: Points
    gap_per_point: Positive
    at_most: Positive


@dataclass(frozen=True, slots=True, kw_only=True)
class Elo(ModelSection):
    tiers: Annotated[tuple[KTier, ...], Field(min_length=1)]
    provisional_under_games: Count = 0
    favourite_bonus: FavouriteBonus | None = None
    margin_weight: Annotated[float, Field(ge=0, le=10)] | None = None

    def __post_init__(self) -> None:
        if self.tiers[-1].conditions or not all(tier.conditions for tier in self.tiers[:-1]):
            raise ValueError("give every tier a condition except the last, which has only k")

    def model(self, limits: Limits) -> Model:
        return EloModel(limits, self)


class EloModel(WholePointModel):
    def __init__(self, limits: Limits, rules: Elo) -> None:
        super().__init__(limits, rules.provisional_under_games)
        self._rules = rules
        self.reads_margin = rules.margin_weight is not None
        # Most two-player games repeat the ending and rating gap of an earlier one, often its Ks
        # too.
        self._duel_terms = lru_cache(_MOST_REMEMBERED)(self._terms)
        self._duel_points = lru_cache(_MOST_REMEMBERED)(self._points_in_duel)

    def points(self, standings: Sequence[Standing], contest: Contest) -> Sequence[int]:
        if len(standings) == 2:
            first, second = standings
            lead = first.rating - second.rating
            return self._duel_points(contest, lead, self._tier(first).k, self._tier(second).k)
        ks = [self._tier(standing).k for standing in standings]
        return self._points(contest, ks, self._terms(contest, side_ratings(standings, contest)))

    def _points_in_duel(self, contest: Contest, lead: int, *ks: float) -> list[int]:
        return self._points(contest, ks, self._duel_terms(contest, (lead, 0)))

    def _points(self, contest: Contest, ks: Sequence[float], terms: list[_Terms]) -> list[int]:
        weight = self._weight(contest)
        return [
            whole(k * weight * surprise + bonus)
            for k, (surprise, bonus) in zip(ks, terms, strict=True)
        ]

    def _terms(self, contest: Contest, ratings: Sequence[float]) -> list[_Terms]:
        """Each seat's terms, from the sides' ratings. Only differences between ratings matter."""
        advantage, terms = self.advantage(contest), list[_Terms]()
        for side, pairings, players in parties(contest):
            surprises, bonuses = [], []
            for other, score in pairings:
                lead = ratings[side] - ratings[other]
                surprises.append(score - expected(lead + (-advantage if side else advantage)))
                bonuses.append(self._bonus(lead, score))
            terms += [(mean(surprises), mean(bonuses))] * players
        return terms

    def _weight(self, contest: Contest) -> float:
        """What K is multiplied by."""
        weight = self._rules.margin_weight
        return 1 + weight * math.log(contest.margin) if weight else 1.0

    def _tier(self, standing: Standing) -> KTier:
        for tier in self._rules.tiers:
            if (
                (tier.under_games is None or standing.games < tier.under_games)
                and (tier.rating_at_least is None or standing.rating >= tier.rating_at_least)
                and (tier.peak_at_least is None or standing.peak >= tier.peak_at_least)
            ):
                break
        return tier

    def _bonus(self, lead: float, score: float) -> float:
        rule = self._rules.favourite_bonus
        if rule is None or lead <= rule.gap_over or score == 0.0:
            return 0.0
        return min(lead / rule.gap_per_point, rule.at_most)

    def tunables(self) -> list[Tunable]:
        rules = self._rules
        return [
            *(
                Tunable(("elo", "tiers", index, "k"), tier.k, 2, 400, typical=25, decimals=1)
                for index, tier in enumerate(rules.tiers)
            ),
            Tunable(
                ("elo", "margin_weight"), rules.margin_weight or 0, 0, 10, typical=0, decimals=2
            ),
            self.tunable_advantage(),
        ]

    def regular(self, rating: int) -> Standing:
        standing = super().regular(rating)
        games = max(standing.games, *(tier.under_games or 0 for tier in self._rules.tiers))
        return self.judged(replace(standing, games=games))

    def working(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[tuple[list[str], float]]:
        ratings = side_ratings(standings, contest)
        terms = self._terms(contest, ratings)
        felt, weight = [ratings[0] + self.advantage(contest), *ratings[1:]], self._weight(contest)
        worked: list[tuple[list[str], float]] = []
        for seat, standing in enumerate(standings):
            side, score, tier = contest.side_of[seat], contest.scores[seat], self._tier(standing)
            surprise, bonus = terms[seat]
            mine, chance, steps = _shown(ratings[side]), abs(score - surprise), []
            if len(contest.sides[side]) > 1:
                steps.append(f"The side's rating is the mean of its players': {mine}.")
            if len(ratings) == 2:
                mine = _shown(felt[side])
                theirs, lead = _shown(felt[1 - side]), ratings[side] - ratings[1 - side]
                formula = f"1 / (1 + 10^(({theirs} - {mine}) / 400))"
                steps.append(f"Expected score: {formula} = {chance:.4f}.")
                about_bonus = f"Bonus for the favourite by {_shown(lead)}"
                scored = f"A {contest.finishes[seat]} scores {score:g}"
            else:
                others = f"the {len(ratings) - 1} other sides"
                steps.append(f"Expected score, as the mean against {others}: {chance:.4f}.")
                about_bonus = "Bonus for the favourite, as the mean against them"
                scored = placed(contest, seat)
            steps.append(f"{tier} (rated games before this one: {standing.games}).")
            formula = f"{tier.k:g} x ({score:.4g} - {chance:.4f})"
            if weight != 1:
                steps.append(
                    f"A margin of {contest.margin:g} multiplies K by "
                    f"1 + {self._rules.margin_weight:g} x ln({contest.margin:g}) = {weight:.4f}."
                )
                formula = f"{weight:.4f} x {formula}"
            if bonus:
                steps.append(f"{about_bonus}: {bonus:g}.")
                formula += f" + {bonus:g}"
            change = tier.k * weight * surprise + bonus
            result = f"{signed(change, '.3f')}, rounded to {signed(whole(change))}"
            steps.append(f"{scored}: {formula} = {result}.")
            worked.append((steps, whole(change)))
        return worked

    def describe(self) -> list[str | list[str]]:
        text: list[str | list[str]] = [
            "A win scores 1, a draw 0.5 and a loss 0. Your expected score is what you would score "
            "on average against this opponent, going by the two ratings: "
            "1 / (1 + 10^((theirs - yours) / 400)).",
            "Your rating moves by K x (score - expected), so K is the most that a result can be "
            "worth. The first line that fits you decides your K:",
            [f"{tier}." for tier in self._rules.tiers],
        ]
        if weight := self._rules.margin_weight:
            text.append(
                f"A wide margin counts for more: K is multiplied by 1 + {weight:g} x ln(margin), "
                "where the margin is the distance between the two scores, and at least 1."
            )
        if bonus := self._rules.favourite_bonus:
            text.append(
                f"A favourite by more than {bonus.gap_over} who wins or draws also gets the gap "
                f"divided by {bonus.gap_per_point:g}, at most {bonus.at_most:g}. "
                "The underdog pays none of it."
            )
        text.append(
            "The total is rounded once, to the nearest whole point, with halves away from zero."
        )
        return [*text, *self.describe_provisional()]


def _shown(rating: float) -> str:
    return f"{rating:.2f}".removesuffix(".00")
