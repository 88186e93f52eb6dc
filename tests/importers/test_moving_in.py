"""What `import` foresees, and importing without a word to anybody."""

import pytest

from rating_worker.importers import foresight
from rating_worker.operations import trial
from tests.support.events import game, games

HISTORY = "game_id,white,black,result\ng1,ana,ben,0-1\ng2,ben,cy,draw\n"
RATINGS = "player_id,rating,games\nana,1800,50\ndi,1700,9\n"
AS_RATINGS = "--type", "rating.set", "--set", "pool=overall"


@pytest.fixture
def run(site, tmp_path):
    def running(text, *flags, status=0):
        (tmp_path / "a.csv").write_text(text)
        return site.cli("import", tmp_path / "a.csv", "--ruleset", "elo", *flags, status=status)

    return running


def test_a_quiet_import_is_rated_but_not_announced(site, run):
    run(HISTORY, "--quiet")
    run(RATINGS, *AS_RATINGS, "--quiet")
    site.rate(game(white="ana", black="di"))
    assert [change["old_rating"] for change in site.changes()] == [1800, 1700]
    site.cli("verify")
    standings = site.standings()
    site.cli("replay")
    assert (site.standings(), len(site.changes())) == (standings, 2)


@pytest.mark.parametrize("rated_yet", [True, False])
def test_conflicts_repeats_and_skipped_ratings_are_foreseen(site, run, rated_yet):
    run(HISTORY)
    if rated_yet:
        site.rate()
    changed = HISTORY.replace("0-1", "1-0") + "g3,cy,ana,1-0\n"
    said = run(changed, status=1).err
    assert "line 2: game_id: conflict with the realm's game 'g1'" in said
    assert "result 'black', not 'white'" in said
    report = run(changed, "--skip-invalid", "--json").json
    assert (report["appended"], report["repeats"], report["conflicts"]) == (2, 1, 1)

    said = run(RATINGS, *AS_RATINGS, "--set", "if_absent=true").err
    assert "if_absent will skip 1 rating" in said
    site.rate()
    assert f"'ana' keeps {site.boards()['overall', 'ana']}, not 1800" in said
    assert site.status()["counts"]["rejected"] == 0


def test_a_game_that_was_put_right_since_is_left_out(site, run):
    run(HISTORY)
    site.rate({"type": "game.annulled", "game_id": "g1"})
    report = run(HISTORY.replace("0-1", "1-0"), "--json").json
    assert (report["appended"], report["left_out"], report["conflicts"]) == (1, 1, 0)


def test_a_worker_that_moves_on_meanwhile_does_no_harm(site, run, monkeypatch):
    site.rate(game(), ruleset="elo")
    parse_all = foresight.parse_all

    def after_a_commit(entries):
        site.rate(game(game_id="g1", white="ana", black="ben", result="white"), *games(40))
        return parse_all(entries)

    monkeypatch.setattr(foresight, "parse_all", after_a_commit)
    assert run(HISTORY, "--dry-run", "--json", status=1).json["conflicts"] == 1


def test_other_rejections_are_told_beforehand(run):
    said = run(HISTORY, "--type", "game.corrected").err
    assert "will reject 2 rows" in said
    assert "line 3: game_id: no such game" in said


def test_players_are_remembered_beyond_what_memory_keeps(site, run, monkeypatch):
    monkeypatch.setattr(trial, "_MOST_ACCOUNTS_KEPT", 1)
    run(HISTORY)
    report = run(RATINGS, *AS_RATINGS, "--set", "if_absent=true", "--json").json
    assert report["skipped_if_absent"] == 1


def test_a_name_like_one_in_the_realm_is_listed(site, run):
    run(HISTORY)
    site.rate()
    assert "'Ana', 'ana' (in the realm)" in run("white,black,result\nAna,ben,1-0\n").err


def test_what_a_whole_file_lacks_is_said_once(site, tmp_path):
    (tmp_path / "a.csv").write_text(HISTORY)
    site.rate()
    said = site.cli("import", tmp_path / "a.csv", status=1).err
    assert (said.count("half_moves: required"), said.count("--ruleset elo")) == (1, 1)
    assert "2 rows are like this" in said
