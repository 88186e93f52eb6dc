import csv
import io
import json
import os
import subprocess

import pytest

from rating_worker.cli.main import app_for
from tests.support.events import NOON, PRESETS, adopted, correction, game, rating_set
from tests.support.servers import COMMAND
from tests.support.site import cli


def test_the_json_of_each_look_up_holds_what_is_promised(site):
    site.rate(game("g", ended_at=NOON))

    def shown(*command):
        return site.cli(*command, "--json").json

    assert shown("player", "ana")["pools"]["fast"]["rating"] == 1220
    assert shown("game", "g").items() >= {"class": "rated", "reason": "rated"}.items()
    (row,) = shown("history", "ben", "--limit", 1)
    expected = {"game_id": "g", "class": "rated", "pool": "fast", "delta": -20, "score": 0}
    assert row.items() >= (expected | {"opponent_id": "ana"}).items()
    assert row["occurred_at"] == "2026-03-25T12:00:00Z"
    first = {"rank": 1, "name": "ana", "rating": 1220, "computer": False}
    assert shown("leaderboard", "fast")[0].items() >= first.items()
    classes = {"rated", "casual", "aborted", "abandoned", "computer", "offline"}
    assert set(shown("status")["counts"]) >= classes | {"duplicate", "rejected"}


def test_game_says_why(site):
    site.rate(rating_set("ana", "fast", 1500, games=50), rating_set("ben", "fast", 1300, games=50))
    site.rate(game("upset", result="black"), game("short", half_moves=6), game("bad", rated=None))
    assert "20 x (0 - 0.7597) = -15.195, rounded to -15" in site.cli("game", "upset").out
    assert "fewer than 7 half-moves" in site.cli("game", "short").out
    assert "rated: required" in site.cli("game", "bad", status=1).err
    assert "1500 █▁ 1485" in site.cli("history", "ana", "--limit", 1).out
    assert "fast ana 1485" in " ".join(site.cli("preview", "ana", "ben").out.split())


def test_where_names_are_cut_no_whole_id_is_on_the_board(site):
    site.rate(game(white="alexandra", black="benedict"), ruleset="pawnly")
    for style in ([], ["--json"], ["--csv"]):
        board = site.cli("leaderboard", "overall", *style).out
        assert ("alex" in board, "alexa" in board) == (True, False)


def test_users_text_stays_text_in_a_terminal_and_a_spreadsheet(site):
    site.rate(game("@g", "-1", "=1+1", white_name="\x1b[2J[red]x\nRank"))
    for command in (["leaderboard", "fast"], ["player"], ["history"]):
        who = ["--", "-1"] * (len(command) == 1)
        assert "\x1b" not in cli(*command, *site.where, *who).out
    assert "\\x1b[2J[red]x\\nRank" in site.cli("leaderboard", "fast").out
    board = list(csv.DictReader(io.StringIO(site.cli("leaderboard", "fast", "--csv").out)))
    assert board[1]["name"] == "'=1+1"
    (row,) = csv.DictReader(io.StringIO(site.cli("history", "=1+1", "--csv").out))
    assert (row["game_id"], row["opponent_id"], row["delta"]) == ("'@g", "'-1", "-20")


def test_dead_letters_can_be_retried_once_the_cause_has_gone(site):
    site.rate(game("g", clock_seconds=None), game("h", clock_seconds=None))
    assert "clock_seconds: required" in site.cli("dead", "list").out
    site.cli("dead", "retry", "unknown", status=1)
    site.send(adopted("elo"))
    site.cli("dead", "retry", "g")
    site.rate()
    assert site.status()["counts"]["rated"] == 1
    site.cli("dead", "retry", "--all")
    site.rate()
    assert site.status()["counts"]["rated"] == 2


def test_retrying_all_does_not_bring_back_a_stale_correction(site):
    site.rate(rating_set("ana", "fast", 1500), game())
    assert "is a correction" in site.cli("dead", "retry", "--all").err
    assert site.status()["lag"] == 0


def test_a_correction_reports_its_effect_or_that_it_is_queued(site):
    site.rate(game("g"))
    assert "queued" in site.cli("hide", "ben", "--wait", 0).out
    with site.working():
        assert "ana in fast: 1220 to 1200 (-20)" in site.cli("annul", "g", "--wait", 30).out
        assert "no change" in site.cli("annul", "g", "--wait", 30).out
        assert "no such game" in site.cli("annul", "h", "--wait", 30, status=1).out
        whole = "white=ana black=ben result=black rated=true half_moves=9 clock_seconds=60"
        assert "(+20)" in site.cli("correct", "g", *whole.split(), "--wait", 30).out
        (effect,) = site.cli("set", "ana", "fast", 1300, "--json", "--wait", 30).json
        assert (effect["outcome"], effect["changes"][0]["delta"]) == ("applied", 120)
        site.cli("unhide", "ben")
    assert site.boards() == {("fast", "ana"): 1300, ("fast", "ben"): 1220}


