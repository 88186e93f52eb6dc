import json
import math

import pytest

from tests.support.events import adopted, game, games
from tests.support.site import cli


def test_each_game_is_foreseen_from_the_ratings_before_it(site):
    site.rate(game(), adopted("playgridia"), game(), game(result="draw"), ruleset="elo")
    (elo,) = site.cli("compare", "elo", "--json").json["rulesets"]
    second, third = (1 / (1 + 10 ** (-gap / 400)) for gap in (40, 76))
    losses = math.log(0.5) + math.log(second) + (math.log(third) + math.log(1 - third)) / 2
    assert elo["accuracy"] == pytest.approx(
        {
            "log_loss": -losses / 3,
            "brier": (0.25 + (1 - second) ** 2 + (third - 0.5) ** 2) / 3,
            "winners_called": 0.75,
        }
    )
    assert (elo["drift"], elo["top"][0]) == (0, {"name": "ana", "rating": 1534})


def test_only_games_that_all_rate_are_scored_from_a_log_or_a_file_alike(site, tmp_path):
    played = [*games(50), game(half_moves=3), game(clock_seconds=None)]
    site.rate(*played)
    before = site.dump()
    from_log = site.cli("compare", "petteia", "elo", "--json").json
    assert site.dump() == before
    assert (from_log["games_scored"], [r["rated"] for r in from_log["rulesets"]]) == (50, [50, 52])
    assert from_log["coin_toss"]["log_loss"] == pytest.approx(math.log(2))
    file = tmp_path / "games.jsonl"
    file.write_text("\n".join(map(json.dumps, played)))
    site.redis.flushall()
    assert site.cli("compare", "petteia", "elo", "--file", file, "--json").json == from_log
    assert "coin toss" in cli("compare", "petteia", "elo", "--file", file).out
