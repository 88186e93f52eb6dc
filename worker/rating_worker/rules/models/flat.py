"""Fixed points for each result, whoever the opponent is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from rating_schemas.fields import MAX_RATING
from rating_worker.rules.contest import Contest
from rating_worker.rules.models.base import Model, ModelSection, signed
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.models.whole_points import WholePointModel
from rating_worker.rules.sections import Count, Rating
from rating_worker.rules.standing import Standing


@dataclass(frozen=True, slots=True, kw_only=True)
class Flat(ModelSection):
    win: Rating
    draw: Rating
    loss: Annotated[int, Field(ge=-MAX_RATING, le=0)]
    provisional_under_games: Count = 0

    def model(self, limits: Limits) -> Model:
        return FlatModel(limits, self)


class FlatModel(WholePointModel):
    def __init__(self, limits: Limits, rules: Flat) -> None:
        super().__init__(limits, rules.provisional_under_games)
        self._points = {"win": rules.win, "draw": rules.draw, "loss": rules.loss}

    def points(self, standings: Sequence[Standing], contest: Contest) -> Sequence[int]:
        return [self._points[finish] for finish in contest.finishes]

    def working(
        self, standings: Sequence[Standing], contest: Contest, time: datetime
    ) -> list[tuple[list[str], float]]:
        counting = ["First alone is a win, a shared first is a draw, and all else is a loss."]
        return [
            (
                [*counting * (len(contest.sides) > 2), f"A {finish} is worth {signed(points)}."],
                points,
            )
            for finish, points in zip(
                contest.finishes, self.points(standings, contest), strict=True
            )
        ]

    def describe(self) -> list[str | list[str]]:
        win, draw, loss = map(signed, self._points.values())
        return [
            f"Whoever the opponent is, a win is worth {win}, a draw {draw} and a loss {loss}.",
            *self.describe_provisional(),
        ]
