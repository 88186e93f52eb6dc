"""A model of one's own, in one file: winners take a share of each beaten opponent's rating."""

from dataclasses import dataclass

import pytest
from pydantic import TypeAdapter

from rating_worker.rules.models.base import ModelSection, side_ratings, whole
from rating_worker.rules.models.whole_points import WholePointModel
from rating_worker.rules.ruleset import Ruleset
from tests.support.events import annulled, correction, game, side, table


@dataclass(frozen=True, slots=True, kw_only=True)
class Bounty(ModelSection):
    share: float

    def model(self, limits):
        return BountyModel(limits, self)


class BountyModel(WholePointModel):
    def __init__(self, limits, rules):
        super().__init__(limits, provisional_under_games=0)
        self._share = rules.share

    def points(self, standings, contest):
        ratings = side_ratings(standings, contest)
        won = [
            sum(ratings[other] for other, score in contest.against(seat) if score == 1)
            - sum(ratings[mine] for _, score in contest.against(seat) if score == 0)
            for seat, mine in enumerate(contest.side_of)
        ]
        return [whole(self._share * points) for points in won]

    def working(self, standings, contest, time):
        return [([f"The bounty is {each:+}."], each) for each in self.points(standings, contest)]

    def describe(self):
        return [f"A winner takes {self._share:.0%} of the loser's rating."]


@dataclass(frozen=True, slots=True, kw_only=True)
class WithBounty(Ruleset):
    """In the product this would be one line in `Ruleset` itself."""

    bounty: Bounty | None = None


@pytest.fixture
def rules(monkeypatch, tmp_path):
    monkeypatch.setattr("rating_worker.rules.ruleset.RULESET_SCHEMA", TypeAdapter(WithBounty))
    Ruleset.from_json.cache_clear()
    file = tmp_path / "bounty.toml"
    file.write_text('name = "bounty"\nstarting_rating = 1000\n[bounty]\nshare = 0.1\n')
    yield file
    Ruleset.from_json.cache_clear()


def test_it_rates_corrects_replays_and_explains(site, rules):
    def ratings():
        return {who: rating for (_, who), rating in site.boards().items()}

    first = game("g1")
    site.rate(
        first, table(side(1, "cy"), side(2, "ana"), side(3, "ben"), game_id="g2"), ruleset=rules
    )
    assert ratings() == {"cy": 1200, "ana": 1080, "ben": 720}
    steps = site.client.game("g1").changes[0].steps
    assert steps == ["The bounty is +100.", "New rating: 1000 to 1100 (+100)."]
    assert site.client.preview("cy", "ben").pools["overall"][0].win == 72

    site.rate(annulled("g2"), correction("game.corrected", **first | {"result": "black"}))
    assert ratings() == {"ana": 900, "ben": 1100}
    site.redis.delete(site.key("ratings:overall"), site.key("board:overall"))
    site.cli("replay")
    site.cli("verify")
    assert ratings() == {"ana": 900, "ben": 1100}
