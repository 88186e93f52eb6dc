"""The commands of a support desk, beside a running worker."""

import tracemalloc
from contextlib import redirect_stdout

import pytest

from rating_worker.cli.main import invoke
from rating_worker.rules.loading import load_ruleset, ruleset_text
from tests.support.events import adopted, game, games, rating_set, side, table

WAIT = "--wait", 30


def test_set_reports_a_changed_name_or_kind(site):
    site.rate(game())
    with site.working():
        assert "name is changed" in site.cli("set", "ana", "fast", 1220, "--name", "A", *WAIT).out
        assert "no change" in site.cli("set", "ana", "fast", 1220, "--name", "A", *WAIT).out
        (effect,) = site.cli("set", "ana", "fast", 1220, "--kind", "computer", "--json", *WAIT).json
    assert (effect["outcome"], effect["also"]) == ("applied", ["The kind is now computer."])


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
def test_a_reused_event_id_is_safe_for_the_same_change_and_refused_for_another(site, dry_run):
    site.rate(game(), rating_set("ben", "fast", 1000, event_id="theirs"))
    with site.working():
        site.cli("set", "ana", "fast", 1500, "--event-id", "mine", *WAIT)
        site.send(game(black="cy"))
        for player, rating, event_id in (("ana", 1500, "mine"), ("ben", 1000, "theirs")):
            options = "--event-id", event_id, *dry_run, *WAIT
            assert "no change" in site.cli("set", player, "fast", rating, *options).out
            assert "was dropped" in site.cli("set", player, "fast", 7, *options, status=1).out
        site.cli("rename", "ana", "A", "--event-id", "mine", *dry_run, *WAIT, status=1)


@pytest.mark.parametrize(
    "command",
    [
        "annul g",
        "correct g result=draw --amend",
        "set ana fast 9",
        "hide ana",
        "rename ana Ana",
        "ban ana --refund",
        "merge ana cy",
        "ruleset adopt petteia",
    ],
)
def test_a_dry_run_changes_nothing_and_says_what_the_command_then_does(site, command):
    site.rate(game("g"), game(white="cy", black="di"))
    before = site.dump()
    foreseen = site.cli(*command.split(), "--dry-run", "--json").json
    assert site.dump() == before
    with site.working():
        applied = site.cli(*command.split(), "--json", *WAIT).json
    assert [(e["outcome"], e["changes"], e["also"]) for e in foreseen] == [
        ("foreseen", e["changes"], e["also"]) for e in applied
    ]
    assert {effect["outcome"] for effect in applied} == {"applied"}


@pytest.mark.parametrize("command", ["annul --player ana", "ban ana --refund"])
def test_unread_games_are_not_skipped_in_silence(site, command):
    site.rate(game())
    site.send(table(side(1, "ana", "cy"), side(2, "di")), game(white="cy"))
    assert "1 game of 'ana'" in site.cli(*command.split(), "--wait", 0, status=1).err
    with site.working():
        site.cli(*command.split(), *WAIT)
    assert site.client.player("ana").pools["fast"].games == 0


def test_a_refund_leaves_those_who_won_their_points(site):
    site.rate(game("cheated", white="mal"), game("lost", white="mal", black="cy", result="black"))
    winner = site.client.player("cy").pools
    with site.working():
        report = site.cli("ban", "mal", "--refund", "--reason", "engine", *WAIT).out
        assert "In all: 2 applied." in report
        assert "mal in fast -20; the others in fast +20" in report
        assert site.client.player("mal").unlisted == {"fast": "banned"}
        site.cli("unban", "mal", *WAIT)
    assert site.client.player("ben").pools["fast"].rating == 1200
    assert site.client.player("cy").pools == winner
    assert site.client.player("mal").ranks["fast"] == 2


def test_a_correction_says_when_it_moves_a_game_and_amend_does_not(site, tmp_path):
    site.rate(game("g", game="go", white_name="Old"), game("later"), ruleset="playgridia")
    site.cli("archive", tmp_path, "--trim")
    with site.working():
        site.cli("rename", "ana", "New", *WAIT)
        amended = site.cli("correct", "g", "result=draw", "--amend", *WAIT)
        assert "ana in go" in amended.out and "changes" not in amended.out
        whole = "white=ana", "black=ben", "result=draw", "rated=true", "half_moves=9"
        moved = site.cli("correct", "g", *whole, *WAIT).out
        assert "pool changes from overall, go to overall, chess" in moved
        casual = site.cli("correct", "g", "rated=false", "--amend", *WAIT).out
        assert "class changes from rated to casual (not_rated)" in casual
    assert site.client.player("ana").name == "New"


def test_the_rules_in_force_can_be_printed_and_used_again(site, tmp_path):
    site.rate(game())
    assert site.cli("ruleset", "show").out == ruleset_text("petteia")
    assert not site.status()["ruleset_edited"]
    site.rate(adopted("petteia", seasons={"first": "2027-01-01"}, minimum_half_moves=3))
    (file := tmp_path / "now.toml").write_text(site.cli("ruleset", "show").out)
    assert load_ruleset(file) == site.realm.head().ruleset
    assert "under petteia (edited)" in site.cli("status").out


def test_history_and_game_tell_sides_and_an_opponents_score(site):
    left = {"id": "cy", "left": True}
    site.rate(game(), table(side(1, "ben"), side(2, "ana", left), side(3, "di"), game_id="t"))
    against = site.cli("history", "ana", "--opponent", "ben").out
    assert "2 of 3" in against and "Against ben: won 1, drew 0, lost 1." in against
    assert "2. ana, cy (left)" in site.cli("game", "t").out
    assert "no player 'bne'" in site.cli("history", "ana", "--opponent", "bne", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["annul --player p0 --dry-run", "history p0 --csv --limit 99999"]
)
def test_a_long_career_is_streamed(site, command, tmp_path):
    def peak_memory():
        with (tmp_path / "out").open("w") as out, redirect_stdout(out):
            tracemalloc.start()
            assert invoke([*command.split(), *site.where]) == 0
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    site.rate(*games(9000, players=2))
    short = peak_memory()
    site.rate(*games(18_000, players=2, seed=2))
    assert peak_memory() < 1.3 * short
