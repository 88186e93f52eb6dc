"""Glicko-2, one game at a time. A game takes no time: only idleness grows a deviation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from rating_schemas import RatingSet
from rating_worker.rules.contest import Contest, parties
from rating_worker.rules.models import glicko2_maths as maths
from rating_worker.rules.models.base import (
    Model,
    ModelSection,
    Played,
    mean,
    placed,
    signed,
    whole,
)
from rating_worker.rules.models.glicko2_maths import (
    SCALE,
    TOLERANCE,
    Evidence,
    Skill,
    update,
    weigh_one,
)
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.sections import Positive
from rating_worker.rules.standing import Standing, common_part
from rating_worker.rules.tunable import Tunable

_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Glicko2(ModelSection):
    starting_deviation: Positive
    lowest_deviation: Positive
    highest_deviation: Positive
    provisional_from_deviation: Positive
    starting_volatility: Annotated[float, Field(ge=0.001, le=1)]
    highest_volatility: Annotated[float, Field(ge=0.001, le=1)]
    tau: Annotated[float, Field(ge=0.01, le=5)]
    periods_per_day: Annotated[float, Field(ge=0, le=10_000)]

    def __post_init__(self) -> None:
        if not self.lowest_deviation <= self.starting_deviation <= self.highest_deviation:
            raise ValueError("put starting_deviation from lowest_deviation to highest_deviation")
        if self.starting_volatility > self.highest_volatility:
            raise ValueError("put starting_volatility at or under highest_volatility")

    def model(self, limits: Limits) -> Model:
        return Glicko2Model(limits, self)


class GlickoStanding(Standing, frozen=True):
    exact_rating: float
    deviation: float
    volatility: float
    # The end of the latest game, from which idle time is measured.
    played_at: datetime | None = None

    tag = "volatility"
    announced = ("exact_rating", "deviation", "volatility")


class Glicko2Model(Model):
    standing = GlickoStanding

    def __init__(self, limits: Limits, rules: Glicko2) -> None:
        super().__init__(limits)
        self._rules = rules

    def is_provisional(self, standing: Standing) -> bool:
        return self._skill(standing).deviation >= self._rules.provisional_from_deviation

    def unrounded(self, standing: Standing) -> float:
        return self._skill(standing).rating

    def tunables(self) -> list[Tunable]:
        rules = self._rules
        return [
            Tunable(
                ("glicko2", "starting_deviation"),
                rules.starting_deviation,
                rules.lowest_deviation,
                rules.highest_deviation,
                typical=200,
                decimals=0,
            ),
            Tunable(
                ("glicko2", "starting_volatility"),
                rules.starting_volatility,
                0.001,
                0.5,
                typical=0.06,
                decimals=4,
                limit=("glicko2", "highest_volatility"),
            ),
            self.tunable_advantage(),
        ]

    def regular(self, rating: int) -> Standing:
        skill = Skill(rating, self._rules.lowest_deviation, self._rules.starting_volatility)
        return self._holding(super().regular(rating), skill, None)

    def carried_over(self, earlier: Standing, time: datetime) -> Standing:
        """Certainty carries over into the season by the same share as the rating."""
        new, share = super().carried_over(earlier, time), self.limits.carry_over
        skill = self._skill_at(earlier, time)
        variance = share * skill.deviation**2 + (1 - share) * self._rules.starting_deviation**2
        return self._holding(new, Skill(new.rating, math.sqrt(variance), skill.volatility), None)

    def set(self, old: Standing | None, event: RatingSet, computer: bool, log_id: str) -> Standing:
        rules, new = self._rules, super().set(old, event, computer, log_id)
        known = old if type(old) is GlickoStanding else None
        # A computer's rating is declared, not estimated, so it is as certain as ratings get.
        unknown = rules.lowest_deviation if computer else rules.starting_deviation
        # Somebody who edits an export changes the rating, and may overlook the exact one.
        unrounded = event.exact_rating
        rating = (
            event.rating if unrounded is None or whole(unrounded) != event.rating else unrounded
        )
        deviation, volatility = self._limited(
            (known.deviation if known else unknown) if event.deviation is None else event.deviation,
            event.volatility or self._skill(known or new).volatility,
        )
        skill = Skill(rating, deviation, volatility)
        return self._holding(new, skill, event.played_at or _played_at(known or new))

    def rate(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> list[Standing]:
        rules, skills, after = self._rules, [], list[Standing]()
        for old in standings:
            skills.append(self._skill_at(old, time))
        for seat, evidence in enumerate(_evidence(self._sides(skills, contest), contest)):
            old, skill, finish = standings[seat], skills[seat], contest.finishes[seat]
            moved, deviation, volatility = update(skill, evidence, rules.tau)
            deviation, volatility = self._limited(deviation, volatility)
            unrounded = float(self.settled(skill.rating, moved - skill.rating, contest.left[seat]))
            rating = whole(unrounded)
            played_at = old.played_at if type(old) is GlickoStanding else None
            after.append(
                GlickoStanding(
                    rating,
                    old.games + 1,
                    old.wins + 1 if finish == "win" else old.wins,
                    old.draws + 1 if finish == "draw" else old.draws,
                    old.losses + 1 if finish == "loss" else old.losses,
                    rating if rating > old.peak else old.peak,
                    deviation >= rules.provisional_from_deviation,
                    log_id,
                    unrounded,
                    deviation,
                    volatility,
                    played_at if played_at and played_at > time else time,
                )
            )
        return after

    def revised(self, now: Standing, was: Played, will: Played, points: int) -> Standing:
        """Fully redoes the player's latest game. For an older game, moves only the rating."""
        new = super().revised(now, was, will, points)
        if type(new) is GlickoStanding:
            new = replace(new, exact_rating=new.exact_rating + points)
        # A restored game that is the player's only game is also their latest.
        is_latest = self._is_latest(now, was.after) or bool(will.finish and not now.games)
        if is_latest:
            new = self._with_skill_of(will.after, new)
            if now.peak == was.after.peak:
                new = replace(new, peak=max(will.after.peak, new.rating))
        if not new.games and (will.after.games or not is_latest):
            new = self._with_skill_of(self.start(new.rating), new)
        return new

    def _is_latest(self, now: Standing, then: Standing) -> bool:
        """Whether no game followed `then`. A game changes the deviation, unless at its minimum."""
        present, past = self._skill(now), self._skill(then)
        return (
            (now.games <= then.games or present.deviation > self._rules.lowest_deviation)
            and _played_at(now) == _played_at(then)
            and math.isclose(present.deviation, past.deviation)
            and math.isclose(present.volatility, past.volatility)
        )

    def _with_skill_of(self, source: Standing, standing: Standing) -> Standing:
        """`standing` with the skill of `source`, but its own rounded rating, counts and peak."""
        skill = self._skill(source)
        skill.rating += standing.rating - source.rating
        return self._holding(standing, skill, _played_at(source))

    def predict(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[list[float]]:
        sides = self._sides([self._skill_at(standing, time) for standing in standings], contest)
        return [
            [
                maths.expected(us.rating - them.rating, math.hypot(us.deviation, them.deviation))
                for them in sides
            ]
            for us in sides
        ]

    def working(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[tuple[list[str], float]]:
        skills = [self._skill_at(standing, time) for standing in standings]
        sides = self._sides(skills, contest)
        evidence = _evidence(sides, contest)
        worked = []
        for seat, (standing, me) in enumerate(zip(standings, skills, strict=True)):
            side, score = contest.side_of[seat], contest.scores[seat]
            idle_days = max((time - (_played_at(standing) or time)) / _DAY, 0)
            steps = [
                f"Rating {me.rating:.2f} with deviation {me.deviation:.2f}, "
                f"after {idle_days:.1f} idle days."
            ]
            if len(contest.sides[side]) > 1:
                steps.append(
                    f"The side's rating is the mean of its players': {sides[side].rating:.2f}."
                )
            if len(sides) == 2:
                them = sides[1 - side]
                against = f"against {them.rating:.2f} with deviation {them.deviation:.2f}"
                scored = f"A {contest.finishes[seat]} scores {score:g}"
            else:
                against = f"as the mean against the {len(sides) - 1} other sides"
                scored = placed(contest, seat)
            _, surprise, chance = evidence[seat]
            moved, deviation, volatility = update(me, evidence[seat], self._rules.tau)
            reach = maths.reach(deviation)
            deviation, volatility = self._limited(deviation, volatility)
            off, counts = signed(score - chance, ".4f"), signed(surprise, ".4f")
            move = signed(moved - me.rating, ".2f")
            steps += [
                f"Expected score {against}: {chance:.4f}.",
                f"{scored}. That is {off} from what was expected, which "
                f"counts as {counts}, since an unsure opponent says less.",
                f"The deviation becomes {deviation:.2f}, and the volatility {volatility:.5f}.",
                f"The higher the deviation, the more a surprise is worth: here {reach:.2f} points "
                f"x {counts}, which moves the rating by {move}.",
            ]
            worked.append((steps, moved - me.rating))
        return worked

    def describe(self) -> list[str | list[str]]:
        rules = self._rules
        return [
            "Ratings follow Glicko-2. A win scores 1, a draw 0.5 and a loss 0. Your expected score "
            "is what you would score on average against this opponent, and your rating moves by "
            "how far you did better or worse than that.",
            "Each rating has a deviation, which says how unsure it is: the higher it is, the "
            f"further a game moves you. It starts at {rules.starting_deviation:g}, shrinks with "
            f"each game, and stays from {rules.lowest_deviation:g} to {rules.highest_deviation:g}. "
            "Time without a game makes it grow, but only when your next game is rated.",
            "A rating is provisional, and off the leaderboard, while its deviation after your last "
            f"game is {rules.provisional_from_deviation:g} or more. In the examples, a regular has "
            f"the lowest deviation, {rules.lowest_deviation:g}.",
        ]

    def _sides(self, skills: list[Skill], contest: Contest) -> list[Skill]:
        """Each side's skill for the expected score: team means, and any first-side advantage."""
        if self.limits.first_side_advantage and (advantage := self.advantage(contest)):
            return [replace(skills[0], rating=skills[0].rating + advantage), skills[1]]
        return skills if len(skills) == len(contest.sides) else _teams(skills, contest)

    def _skill_at(self, standing: Standing, time: datetime) -> Skill:
        """The skill at `time`, with the deviation grown by the time since the last game."""
        rules = self._rules
        if type(standing) is GlickoStanding:
            rating, played_at = standing.exact_rating, standing.played_at
            deviation, volatility = standing.deviation, standing.volatility
        else:
            rating, played_at = standing.rating, None
            deviation, volatility = rules.starting_deviation, rules.starting_volatility
        days = (time - played_at) / _DAY if played_at and played_at < time else 0.0
        variance = deviation**2.0 + days * rules.periods_per_day * (volatility * SCALE) ** 2.0
        return Skill(rating, *self._limited(math.sqrt(variance), volatility))

    def _skill(self, standing: Standing) -> Skill:
        if type(standing) is GlickoStanding:
            return Skill(standing.exact_rating, standing.deviation, standing.volatility)
        rules = self._rules
        return Skill(standing.rating, rules.starting_deviation, rules.starting_volatility)

    def _limited(self, deviation: float, volatility: float) -> tuple[float, float]:
        rules = self._rules
        if deviation < rules.lowest_deviation:
            deviation = rules.lowest_deviation
        elif deviation > rules.highest_deviation:
            deviation = rules.highest_deviation
        if volatility < TOLERANCE:
            volatility = TOLERANCE
        elif volatility > rules.highest_volatility:
            volatility = rules.highest_volatility
        return deviation, volatility

    def _holding(self, standing: Standing, skill: Skill, played_at: datetime | None) -> Standing:
        common = common_part(replace(standing, rating=whole(skill.rating)))
        own = float(skill.rating), skill.deviation, skill.volatility, played_at
        return self.judged(GlickoStanding(*common, *own))


def _played_at(standing: Standing) -> datetime | None:
    return standing.played_at if type(standing) is GlickoStanding else None


def _teams(skills: list[Skill], contest: Contest) -> list[Skill]:
    """A team has its players' mean rating, and the root of the mean of their squared deviations."""
    teams = [skills[seats.start : seats.stop] for seats in contest.sides]
    return [
        Skill(
            mean([player.rating for player in team]),
            math.sqrt(mean([player.deviation**2 for player in team])),
            volatility=0,
        )
        for team in teams
    ]


def _evidence(sides: list[Skill], contest: Contest) -> list[Evidence]:
    """Each seat's evidence, averaged over the other sides so that a game counts as one result."""
    found, others = list[Evidence](), len(sides) - 1
    for side, pairings, players in parties(contest):
        if others == 1:
            them, score = sides[1 - side], pairings[0][1]
            own = weigh_one(sides[side].rating - them.rating, them.deviation, score)
        else:
            results = [(sides[other], score) for other, score in pairings]
            information, surprise, chance = maths.weigh(sides[side].rating, results)
            own = information / others, surprise / others, chance / others
        found += (own,) * players
    return found
