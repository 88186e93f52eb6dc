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


def test_an_edited_row_whose_game_was_annulled_is_a_new_game(site, run, load):
    first = load("a.csv", SHEET.format("1-0"), "--ruleset", "bayesian")[0]
    site.rate({"type": "game.annulled", "game_id": first["game_id"]})
    run(SHEET.format("0-1"))
    assert ladder(site)["overall", "ana"][1] == 1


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
