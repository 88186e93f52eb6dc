import json
import sys
import tomllib

import pytest

from rating_worker.rules.loading import load_ruleset, ruleset_text
from tests.analysis.league import league
from tests.support.site import cli

ONE_TIER = """name = "league"
starting_rating = 1500  # where all begin
{more}
# About the model.
[elo]
tiers = [{{ k = {k} }}]  # one for all
"""
SEASONS = "[seasons]\nfirst = 1960-08-01\nmonths = 12\ncarry_over = {}\n"


@pytest.fixture
def tuned(tmp_path):
    """Tunes a preset or a ruleset's text on games or a file, into tuned.toml."""

    def run(rules, games, *options, status=0):
        if "\n" in rules:
            (tmp_path / "rules.toml").write_text(rules)
            rules = tmp_path / "rules.toml"
        if isinstance(games, list):
            (tmp_path / "games.jsonl").write_text("\n".join(map(json.dumps, games)))
            games = tmp_path / "games.jsonl"
        out = tmp_path / "tuned.toml"
        return cli("tune", rules, "--file", games, "--out", out, *options, status=status)

    return run


def total_loss(rules, games, tmp_path):
    (file := tmp_path / "part.jsonl").write_text("\n".join(map(json.dumps, games)))
    (score,) = cli("compare", rules, "--file", file, "--json").json["rulesets"]
    return score["accuracy"]["log_loss"] * len(games)


def test_the_written_ruleset_keeps_its_comments_runs_and_scores_as_reported(site, tuned, tmp_path):
    games, out = league(1, teams=10, rounds=60, home=8), tmp_path / "tuned.toml"
    report = tuned(ONE_TIER.format(k=300, more=""), games, "--json").json
    assert (report["games_fitted"], report["games_scored"], report["reliable"]) == (210, 90, True)
    for rules, side in ((tmp_path / "rules.toml", "before"), (out, "after")):
        rest = total_loss(rules, games, tmp_path) - total_loss(rules, games[:210], tmp_path)
        assert report[side]["log_loss"] == pytest.approx(rest / 90)
    k, weight, advantage = (each["after"] for each in report["fitted"])
    assert advantage > 100
    assert out.read_text() == (
        ONE_TIER.format(k=f"{k:g}", more=f"first_side_advantage = {advantage}\n")
        + f"margin_weight = {weight:g}\n"
    )
    site.rate(*games, ruleset=out)
    site.cli("replay", "--ruleset", out)
    again, before = tmp_path / "again.toml", site.dump()
    assert site.cli("tune", tmp_path / "rules.toml", "--out", again, "--json").json == report
    assert (again.read_text(), site.dump()) == (out.read_text(), before)


def test_the_last_games_have_no_say_in_the_fit(tuned):
    games = league(1, teams=10, rounds=40)
    upset = [*games[:140], *(each | {"result": "black"} for each in games[140:])]
    honest, other = (tuned("elo", each, "--json").json for each in (games, upset))
    assert honest["fitted"] == other["fitted"]
    assert other["gain"] < 0
    assert not other["reliable"]


def test_what_the_games_cannot_decide_is_left_alone_and_named(tuned, tmp_path):
    games = league(1, teams=10, rounds=24)
    games[-1]["white_score"] = "walkover"
    rules = ruleset_text("elo") + SEASONS.format(0.123).replace("1960", "2030")
    shown = tuned(rules, games).out
    assert "seasons.carry_over is not fitted: none of the fitted games depends on it." in shown
    assert "elo.margin_weight is not fitted: it would reject games (white_score" in shown
    assert "There is no reliable gain" in shown
    result = load_ruleset(tmp_path / "tuned.toml")
    assert (result.seasons.carry_over, result.elo.margin_weight) == (0.123, None)
    assert result.elo.tiers[1].k == 10


def test_a_volatility_takes_its_limit_along(tuned, tmp_path):
    rules = ruleset_text("glicko2").replace("volatility = 0.09", "volatility = 0.001")
    rules = rules.replace("volatility = 0.1", "volatility = 0.001")
    report = tuned(rules, league(4, teams=6, rounds=20, kept=0), "--json").json
    assert [each["key"] for each in report["fitted"]] == [
        "glicko2.starting_deviation",
        "glicko2.starting_volatility",
        "first_side_advantage",
    ]
    section = load_ruleset(tmp_path / "tuned.toml").glicko2
    assert section.highest_volatility == section.starting_volatility > 0.01


def test_what_cannot_be_tuned_is_refused_and_nothing_is_written(tuned, tmp_path, monkeypatch):
    few = league(1, teams=4, rounds=10)
    assert "rates 20 of these games" in tuned("elo", few, status=1).err
    assert "no numbers to fit" in tuned("playgridia", few, status=2).err
    for out in (tmp_path, tmp_path / "no" / "x.toml", tmp_path / "games.jsonl"):
        assert "--out" in tuned("elo", few, "--out", out, status=2).err
    monkeypatch.delitem(sys.modules, "rating_worker.analysis.tune")
    monkeypatch.delattr("rating_worker.analysis.tune")
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    assert '".[tune]"' in tuned("elo", few, status=1).err
    assert not (tmp_path / "tuned.toml").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kept", "k", "advantage", "carry_over"), [(0.9, 1, -200, 0), (0.2, 300, 400, 1)]
)
def test_carry_over_is_found_from_far_off(tuned, tmp_path, kept, k, advantage, carry_over):
    rules = ONE_TIER.format(k=k, more=f"first_side_advantage = {advantage}")
    report = tuned(rules + SEASONS.format(carry_over), league(30, kept=kept), "--json").json
    result = tomllib.loads((tmp_path / "tuned.toml").read_text())
    assert result["seasons"]["carry_over"] == pytest.approx(kept, abs=0.2)
    assert 50 < result["first_side_advantage"] < 100
    assert report["reliable"]


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "reliable"), [("glicko2", True), ("elo", False)])
def test_the_arenas(tuned, data, preset, reliable):
    """Football takes minutes, so tests/benchmarks/tune.py checks that."""
    report = tuned(preset, data / "arena-games.jsonl", "--json").json
    assert report["after"]["log_loss"] <= 0.688
    assert report["reliable"] == reliable
