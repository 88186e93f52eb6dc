"""A club fixes a result in its sheet, and imports the sheet again."""

import pytest

from tests.importers.test_pgn import pgn
from tests.support.events import game

SHEET = "date,white,black,result\n2026-03-01,ana,ben,{}\n2026-03-08,cy,di,1-0\n"
SHAPES = {
    "results": (SHEET, "1-0", "0-1"),
    "undated": ("white,black,result\nana,ben,{}\n", "1-0", "draw"),
    "scores": ("date,round,home,away,score\n2026-03-01,1,ana,ben,{}\n", "412-380", "377-421"),
    "only scores": ("date,round,p1,p2,score1,score2\n2026-03-01,1,ana,ben,{}\n", "3,1", "9,1"),
    "winners": ("date,winner,loser\n2026-03-01,{}\n", "ana,ben", "ben,ana"),
    "forfeit": (SHEET, "1-0", "+/-"),
    "teams": (
        "date,round,t1p1,t1p2,t2p1,t2p2,score\n2026-03-01,1,ana,ben,cy,di,{}\n",
        "10-6",
        "6-10",
    ),
    "tables": (
        "date,player,score\n2026-03-01,ana,{}\n2026-03-01,ben,5\n2026-03-01,cy,3\n",
        "9",
        "1",
    ),
    "own ids": ("game_id,white,black,result\n1,ana,ben,{}\n", "1-0", "0-1"),
    "pgn": (pgn("1. e4 {}", Date="2026.03.01"), "1-0", "0-1"),
}


@pytest.fixture
def run(site, tmp_path):
    def running(text, *flags, status=0, realm=None):
        path = tmp_path / ("a.pgn" if text.startswith("[") else "a.csv")
        path.write_text(text)
        return site.cli("import", path, "--ruleset", "bayesian", *flags, status=status)

    return running


def ladder(site):
    site.rate()
    return {key: (it["rating"], it["games"]) for key, it in site.standings().items() if it["games"]}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rated_yet", [True, False])
def test_an_edit_is_refused_then_corrects_then_repeats_and_can_be_undone(
    site, run, shape, rated_yet
):
    text, first, second = SHAPES[shape]
    before, after = text.replace("{}", first), text.replace("{}", second)
    run(after)
    expected = ladder(site)
    site.start_afresh()

    run(before)
    original = ladder(site) if rated_yet else None
    said = run(after, status=1).err
    assert ("line " in said, "--correct" in said, "another game" in said) == (True,) * 3
    assert "Would correct 1 game" in run(after, "--correct", "--dry-run").out
    assert run(after, "--correct", "--json").json["corrected"] == 1
    assert run(after, "--correct", "--json").json["corrected"] == 0
    run(after)
    # A correction leaves alone what a pool has learned, so only its own players are compared.
    own = [("overall", "ana"), ("overall", "ben")]
    assert [*map(ladder(site).get, own)] == [*map(expected.get, own)]

    assert run(before, "--correct", "--json").json["corrected"] == 1
    assert ladder(site) == (original or ladder(site))
    assert run(after, "--correct", "--json").json["corrected"] == 1
    assert [*map(ladder(site).get, own)] == [*map(expected.get, own)]
    assert site.status()["counts"]["rejected"] == 0
    site.cli("verify")


@pytest.mark.parametrize(
    "second",
    [
        "date,white,black,result\n2026-03-01,ana,ben,1-0\n2026-03-01,ana,ben,0-1\n",
        "date,white,black,result\n2026-03-02,ana,ben,0-1\n",
        "date,white,black,result\n2026-03-01 19:00,ana,ben,0-1\n",
        "date,white,black,result\n2026-03-01,ben,ana,1-0\n",
        "date,round,white,black,result\n2026-03-01,2,ana,ben,0-1\n",
        "date,game_id,white,black,result\n2026-03-01,x,ana,ben,0-1\n",
    ],
)
def test_a_row_that_differs_in_more_than_its_result_is_another_game(site, run, second):
    run(SHEET.format("1-0"))
    assert run(second, "--correct", "--json").json["corrected"] == 0
    assert ladder(site)["overall", "ana"][1] == 2


def test_teams_that_meet_again_in_the_next_round_play_another_game(run):
    text = "date,round,t1p1,t1p2,t2p1,t2p2,score\n2026-03-01,{},ana,ben,cy,di,{}\n"
    run(text.format(1, "10-6"))
    assert run(text.format(2, "6-10"), "--correct", "--json").json["corrected"] == 0


def test_a_live_game_is_never_taken_for_an_imported_row(site, run):
    site.rate(game(white="ana", black="ben", ended_at="2026-03-01T00:00:00Z"), ruleset="bayesian")
    assert run(SHEET.format("0-1"), "--correct", "--json").json["corrected"] == 0


def test_one_of_two_like_games_is_edited_twice(site, run):
    def sheet(*results):
        return "date,white,black,result\n" + "".join(f"2026-03-01,ana,ben,{it}\n" for it in results)

    run(sheet("1-0", "1-0"))
    for results in [("0-1", "1-0"), ("draw", "1-0"), ("draw", "draw")]:
        assert run(sheet(*results), "--correct", "--json").json["corrected"] == 1
        run(sheet(*results))
    site.rate()
    assert [(it["games"], it["draws"]) for it in site.standings().values()] == [(2, 2)] * 2


