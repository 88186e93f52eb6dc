"""What every rating model can do, and the arithmetic that they all share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from rating_schemas import RatingSet
from rating_worker.rules.contest import Contest, Finish
from rating_worker.rules.match import Match
from rating_worker.rules.seats import is_neutral, margin_of
from rating_worker.rules.sections import Section
from rating_worker.rules.standing import Standing
from rating_worker.rules.tunable import Tunable

if TYPE_CHECKING:
    from rating_worker.rules.ruleset import Ruleset

# A true half, such as 11 * (0.5 - 10/11), can come out of floating point a hair short.
_HALF = 0.5 + 1e-9
# Past this the expectation is 0 or 1 to any precision, and the power would overflow.
_WIDEST_GAP = 100_000


def whole(points: float) -> int:
    """The nearest whole point, halves away from zero."""
    return math.floor(points + _HALF) if points >= 0.0 else math.ceil(points - _HALF)


def signed(points: float, form: str = "") -> str:
    """With a plus or a minus, unless it shows as zero."""
    text = f"{points:+{form}}"
    return text if float(text) else text[1:]


def expected(lead: float) -> float:
    """Elo's curve. The lead is one's own rating less the opponent's."""
    return 0.0 if lead < -_WIDEST_GAP else 1.0 / (1.0 + 10.0 ** (-lead / 400))


def mean(values: Sequence[float]) -> float:
    """The same in any order."""
    return math.fsum(values) / len(values)


def side_ratings(standings: Sequence[Standing], contest: Contest) -> list[float]:
    means = []
    for seats in contest.sides:
        total = 0
        for seat in seats:
            total += standings[seat].rating
        means.append(total / len(seats))
    return means


def exact(standing: Standing) -> float:
    return standing.rating if standing.exact_rating is None else standing.exact_rating


def recounted(standing: Standing, finish: Finish, games: int) -> Standing:
    """With that many more such games, or fewer. A `rating.set` may have lowered the counts."""
    return replace(
        standing,
        games=max(standing.games + games, 0),
        wins=max(standing.wins + games * (finish == "win"), 0),
        draws=max(standing.draws + games * (finish == "draw"), 0),
        losses=max(standing.losses + games * (finish == "loss"), 0),
    )


class Played(NamedTuple):
    """One seat of a game that is being taken back or corrected, in one pool."""

    # Without wins, draws and losses, which the journal does not keep.
    before: Standing
    after: Standing
    delta: int
    finish: Finish
    # An annulment has taken it back already.
    annulled: bool


class ModelSection(Section):
    """A section of a ruleset that chooses the model. A ruleset has exactly one."""

    __slots__ = ()

    def model(self, ruleset: "Ruleset") -> "Model":
        raise NotImplementedError


