"""A Gaussian filter over each player's lasting skill and fading form. It needs no tuning.

It works in logits. docs/models.md has its formulas. Sums over players and sides use `fsum`, since
an erased player's alias moves their seat, and stored ratings are verified to the last bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import asinh, exp, fsum, pi, sqrt
from typing import Annotated, Any

import msgspec
from msgspec.structs import astuple, replace
from pydantic import Field

from rating_schemas import RatingSet
from rating_worker.rules.contest import Contest, Learned, parties
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import (
    Model,
    ModelSection,
    Played,
    expected_scores,
    mean,
    placed,
    signed,
    whole,
)
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.seats import is_neutral, margin_of
from rating_worker.rules.sections import Count, Positive
from rating_worker.rules.standing import Standing, common_part
from rating_worker.rules.tunable import Tunable

POINTS_A_LOGIT = 173.72
_DAY = timedelta(days=1)
# The rise in 1 / variance from one even game. Used to estimate an imported rating's deviation.
_USUAL_INFORMATION = 0.2
# The deviation, in points, of a computer, and the lowest that is estimated from a game count.
_SUREST = 60
_Logits = Annotated[float, Field(ge=0, le=10)]
_Spread = Annotated[float, Field(ge=0.01, le=10)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Bayesian(ModelSection):
    """The preset says what each key means."""

    skill_deviation: _Spread = 0.7
    drift_per_year: _Logits = 0.2
    drift_per_game: _Logits = 0.02
    form_deviation: _Spread = 0.5
    form_days: Annotated[float, Field(ge=0.01, le=100_000)] = 450
    newcomer_handicap: _Logits = 0.4
    experience_gain: _Logits = 1.2
    experience_games: Positive = 40
    margin_scale: _Logits = 1.9
    margin_damping: _Spread = 0.6
    margin_precision: _Spread = 0.45
    margin_memory_games: Annotated[int, Field(ge=1, le=1_000_000)] = 1000
    field_weight: Annotated[float, Field(ge=0, le=1000)] = 2
    advantage_deviation: _Logits = 0.3
    advantage_drift: _Logits = 0.002
    provisional_from_deviation: Positive = 100
    settled_after_games: Count = 15

    def model(self, limits: Limits) -> Model:
        return BayesianModel(limits, self)


class BayesianStanding(Standing, frozen=True):
    # These two are in points.
    estimate: float
    deviation: float
    # The last five fields of a `_Belief`.
    internals: tuple[float, ...]
    played_at: datetime | None = None

    tag = "estimate"
    announced = ("estimate", "deviation")

    def exported(self) -> dict[str, Any]:
        return super().exported() | {"internals": [*self.internals, self.rating]}


class _Belief(msgspec.Struct, gc=False):
    """In logits. The strength is skill plus form plus experience, and 0 at the starting rating."""

    strength: float
    form: float
    skill_variance: float
    form_variance: float
    covariance: float
    # Games of experience. Unlike `Standing.games`, it carries over seasons, and merges do not add.
    games: float

    @property
    def variance(self) -> float:
        return self.skill_variance + 2.0 * self.covariance + self.form_variance


class _Pool(msgspec.Struct, gc=False):
    advantage: float
    advantage_variance: float
    usual_margin: float
    games_with_scores: float


class BayesianModel(Model):
    standing = BayesianStanding
    learns = True

    def __init__(self, limits: Limits, rules: Bayesian) -> None:
        super().__init__(limits)
        self._rules = rules
        advantage = (limits.first_side_advantage or 0) / POINTS_A_LOGIT
        self._unlearned = advantage, rules.advantage_deviation**2, 0.0, 0.0
        self._start = float(limits.starting_rating)
        self._form_variance = rules.form_deviation**2.0
        self._drifts = rules.drift_per_year**2.0 / 365.0, rules.drift_per_game**2.0

    def rate(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> list[Standing]:
        return self.rate_and_learn(standings, contest, time, log_id)[0]

    def rate_and_learn(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> tuple[list[Standing], Learned]:
        beliefs, pool = self._beliefs(standings, time), self._pool(contest)
        self._update(beliefs, contest, pool)
        after, rules = list[Standing](), self._rules
        for seat, belief in enumerate(beliefs):
            old, finish, left = standings[seat], contest.finishes[seat], contest.left[seat]
            estimate = self._start + POINTS_A_LOGIT * belief.strength
            change = _change(old, estimate, contest, seat)
            rating = int(self.settled(old.rating, change, left))
            played_at = old.played_at if type(old) is BayesianStanding else None
            deviation = POINTS_A_LOGIT * sqrt(belief.variance)
            after.append(
                BayesianStanding(
                    rating,
                    old.games + 1,
                    old.wins + 1 if finish == "win" else old.wins,
                    old.draws + 1 if finish == "draw" else old.draws,
                    old.losses + 1 if finish == "loss" else old.losses,
                    rating if rating > old.peak else old.peak,
                    deviation >= rules.provisional_from_deviation
                    and self._is_unsure(deviation, belief.games),
                    log_id,
                    estimate - self.limits.walkout_penalty if left else estimate,
                    deviation,
                    astuple(belief)[1:],
                    played_at if played_at and played_at > time else time,
                )
            )
        return after, astuple(pool)

    def _beliefs(self, standings: Sequence[Standing], time: datetime) -> list[_Belief]:
        """Each player's belief at `time`, after idle time and the newcomer handicap are applied."""
        rules, beliefs = self._rules, []
        for standing in standings:
            beliefs.append(belief := self._belief(standing))
            if type(standing) is not BayesianStanding:
                if any(type(other) is BayesianStanding for other in standings):
                    belief.strength -= rules.newcomer_handicap
            elif played_at := standing.played_at:
                days = (time - played_at) / _DAY if played_at < time else 0.0
                kept = exp(-days / rules.form_days)
                belief.strength -= belief.form * (1.0 - kept)
                belief.form *= kept
                belief.covariance *= kept
                faded = self._form_variance * (1.0 - kept * kept)
                belief.form_variance = kept * kept * belief.form_variance + faded
                belief.skill_variance += self._drifts[0] * days + self._drifts[1]
        return beliefs

    def _belief(self, standing: Standing) -> _Belief:
        start, rules = self._start, self._rules
        if type(standing) is BayesianStanding:
            return _Belief((standing.estimate - start) / POINTS_A_LOGIT, *standing.internals)
        variances = rules.skill_deviation**2.0, self._form_variance
        return _Belief((standing.rating - start) / POINTS_A_LOGIT, 0.0, *variances, 0.0, 0.0)

    def _pool(self, contest: Contest) -> _Pool:
        return _Pool(*(contest.learned or self._unlearned))

    def _update(self, beliefs: list[_Belief], contest: Contest, pool: _Pool) -> None:
        """Changes the beliefs and the pool to what they are after the game."""
        rules, sides = self._rules, _sides(beliefs, contest, pool)
        shown_lead = self._lead_shown(contest, pool) if contest.has_scores else None
        weight = (1.0 + rules.field_weight) / (len(sides) - 1.0 + rules.field_weight)
        seat = 0
        for side, pairings, players in parties(contest):
            (strength, variance), surprises, informations = sides[side], [], []
            for other, score in pairings:
                lead, both = strength - sides[other][0], variance + sides[other][1]
                if shown_lead is None:
                    chance, trust = _chance(lead, both)
                    surprise = trust * (score - chance)
                    information = trust * trust * chance * (1.0 - chance)
                else:
                    information = 1.0 / (1.0 / rules.margin_precision + both)
                    surprise = information * ((-shown_lead if side else shown_lead) - lead)
                # Surprise and information both include the side's own variance. Take it out here,
                # since it must enter only once for all pairings, in `step` and `gain`.
                share = weight / (1.0 - variance * information)
                surprises.append(share * surprise)
                informations.append(share * information)
            if not side and contest.has_first_seat and not contest.neutral:
                pool.advantage_variance += rules.advantage_drift**2.0
                pool.advantage_variance /= 1.0 + pool.advantage_variance * information
                pool.advantage += pool.advantage_variance * surprise
            size, total = len(contest.sides[side]), fsum(informations)
            step = fsum(surprises) / ((1.0 + variance * total) * size)
            gain = total / ((1.0 + variance * total) * size * size)
            for belief in beliefs[seat : (seat := seat + players)]:
                of_skill = belief.skill_variance + belief.covariance
                of_form = belief.form_variance + belief.covariance
                belief.strength += (of_skill + of_form) * step + self._experience(belief.games)
                belief.form += of_form * step
                belief.skill_variance -= of_skill * of_skill * gain
                belief.form_variance -= of_form * of_form * gain
                belief.covariance -= of_skill * of_form * gain
                belief.games += 1.0

    def _lead_shown(self, contest: Contest, pool: _Pool) -> float | None:
        """The first side's lead that the margin implies. Updates the pool's usual margin.

        None if there is no usable margin, so that only the result counts.
        """
        if not contest.has_scores:
            return None
        rules = self._rules
        if pool.games_with_scores < rules.margin_memory_games:
            pool.games_with_scores += 1.0
        pool.usual_margin += (contest.margin - pool.usual_margin) / pool.games_with_scores
        if pool.usual_margin <= 0.0:
            return None
        # The result gives the sign, so that it does not matter whether high or low scores win.
        margins = (2.0 * contest.scores[0] - 1.0) * contest.margin / pool.usual_margin
        return rules.margin_scale * asinh(rules.margin_damping * margins) / rules.margin_damping

    def _experience(self, games: float) -> float:
        """What one more game adds to the strength, whatever its result."""
        gain, half = self._rules.experience_gain, self._rules.experience_games
        return gain * half / ((half + games) * (half + games + 1.0))

    def _points(self, strength: float) -> float:
        return self._start + POINTS_A_LOGIT * strength

    def predict(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[list[float]]:
        sides = _sides(self._beliefs(standings, time), contest, self._pool(contest))
        return [[_chance(us[0] - them[0], us[1] + them[1])[0] for them in sides] for us in sides]

    def contest_in(self, match: Match) -> Contest:
        margin, contest = margin_of(match), replace(match.contest, neutral=is_neutral(match))
        # The score of a game that somebody left is not how it would have ended.
        if margin is None or any(contest.left):
            return contest
        return replace(contest, margin=margin, has_scores=True)

    def advantage(self, contest: Contest) -> float:
        applies = contest.has_first_seat and not contest.neutral
        return round(POINTS_A_LOGIT * self._pool(contest).advantage, 1) if applies else 0

    def told(self, numbers: Learned) -> Learned:
        return numbers if len(numbers) == len(self._unlearned) and min(numbers[1:]) >= 0 else ()

    def is_provisional(self, standing: Standing) -> bool:
        belief = self._belief(standing)
        return self._is_unsure(POINTS_A_LOGIT * sqrt(belief.variance), belief.games)

    def _is_unsure(self, deviation: float, games: float) -> bool:
        """Whether a rating is provisional. The limit doubles after enough games, so that those who
        play rarely or in large teams, and so stay uncertain, are not unlisted for ever.
        """
        limit = self._rules.provisional_from_deviation
        return deviation >= (limit if games < self._rules.settled_after_games else 2 * limit)

    def start(self, rating: int | None = None, games: int | None = None) -> Standing:
        new = super().start(rating, games)
        return new if rating is None else self._brought(new, None)

    def regular(self, rating: int) -> Standing:
        return self._brought(super().regular(rating), None)

    def _brought(self, standing: Standing, deviation: float | None) -> Standing:
        """A standing for an imported rating. Without `deviation`, its game count sets that."""
        belief = self._belief(standing)
        belief.games = float(standing.games)
        if deviation is None:
            variance = 1 / (1 / belief.variance + _USUAL_INFORMATION * standing.games)
            deviation = max(POINTS_A_LOGIT * sqrt(variance), _SUREST)
        return self._holding(standing, _as_sure_as(belief, deviation), None)

    def set(self, old: Standing | None, event: RatingSet, computer: bool, log_id: str) -> Standing:
        new = super().set(old, event, computer, log_id)
        if _are_internals(event.internals) and event.estimate is not None:
            *internals, shown = event.internals or ()
            # Somebody who edits an export changes the rating, and may overlook the estimate.
            common = common_part(replace(new, rating=whole(shown)))
            old = BayesianStanding(*common, event.estimate, 0.0, tuple(internals))
        if type(old) is not BayesianStanding:
            return self._brought(new, _SUREST if computer else event.deviation)
        belief = self._belief(old)
        if event.deviation is not None and event.internals is None:
            belief = _as_sure_as(belief, event.deviation)
        if event.games is not None and event.games != old.games:
            belief.games = float(event.games)
        held = self._holding(new, belief, event.played_at or old.played_at)
        return replace(
            held, estimate=old.estimate if old.rating == new.rating else float(new.rating)
        )

    def carried_over(self, earlier: Standing, time: datetime) -> Standing:
        """Certainty carries over by the same share as the rating. Experience carries over fully."""
        new, share = super().carried_over(earlier, time), self.limits.carry_over
        if type(earlier) is not BayesianStanding:
            return Standing(*common_part(new))
        (known,), fresh = self._beliefs([earlier], time), self._belief(Standing(*common_part(new)))
        for name in ("form", "skill_variance", "form_variance", "covariance"):
            setattr(fresh, name, share * getattr(known, name) + (1 - share) * getattr(fresh, name))
        fresh.games = known.games
        return self._holding(new, fresh, None)

    def revised(self, now: Standing, was: Played, will: Played, points: int) -> Standing:
        """Fully redoes a player's latest game. For older games, moves only rating and estimate."""
        new = super().revised(now, was, will, points)
        is_latest = _trace(now) == _trace(was.after) or bool(will.finish and not now.games)
        if is_latest and now.peak == was.after.peak:
            new = replace(new, peak=max(will.after.peak, new.rating))
        source = will.after if is_latest else new
        if type(source) is not BayesianStanding or not (new.games or is_latest):
            return Standing(*common_part(new))
        estimate = _estimate(will.after) + (_estimate(now) - _estimate(was.after))
        own = estimate, source.deviation, source.internals, source.played_at
        return BayesianStanding(*common_part(new), *own)

    def _holding(
        self, standing: Standing, belief: _Belief, played_at: datetime | None
    ) -> BayesianStanding:
        deviation = POINTS_A_LOGIT * sqrt(belief.variance)
        common = common_part(
            replace(standing, provisional=self._is_unsure(deviation, belief.games))
        )
        own = self._points(belief.strength), deviation, astuple(belief)[1:]
        return BayesianStanding(*common, *own, played_at)

    def tunables(self) -> list[Tunable]:
        ranges = {
            "skill_deviation": (0.05, 3, 2),
            "form_deviation": (0.05, 3, 2),
            "form_days": (1, 10_000, 0),
            "newcomer_handicap": (0, 2, 2),
            "experience_gain": (0, 4, 2),
            "margin_scale": (0.3, 8, 2),
        }
        return [
            Tunable(("bayesian", key), getattr(self._rules, key), low, high, typical, decimals)
            for key, (low, high, decimals) in ranges.items()
            for typical in [getattr(Bayesian(), key)]
        ]

    def working(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[tuple[list[str], float]]:
        before, after = self._beliefs(standings, time), self._beliefs(standings, time)
        self._update(after, contest, self._pool(contest))
        chances = expected_scores(self.predict(standings, contest, time))
        worked: list[tuple[list[str], float]] = []
        for seat, (standing, old, new) in enumerate(zip(standings, before, after, strict=True)):
            side, start = contest.side_of[seat], self._points(old.strength)
            steps = [
                f"Before the game, the strength is estimated at {start:.1f}, give or take "
                f"{POINTS_A_LOGIT * sqrt(old.variance):.0f}."
            ]
            if type(standing) is not BayesianStanding and whole(start) != standing.rating:
                steps.append("A newcomer among rated players is taken to be somewhat weaker.")
            steps += self._result_in_words(contest, seat, before, chances[side])
            practice, end = POINTS_A_LOGIT * self._experience(old.games), self._points(new.strength)
            steps.append(
                f"That moves the estimate by {signed(end - start - practice, '.1f')}, and the "
                f"practice of one more game by {signed(practice, '.1f')}: to {end:.1f}."
            )
            change = _change(standing, end, contest, seat)
            if standing.rating + change == whole(end):
                steps.append(f"The rating follows the estimate, rounded: {signed(change)}.")
            elif whole(end) < standing.rating:
                steps.append("A win never lowers a rating, so it stays above the estimate.")
            else:
                steps.append("A last place never raises a rating, so it stays under the estimate.")
            worked.append((steps, change))
        return worked

    def _result_in_words(
        self, contest: Contest, seat: int, beliefs: list[_Belief], chance: float
    ) -> list[str]:
        pool, side = self._pool(contest), contest.side_of[seat]
        sides, steps = _sides(beliefs, contest, pool), []
        mine = f"{self._points(sides[side][0]):.1f}"
        if len(contest.sides[side]) > 1:
            steps.append(f"The side's strength is the mean of its players': {mine}.")
        if len(sides) > 2:
            others = f"as the mean against the {len(sides) - 1} other sides"
            return [*steps, f"Expected score, {others}: {chance:.4f}.", f"{placed(contest, seat)}."]
        theirs = self._points(sides[1 - side][0])
        steps.append(f"Expected score, as {mine} against {theirs:.1f}: {chance:.4f}.")
        if (lead := self._lead_shown(contest, pool)) is None:
            return [*steps, f"A {contest.finishes[seat]} scores {contest.scores[seat]:g}."]
        shown = POINTS_A_LOGIT * (-lead if side else lead)
        expected = POINTS_A_LOGIT * (sides[side][0] - sides[1 - side][0])
        return [
            *steps,
            f"A {contest.finishes[seat]} with a margin of {contest.margin:g}, where "
            f"{pool.usual_margin:.3g} is usual, is like a lead of {signed(shown, '.0f')} points. "
            f"A lead of {signed(expected, '.0f')} was expected.",
        ]

    def describe(self) -> list[str | list[str]]:
        rules = self._rules
        return [
            "Behind your rating is an estimate of your strength, with a deviation that says how "
            "unsure it is. A game moves the estimate by how far you did better or worse than "
            "expected, and the further the higher your deviation is.",
            [
                "Where a game has scores, its margin counts: a narrow win against a far weaker "
                "opponent is less than was expected.",
                "The advantage of the first move or the home ground is learned from all games.",
                "Players improve with practice, so your first games each add a little.",
                "While you are away, your recent form fades and your deviation grows. That shows "
                "only when your next game is rated.",
            ],
            "Your rating is the estimate, rounded. But a win never lowers it, and a last place "
            "never raises it: then it stays put, and catches up in a later game.",
            "A rating is provisional, and off the leaderboard, while its deviation is "
            f"{rules.provisional_from_deviation:g} or more. After {rules.settled_after_games} "
            "games that limit doubles.",
        ]


def _sides(beliefs: list[_Belief], contest: Contest, pool: _Pool) -> list[tuple[float, float]]:
    """Each side's strength, including any first-side advantage, and its variance."""
    if len(beliefs) > len(contest.sides):
        teams = (beliefs[seats.start : seats.stop] for seats in contest.sides)
        return [
            (mean([it.strength for it in team]), mean([it.variance for it in team]) / len(team))
            for team in teams
        ]
    sides = [(each.strength, each.variance) for each in beliefs]
    if contest.has_first_seat and not contest.neutral:
        sides[0] = sides[0][0] + pool.advantage, sides[0][1]
    return sides


def _chance(lead: float, variance: float) -> tuple[float, float]:
    """The expected score, and the factor by which this variance shrinks the lead."""
    trust = 1.0 / sqrt(1.0 + pi * variance / 8.0)
    return 1.0 / (1.0 + exp(min(-trust * lead, 30.0))), trust


def _change(old: Standing, estimate: float, contest: Contest, seat: int) -> int:
    """The change that takes the rating to the estimate, or 0 if a win would lower the rating or a
    last place raise it. The estimate itself is not limited, as that would spoil its predictions.
    """
    change, finish = whole(estimate) - old.rating, contest.finishes[seat]
    if change < 0:
        return 0 if finish == "win" else change
    return 0 if finish == "loss" and _is_last(contest, seat) else change


def _is_last(contest: Contest, seat: int) -> bool:
    return len(contest.sides) == 2 or all(score < 1 for _, score in contest.against(seat))


def _as_sure_as(belief: _Belief, deviation: float) -> _Belief:
    factor = (min(max(deviation, 1), 2000) / POINTS_A_LOGIT) ** 2 / belief.variance
    for name in ("skill_variance", "form_variance", "covariance"):
        setattr(belief, name, factor * getattr(belief, name))
    return belief


def _are_internals(numbers: Sequence[float] | None) -> bool:
    """Whether these are valid exported internals. Anybody may have edited the export."""
    if not numbers or len(numbers) != len(_Belief.__struct_fields__):
        return False
    it = _Belief(0.0, *numbers[:-1])
    is_possible = it.covariance**2 < it.skill_variance * it.form_variance
    return is_possible and it.skill_variance > 0 and it.games >= 0 and it.variance < 1000


def _estimate(standing: Standing) -> float:
    return standing.estimate if type(standing) is BayesianStanding else float(standing.rating)


def _trace(standing: Standing) -> object:
    """The fields that every game changes, but correcting an older game does not."""
    return type(standing) is BayesianStanding and (standing.internals, standing.played_at)
