"""What every rating model can do, and the arithmetic that they all share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from rating_schemas import RatingSet
from rating_worker.rules.contest import Contest, Finish, Learned
from rating_worker.rules.match import Match
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.seats import is_neutral, margin_of
from rating_worker.rules.sections import Section
from rating_worker.rules.standing import Standing
from rating_worker.rules.tunable import Tunable

# A true half, such as 11 * (0.5 - 10/11), can come out of floating point a hair short.
_HALF = 0.5 + 1e-9
# Past this rating gap the expectation is 0 or 1 to any precision, and the power would overflow.
_WIDEST_GAP = 100_000


def whole(points: float) -> int:
    """The nearest whole point, halves away from zero."""
    return math.floor(points + _HALF) if points >= 0.0 else math.ceil(points - _HALF)


def signed(points: float, form: str = "") -> str:
    """Formats a number with its sign, unless it shows as zero."""
    text = f"{points:+{form}}"
    return text if float(text) else text[1:]


def expected(lead: float) -> float:
    """Elo's curve. The lead is one's own rating less the opponent's."""
    return 0.0 if lead < -_WIDEST_GAP else 1.0 / (1.0 + 10.0 ** (-lead / 400))


def mean(values: Sequence[float]) -> float:
    """The mean. `fsum` makes it independent of the order of the values, to the last bit."""
    return math.fsum(values) / len(values)


def side_ratings(standings: Sequence[Standing], contest: Contest) -> list[float]:
    means = []
    for seats in contest.sides:
        total = 0
        for seat in seats:
            total += standings[seat].rating
        means.append(total / len(seats))
    return means


def expected_scores(chances: list[list[float]]) -> list[float]:
    """Each side's mean expected score against the others, from the result of `Model.predict`."""
    return [mean(own[:side] + own[side + 1 :]) for side, own in enumerate(chances)]


def placed(contest: Contest, seat: int) -> str:
    """A player's score in a game of more than two sides, in words."""
    how = "Leaving" if contest.left[seat] else f"Place {contest.rank(seat)}"
    return f"{how} scores {contest.scores[seat]:.4g} against them"


def recounted(standing: Standing, removed: Finish | None, added: Finish | None) -> Standing:
    """The standing with a game removed from its counts, added to them, or both.

    No count goes under 0, which it could where a `rating.set` has lowered it.
    """

    def count(now: int, *finishes: Finish) -> int:
        return max(now + (added in finishes) - (removed in finishes), 0)

    return replace(
        standing,
        games=count(standing.games, "win", "draw", "loss"),
        wins=count(standing.wins, "win"),
        draws=count(standing.draws, "draw"),
        losses=count(standing.losses, "loss"),
    )


class Played(NamedTuple):
    """A player's standing just after one version of a game, and their finish in that version.

    If the version does not count for them, `finish` is None and `after` is the standing before.
    """

    after: Standing
    finish: Finish | None


class ModelSection(Section):
    """A section of a ruleset that chooses the model. Its key is its class's name in lower case."""

    __slots__ = ()

    def model(self, limits: Limits) -> "Model":
        raise NotImplementedError


