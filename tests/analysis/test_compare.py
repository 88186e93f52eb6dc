import json
import math
from xml.etree import ElementTree

import pytest

from rating_worker.rules.loading import ruleset_text
from rating_worker.store.state.log import BATCH
from tests.support.events import adopted, game, games, side, table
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
            "late_log_loss": -(math.log(third) + math.log(1 - third)) / 2,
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
    site.start_afresh()
    assert site.cli("compare", "petteia", "elo", "--file", file, "--json").json == from_log
    assert "coin toss" in cli("compare", "petteia", "elo", "--file", file).out


def test_calibration_sets_each_tenth_of_the_forecasts_against_what_happened(site, tmp_path):
    site.rate(game(), game(), game(result="draw"), ruleset="elo")
    (elo,) = site.cli("compare", "elo", "--json").json["rulesets"]
    second, third = (1 / (1 + 10 ** (-gap / 400)) for gap in (40, 76))
    assert elo["calibration"] == [
        {"lowest": 0.5, "forecasts": 2, "predicted": pytest.approx((0.5 + second) / 2), "real": 1},
        {"lowest": 0.6, "forecasts": 1, "predicted": pytest.approx(third), "real": 0.5},
    ]
    edited, plot = tmp_path / "<&>.toml", tmp_path / "plot.svg"
    edited.write_text(ruleset_text("elo").replace("k = 40", "k = 10"))
    shown = site.cli("compare", "elo", edited, "--plot", plot).out
    assert ["0.6", "to", "0.7", "0.61", "0.50", "1", "-"] in map(str.split, shown.splitlines())
    svg = ElementTree.parse(plot)
    assert svg.find("{*}polyline").get("points") == "271.5,60.0 303.1,260.0"
    assert [text.text for text in svg.iterfind("{*}text")][-2:] == ["● elo", f"● {edited}"]


def test_each_pair_of_sides_that_did_not_tie_is_scored(site):
    race = side(1, "ana"), side(2, "ben"), side(2, "cy")
    site.rate(table(*race), table(side(1, "ana", "di"), side(1, "eve", "flo")), ruleset="elo")
    site.rate(table(side(2, "ben"), side(1, "cy"), side(3, "gus")))
    result = site.cli("compare", "elo", "--json").json
    behind = 1 / (1 + 10 ** (10 / 400))
    assert (result["games_scored"], result["pairs_scored"]) == (2, 5)
    (elo,) = result["rulesets"]
    assert elo["accuracy"]["log_loss"] == pytest.approx(-math.log(0.5**3 * behind**2) / 5)
    # Sides are stored winners first, so only both ways round is a fair test.
    assert [(tenth["forecasts"], tenth["real"]) for tenth in elo["calibration"]] == [
        (2, 1),
        (8, 3 / 8),
    ]


def test_two_sides_of_one_score_as_white_and_black_do(site, tmp_path):
    duels, places = games(40), {"white": (1, 2), "black": (2, 1), "draw": (1, 1)}
    tables = [table(*map(side, places[g["result"]], (g["white"], g["black"]))) for g in duels]
    scores = []
    for played in (duels, tables):
        (file := tmp_path / "games.jsonl").write_text("\n".join(map(json.dumps, played)))
        scores.append(
            cli("compare", "elo", "--file", file, "--json").json["rulesets"][0]["accuracy"]
        )
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize(
    ("ruleset", "loss"), [("elo", 0.6201), pytest.param("glicko2", 0.6058, marks=pytest.mark.slow)]
)
def test_formula_1(data, ruleset, loss):
    unsent = ["--set", "half_moves=2", "--set", "clock_seconds=0"]
    result = cli("compare", ruleset, "--file", data / "f1-races.jsonl", *unsent, "--json").json
    assert result["rulesets"][0]["accuracy"]["log_loss"] == pytest.approx(loss, abs=5e-5)


def test_with_seasons_the_seasons_ratings_are_scored(site, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(f"{ruleset_text('elo')}[seasons]\nfirst = 2025-01-01\ncarry_over = 0.25\n")
    site.rate(game(ended_at="2025-02-01T00:00:00Z"), game(ended_at="2025-05-01T00:00:00Z"))
    (score,) = site.cli("compare", rules, "--json").json["rulesets"]
    carried = 1 / (1 + 10 ** (-10 / 400))
    assert score["accuracy"]["log_loss"] == pytest.approx(-math.log(0.5 * carried) / 2)
    assert (score["pool"], score["top"][0]["rating"]) == ("overall@2025-04", 1524)


def test_a_game_that_first_appears_late_leaves_the_first_games_figures_alone(tmp_path):
    def compared(played):
        (file := tmp_path / "games.jsonl").write_text("\n".join(map(json.dumps, played)))
        return cli("compare", "elo", "--file", file, "--json").json

    played = games(BATCH + 20)
    chess, go = played[:-10], [event | {"game": "go"} for event in played[-10:]]
    alone, (first, second) = compared(chess), compared(chess + go)["games"]
    assert alone["games"] == []
    assert first["accuracies"] == [alone["rulesets"][0]["accuracy"]]
    assert (first["games_scored"], second["game"], second["games_scored"]) == (len(chess), "go", 10)
