"""The common ground of models whose ratings are whole numbers, provisional for the first games."""

from abc import abstractmethod
from collections.abc import Sequence
from datetime import datetime

from rating_worker.rules.contest import Contest
from rating_worker.rules.models.base import Model
from rating_worker.rules.models.limits import Limits
from rating_worker.rules.standing import Standing

# Players share one int object per common rating, so that these stay in the processor's cache.
_COMMON_UNDER = 4000
_COMMON_RATINGS = tuple(range(_COMMON_UNDER))


class WholePointModel(Model):
    def __init__(self, limits: Limits, provisional_under_games: int) -> None:
        super().__init__(limits)
        self._provisional_under_games = provisional_under_games
        self._has_limits = (limits.largest_change, limits.lowest_rating) != (None, None)

    @abstractmethod
    def points(self, standings: Sequence[Standing], contest: Contest) -> Sequence[int]:
        """Each seat's change, before the penalty, cap and floor."""

    def is_provisional(self, standing: Standing) -> bool:
        return standing.games < self._provisional_under_games

    def rate(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> list[Standing]:
        after: list[Standing] = []
        for points in self.points(standings, contest):
            seat = len(after)
            old, finish = standings[seat], contest.finishes[seat]
            if self._has_limits or contest.left[seat]:
                rating = int(self.settled(old.rating, points, contest.left[seat]))
            else:
                rating = old.rating + points
            if 0 <= rating < _COMMON_UNDER:
                rating = _COMMON_RATINGS[rating]
            games = old.games + 1
            after.append(
                Standing(
                    rating,
                    games,
                    old.wins + 1 if finish == "win" else old.wins,
                    old.draws + 1 if finish == "draw" else old.draws,
                    old.losses + 1 if finish == "loss" else old.losses,
                    rating if rating > old.peak else old.peak,
                    games < self._provisional_under_games,
                    log_id,
                )
            )
        return after

    def describe_provisional(self) -> list[str]:
        games = self._provisional_under_games
        return (
            [f"A rating is provisional until it rests on {games} rated games."] if games > 1 else []
        )