def test_what_staff_have_done_to_the_game_stands(site, run, load):
    first = load("a.csv", SHEET.format("1-0"), "--ruleset", "bayesian")[0]
    site.rate(first | {"type": "game.corrected", "event_id": "e", "result": "black"})
    assert run(SHEET.format("0-1"), "--json").json["repeats"] == 2
    run(SHEET.format("draw"), "--correct")
    site.rate({"type": "game.annulled", "game_id": first["game_id"]})
    assert run(SHEET.format("draw"), "--correct", "--json").json["left_out"] == 1
    assert ("overall", "ana") not in ladder(site)


def test_an_edited_row_whose_game_was_annulled_is_left_out(site, run, load):
    first = load("a.csv", SHEET.format("1-0"), "--ruleset", "bayesian")[0]
    site.rate({"type": "game.annulled", "game_id": first["game_id"]})
    assert "corrected or annulled the game: 1 row, on line 2" in run(SHEET.format("0-1")).err
    assert ("overall", "ana") not in ladder(site)


def evening(*results):
    return "date,white,black,result\n" + "".join(f"2026-03-01,ana,ben,{it}\n" for it in results)


@pytest.mark.parametrize(
    ("before", "after", "edited"),
    [
        ("1-0 1-0", "0-1 1-0", 0),
        ("1-0 1-0", "1-0 0-1", 1),
        ("3-1 1-3 3-1", "1-3 1-3 3-1", 0),
        ("1-0 1-0 1-0", "1-0 draw 1-0", 1),
    ],
)
@pytest.mark.parametrize("rated_yet", [True, False])
def test_of_like_games_the_one_in_the_edited_rows_place_is_corrected(
    site, run, load, before, after, edited, rated_yet
):
    before, after = before.split(), after.split()
    game_ids = [it["game_id"] for it in load("a.csv", evening(*before), "--ruleset", "bayesian")]
    if rated_yet:
        site.rate()
    assert f"line {edited + 2}: result" in run(evening(*after), status=1).err
    events = load("a.csv", evening(*after), "--correct")
    assert [it["game_id"] for it in events if it["type"] == "game.corrected"] == [game_ids[edited]]
    assert run(evening(*after), "--json").json["repeats"] == len(after)
    # The row as it was, played once more.
    for _ in range(2):
        run(evening(*after, before[edited]))
    assert ladder(site)["overall", "ana"][1] == len(after) + 1
    assert site.status()["counts"]["rejected"] == 0


def test_like_rows_that_have_only_moved_are_no_edit(run):
    run(evening("1-0", "1-0", "0-1"))
    assert run(evening("0-1", "1-0", "draw", "1-0"), "--json").json["repeats"] == 3


@pytest.mark.parametrize("shape", ["results", "scores", "winners", "teams", "tables"])
def test_a_name_that_is_mended_after_a_merge_is_the_same_game(site, run, shape):
    text, first, second = SHAPES[shape]
    run(text.replace("{}", first).replace("ben", "benn"))
    run("date,white,black,result\n2026-03-02,ben,ed,1-0\n")
    site.rate()
    site.cli("merge", "benn", "ben")
    before = ladder(site)
    run(text.replace("{}", first))
    assert ladder(site) == before
    assert run(text.replace("{}", second), "--correct", "--json").json["corrected"] == 1
    assert ladder(site)["overall", "ana"][1] == 1


def test_an_edited_row_does_not_bring_back_an_erased_player(site, run):
    run(SHEET.format("1-0"))
    site.rate()
    site.cli("erase", "ben")
    run(SHEET.format("1-0"))
    assert "has been erased" in run(SHEET.format("0-1"), "--correct", status=1).err


def test_a_column_of_rounds_that_is_added_later_is_refused(run):
    run("date,home,away,score\n2026-03-01,ana,ben,3-1\n")
    text = "date,home,away,score,round\n2026-03-01,ana,ben,3-1,1\n"
    assert "--column round=" in run(text, status=1).err
    assert run(text, "--column", "round=", "--json").json["repeats"] == 1


def test_a_player_who_is_added_to_a_race_is_pointed_out(run):
    text = SHAPES["tables"][0].format(9)
    run(text)
    assert "`annul`" not in run(text + "2026-03-02,ana,1\n2026-03-02,ben,2\n").err
    assert "`annul`" in run(text + "2026-03-01,al,7\n").err


def test_an_edit_of_an_old_row_is_not_late_and_goes_with_a_backfill(site, run):
    text = SHEET + "2026-09-01,ana,cy,1-0\n"
    older = text.format("0-1") + "2026-01-01,ben,cy,draw\n"
    run(older)
    expected = ladder(site)
    site.start_afresh()

    run(text.format("1-0"))
    site.rate()
    assert "Would correct 1" in run(text.format("0-1"), "--correct", "--dry-run").out
    assert "--backfill" in run(older, "--correct", status=1).err
    assert run(older, "--correct", "--backfill", "--dry-run", "--json").json["players_changed"]
    assert run(older, "--correct", "--backfill", "--json").json["appended"] == 2
    assert ladder(site) == expected
    assert run(older, "--json").json["repeats"] == 4
    site.cli("verify")
