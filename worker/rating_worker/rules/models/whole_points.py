"""The common ground of models whose ratings are whole numbers, provisional for the first games."""

from abc import abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from rating_worker.rules.contest import Contest
from rating_worker.rules.models.base import Model
from rating_worker.rules.standing import Standing

if TYPE_CHECKING:
    from rating_worker.rules.ruleset import Ruleset

# One object for each common rating stays in the processor's cache; one for each player does not.
_COMMON_UNDER = 4000
_COMMON_RATINGS = tuple(range(_COMMON_UNDER))


class WholePointModel(Model):
    def __init__(self, ruleset: "Ruleset", provisional_under_games: int) -> None:
        super().__init__(ruleset)
        self._provisional_under_games = provisional_under_games
        self._has_limits = (ruleset.largest_change, ruleset.lowest_rating) != (None, None)

    @abstractmethod
    def points(self, standings: Sequence[Standing], contest: Contest) -> Sequence[int]:
        """Each seat's change, before the penalty, cap and floor."""

    def is_provisional(self, standing: Standing) -> bool:
        return standing.games < self._provisional_under_games

    def rate(
        self, standings: Sequence[Standing], contest: Contest, time: datetime, log_id: str
    ) -> list[Standing]:
        return [
            self._after(standings[seat], points, contest, seat, log_id)
            for seat, points in enumerate(self.points(standings, contest))
        ]

    def _after(
        self, old: Standing, points: int, contest: Contest, seat: int, log_id: str
    ) -> Standing:
        if self._has_limits or contest.left[seat]:
            rating = int(self.settled(old.rating, points, contest.left[seat]))
        else:
            rating = old.rating + points
        if 0 <= rating < _COMMON_UNDER:
            rating = _COMMON_RATINGS[rating]
        games, finish = old.games + 1, contest.finishes[seat]
        return Standing(
            rating,
            games,
            old.wins + 1 if finish == "win" else old.wins,
            old.draws + 1 if finish == "draw" else old.draws,
            old.losses + 1 if finish == "loss" else old.losses,
            rating if rating > old.peak else old.peak,
            games < self._provisional_under_games,
            log_id,
        )

    def describe_provisional(self) -> list[str]:
        games = self._provisional_under_games
        return (
            [f"A rating is provisional until it rests on {games} rated games."] if games > 1 else []
        )