def test_annulling_by_player_keeps_to_the_time_given(site):
    site.rate(*(game(f"g{hour}", ended_at=NOON + 3600 * hour) for hour in range(4)))
    site.rate(correction("game.corrected", **game("g1", result="draw", ended_at=None)))
    span = "--player", "ana", "--since", "2026-03-25T13:00Z", "--until", "2026-03-25 15:00"
    before = site.dump()
    foreseen = site.cli("annul", *span, "--dry-run", "--json").json
    assert [effect["event"]["game_id"] for effect in foreseen] == ["g2", "g1"]
    assert site.dump() == before
    with site.working():
        applied = site.cli("annul", *span, "--json", "--wait", 30).json
    assert [effect["changes"] for effect in applied] == [effect["changes"] for effect in foreseen]


@pytest.mark.parametrize(
    ("first", "then", "reason"),
    [
        ("petteia", "elo", "no pool 'fast'"),
        ("elo", "glicko2", "deviation"),
        ("elo", "playgridia", "1 players in 'overall' are under its floor"),
    ],
)
def test_an_adoption_that_would_strand_standings_is_refused(site, first, then, reason):
    site.rate(game(), rating_set("ben", "overall", -5), ruleset=first)
    assert reason in site.cli("ruleset", "adopt", then, status=1).err
    assert site.status()["lag"] == 0


def test_settings_come_from_variables_too(site, monkeypatch):
    for name, value in (("REDIS_URL", site.url), ("REALM", "club"), ("RULESET", "elo")):
        monkeypatch.setenv(f"RATING_{name}", value)
    cli("run", "--drain")
    assert json.loads(site.redis.get("rating:{club}:ruleset"))["name"] == "elo"


def test_status_exits_0_whenever_it_could_look(site):
    assert "No worker has run" in site.cli("status").out
    site.rate(game())
    site.redis.delete(site.key("realm"))
    assert "has lost this realm" in site.cli("status").out
    site.lose_database()
    assert "replay --ruleset" in site.cli("status").out
    site.redis.set(site.key("events"), "oops")
    assert "wrong type" in site.cli("status").out


@pytest.mark.parametrize("command", [command.name for command in app_for([]).registered_commands])
def test_help_has_examples(command):
    assert f"rating-worker {command}" in cli(command, "--help").out.partition("Examples:")[2]


def test_a_preset_can_be_copied(tmp_path):
    assert [preset["name"] for preset in cli("ruleset", "list", "--json").json] == sorted(PRESETS)
    (tmp_path / "mine.toml").write_text(cli("ruleset", "show", "pawnly").out)
    copy = cli("ruleset", "show", tmp_path / "mine.toml", "--json")
    assert copy.json == cli("ruleset", "show", "pawnly", "--json").json


@pytest.mark.parametrize("server_on_path", [True, False])
def test_the_demo_shows_every_class_on_redis_or_on_fakeredis(server_on_path):
    environment = os.environ | ({} if server_on_path else {"PATH": ""})
    done = subprocess.run([*COMMAND, "demo"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert ("fakeredis" in done.stdout) != server_on_path
    tally = "904 rated, 1 casual, 1 aborted, 1 abandoned, 1 computer, 1 offline, 2 duplicate, 1 rej"
    assert tally in done.stdout
    assert "heron in fast: 1200 to 1220 (+20)" in done.stdout
    for board in ("slow, rated by elo", "duel.blitz, rated by glicko2", "cards, rated by bayesian"):
        assert f"Leaderboard: {board}" in done.stdout


def test_help_groups_every_command_by_who_uses_it():
    listed = cli("--help").out
    for command in app_for([]).registered_commands:
        assert f"\n  {command.name} " in listed
    order = ["Look-ups:", " player ", "Support:", " ban ", "Analysis:", " tune ", "Ops:", " dead "]
    assert sorted(order, key=listed.index) == order


def test_csv_keeps_a_formula_apart_from_its_guarded_form(site):
    site.rate(game(white_name="=x", black_name="'=x"))
    rows = csv.DictReader(site.cli("leaderboard", "fast", "--csv").out.splitlines())
    assert [row["name"] for row in rows] == ["'=x", "''=x"]