class Model(ABC):
    """Pure functions of a ruleset. `standings` always has one for each seat of the contest."""

    # What its standings hold beyond whole points. Only models that agree can follow each other.
    own_part = ""
    hides_provisional = False
    reads_margin = False

    def __init__(self, ruleset: "Ruleset") -> None:
        self.ruleset = ruleset
        cap, floor = ruleset.largest_change, ruleset.lowest_rating
        self._cap = math.inf if cap is None else float(cap)
        self._floor = -math.inf if floor is None else float(floor)

    @abstractmethod
    def rate(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> list[Standing]:
        """Each seat's standing after the game."""

    def rate_two(
        self, first: Standing, second: Standing, contest: Contest, time: datetime, log_id: str
    ) -> Sequence[Standing]:
        """The same as `rate`. Most games come here, so a model may have a quicker way."""
        return self.rate((first, second), contest, time, log_id)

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
        value = self.ruleset.first_side_advantage or 0
        return Tunable(("first_side_advantage",), value, -300, 300, typical=0, decimals=0)

    def start(self, rating: int | None = None, games: int | None = None) -> Standing:
        """Where a player without a standing starts. A guest may bring a rating and a game count."""
        start = self.ruleset.starting_rating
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
        start, seasons = self.ruleset.starting_rating, self.ruleset.seasons
        rating = start + whole((seasons.carry_over if seasons else 0) * (earlier.rating - start))
        return replace(self.start(rating), peak=rating)

    def regular(self, rating: int) -> Standing:
        """Somebody who has played many games, for examples."""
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
        """With as much of the margin and the ground as these rules read. Rejects bad values."""
        margin = margin_of(match) if self.reads_margin else 1
        neutral = self.ruleset.first_side_advantage is not None and is_neutral(match)
        if margin == 1 and not neutral:
            return match.contest
        return replace(match.contest, margin=margin, neutral=neutral)

    def advantage(self, contest: Contest) -> float:
        """The points that the first side counts as stronger, in the expected score only."""
        applies = contest.has_first_seat and not contest.neutral
        return (applies and self.ruleset.first_side_advantage) or 0

    def age(self, standing: Standing, time: datetime) -> Standing:
        """The standing as a game at this time finds it."""
        return standing

    def predict(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[list[float]]:
        """Each side's expected score against each side. By default, on Elo's curve."""
        ratings = side_ratings(standings, contest)
        ratings[0] += self.advantage(contest)
        return [[expected(mine - theirs) for theirs in ratings] for mine in ratings]

    def undo(self, now: Standing, played: Played) -> Standing:
        """Without the game's points and counts. The peak is not raised: a redo may follow."""
        return recounted(self.moved(now, exact(now) - played.delta), played.finish, -1)

    def redo_from(self, undone: Standing, played: Played) -> Standing:
        """The standing from which a corrected version of the game is rated."""
        return undone

    def redo(
        self, now: Standing, undone: Standing, played: Played, rated: Standing, finish: Finish
    ) -> Standing:
        """The standing after a correction. `rated` is what `rate` made of `redo_from`."""
        return rated

    def lists(self, standing: Standing) -> bool:
        """A provisional rating with a deviation can be hundreds of points off, so no board has it.

        That goes by the standing, which may date from another model.
        """
        return not standing.provisional or standing.deviation is None

    def explain(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[list[str]]:
        """For each seat, its change a sentence a step."""
        ruleset, explained = self.ruleset, []
        after, working = (
            self.rate(standings, contest, time, ""),
            self.working(standings, contest, time),
        )
        for old, new, left, (steps, change) in zip(
            standings, after, contest.left, working, strict=True
        ):
            if advantage := self.advantage(contest):
                steps.insert(
                    0, f"In the expected score, the first side gets {advantage:+g} points."
                )
            if left and ruleset.walkout_penalty:
                change -= ruleset.walkout_penalty
                total = signed(change, "g")
                steps.append(f"Leaving the game costs {ruleset.walkout_penalty} more: {total}.")
            if (limited := self.capped(change)) != change:
                steps.append(f"One game moves at most {ruleset.largest_change}: {limited:+g}.")
            if self.floored(exact(old) + limited) != exact(old) + limited:
                steps.append(f"No rating falls under {ruleset.lowest_rating}.")
            if new.exact_rating is not None:
                steps.append(
                    f"The exact rating goes from {exact(old):.2f} to {new.exact_rating:.2f}. "
                    f"It is shown rounded: {old.rating} before, and {new.rating} after."
                )
            delta = signed(new.rating - old.rating)
            steps.append(f"New rating: {old.rating} to {new.rating} ({delta}).")
            explained.append(steps)
        return explained

    def judged(self, standing: Standing) -> Standing:
        """With `provisional` up to date."""
        return replace(standing, provisional=self.is_provisional(standing))

    def moved(self, standing: Standing, rating: float) -> Standing:
        rating = self.floored(rating)
        unrounded = None if standing.exact_rating is None else float(rating)
        return replace(standing, rating=whole(rating), exact_rating=unrounded)

    def settled(self, rating: float, change: float, left: bool) -> float:
        """The rating after a change, with the walkout penalty, then the cap, then the floor."""
        if left:
            change -= self.ruleset.walkout_penalty
        if abs(change) < self._cap and (unlimited := rating + change) > self._floor:
            return unlimited
        return self.floored(rating + self.capped(change))

    def capped(self, change: float) -> float:
        cap = self.ruleset.largest_change
        return change if cap is None or -cap < change < cap else cap if change > 0 else -cap

    def floored(self, rating: float) -> float:
        floor = self.ruleset.lowest_rating
        return rating if floor is None or rating > floor else floor