class Model(ABC):
    """Pure functions of a ruleset. `standings` always has one for each seat of the contest."""

    # The type of its standings. Only models with the same type can follow each other in a pool.
    standing: type[Standing] = Standing
    # Whether the model learns values for a whole pool, and so overrides `rate_and_learn`.
    learns = False
    reads_margin = False

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        cap, floor = limits.largest_change, limits.lowest_rating
        self._cap = math.inf if cap is None else float(cap)
        self._floor = -math.inf if floor is None else float(floor)

    @abstractmethod
    def rate(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> list[Standing]:
        """Each seat's standing after the game."""

    def rate_and_learn(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> tuple[list[Standing], Learned]:
        """Like `rate`, but also returns `contest.learned` as updated by this game."""
        return self.rate(standings, contest, time, log_id), ()

    def told(self, numbers: Learned) -> Learned:
        """The exported `pool_internals` if they are valid for this model, or else nothing."""
        return ()

    @abstractmethod
    def is_provisional(self, standing: Standing) -> bool: ...

    @abstractmethod
    def working(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[tuple[list[str], float]]:
        """For each seat: its change in words and as a number, before the penalty, cap and floor."""

    @abstractmethod
    def describe(self) -> list[str | list[str]]:
        """How far a rating moves, for players: paragraphs, and lists of points."""

    def tunables(self) -> list[Tunable]:
        """The numbers of the ruleset that decide how well this model predicts."""
        return []

    def tunable_advantage(self) -> Tunable:
        value = self.limits.first_side_advantage or 0
        return Tunable(("first_side_advantage",), value, -300, 300, typical=0, decimals=0)

    def start(self, rating: int | None = None, games: int | None = None) -> Standing:
        """Where a player without a standing starts. A guest may bring a rating and a game count."""
        start = self.limits.starting_rating
        rating = start if rating is None else rating
        return self.judged(Standing(rating, games or 0, 0, 0, 0, max(start, rating), False, ""))

    def standing_in(self, standings: Mapping[str, Standing], pool: str, time: datetime) -> Standing:
        """What a player who has these standings brings to a game in the pool."""
        if held := standings.get(pool):
            return held
        all_time, at, _ = pool.partition("@")
        if at:
            earlier = (name for name in standings if f"{all_time}@" < name < pool)
            held = standings.get(max(earlier, default=all_time))
        return self.carried_over(held, time) if held else self.start()

    def carried_over(self, earlier: Standing, time: datetime) -> Standing:
        """A first standing in a season."""
        start = self.limits.starting_rating
        rating = start + whole(self.limits.carry_over * (earlier.rating - start))
        return replace(self.start(rating), peak=rating)

    def regular(self, rating: int) -> Standing:
        """The standing of a player with many games, for examples."""
        return self.judged(Standing(rating, 100, 0, 0, 0, rating, False, ""))

    def set(self, old: Standing | None, event: RatingSet, computer: bool, log_id: str) -> Standing:
        base = old or Standing(event.rating, 0, 0, 0, 0, event.rating, False, log_id)
        standing = Standing(
            event.rating,
            base.games if event.games is None else event.games,
            base.wins if event.wins is None else event.wins,
            base.draws if event.draws is None else event.draws,
            base.losses if event.losses is None else event.losses,
            max(base.peak, event.rating) if event.peak is None else event.peak,
            False,
            log_id,
        )
        return self.judged(standing)

    def contest_in(self, match: Match) -> Contest:
        """The contest, with margin and neutral ground if the rules use them. Rejects bad values."""
        margin = max(margin_of(match) or 1, 1) if self.reads_margin else 1
        neutral = self.limits.first_side_advantage is not None and is_neutral(match)
        if margin == 1 and not neutral:
            return match.contest
        return replace(match.contest, margin=margin, neutral=neutral)

    def advantage(self, contest: Contest) -> float:
        """The points that the first side counts as stronger, in the expected score only."""
        applies = contest.has_first_seat and not contest.neutral
        return (applies and self.limits.first_side_advantage) or 0

    def predict(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[list[float]]:
        """Each side's expected score against each side. By default, on Elo's curve."""
        ratings = side_ratings(standings, contest)
        ratings[0] += self.advantage(contest)
        return [[expected(mine - theirs) for theirs in ratings] for mine in ratings]

    def revised(self, now: Standing, was: Played, will: Played, points: int) -> Standing:
        """Today's standing, moved by the points, with one version of a game in place of another."""
        rating = now.rating + points
        counted = recounted(now, was.finish, will.finish)
        return replace(counted, rating=rating, peak=max(now.peak, rating))

    def unrounded(self, standing: Standing) -> float:
        """The rating that a change is added to."""
        return standing.rating

    def explain(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[list[str]]:
        """For each seat, sentences that explain its rating change step by step."""
        limits, explained = self.limits, []
        after, working = (
            self.rate(standings, contest, time, ""),
            self.working(standings, contest, time),
        )
        for old, new, left, (steps, change) in zip(
            standings, after, contest.left, working, strict=True
        ):
            if left and not contest.has_first_seat:
                steps.insert(0, "Leaving the game counts as losing to every other side.")
            if advantage := self.advantage(contest):
                steps.insert(
                    0, f"In the expected score, the first side gets {advantage:+g} points."
                )
            if left and limits.walkout_penalty:
                change -= limits.walkout_penalty
                total = signed(change, "g")
                steps.append(f"Leaving the game costs {limits.walkout_penalty} more: {total}.")
            if (limited := self.capped(change)) != change:
                steps.append(f"One game moves at most {limits.largest_change}: {limited:+g}.")
            start, end = self.unrounded(old), self.unrounded(new)
            if self.floored(start + limited) != start + limited:
                steps.append(f"No rating falls under {limits.lowest_rating}.")
            if isinstance(end, float):
                steps.append(
                    f"The exact rating goes from {start:.2f} to {end:.2f}. "
                    f"It is shown rounded: {old.rating} before, and {new.rating} after."
                )
            delta = signed(new.rating - old.rating)
            steps.append(f"New rating: {old.rating} to {new.rating} ({delta}).")
            explained.append(steps)
        return explained

    def judged(self, standing: Standing) -> Standing:
        """The standing with `provisional` up to date."""
        return replace(standing, provisional=self.is_provisional(standing))

    def settled(self, rating: float, change: float, left: bool) -> float:
        """The rating after a change, with the walkout penalty, then the cap, then the floor."""
        if left:
            change -= self.limits.walkout_penalty
        if abs(change) < self._cap and (unlimited := rating + change) > self._floor:
            return unlimited
        return self.floored(rating + self.capped(change))

    def capped(self, change: float) -> float:
        cap = self.limits.largest_change
        return change if cap is None or -cap < change < cap else cap if change > 0 else -cap

    def floored(self, rating: float) -> float:
        floor = self.limits.lowest_rating
        return rating if floor is None or rating > floor else floor
