"""Tables whose most obvious reading is wrong."""

import re
import shlex

import pytest

from rating_worker.errors import SettingError

BY_LEGS = ["al beat bo, 3-0", "cy beat bo, 3-1"]


def advised(said):
    """The options of the first advice, as `read` takes them."""
    found = re.search(r"(?<!Else )give ((?:--(?:column|result) (?:'[^']*'|[^\s.'])+ ?)+)", said)
    words, options = shlex.split(found[1]), {"column": [], "results": []}
    for option, value in zip(words[::2], words[1::2], strict=True):
        options["column" if option == "--column" else "results"].append(value)
    return options


@pytest.mark.parametrize(
    ("heading", "column"), [("Loser", []), ("Loser", ["loser=Loser"]), ("Tapte", ["loser=Tapte"])]
)
def test_a_column_of_losers(read, heading, column):
    text = f"Player 1,Player 2,{heading} / al,bo,bo / al,cy,al / bo,cy,draw"
    assert read(text, column=column).games == ["al beat bo", "cy beat al", "bo drew with cy"]


@pytest.mark.parametrize("field", ["result", "winner"])
def test_losers_are_not_taken_as_the_result(read, field):
    text = "p1,p2,Loser / al,bo,bo / al,cy,al"
    said = read(text, refused=True, column=[f"{field}=Loser"]).said
    assert read(text, **advised(said)).games == ["al beat bo", "cy beat al"]


def test_losers_overrule_scores_that_have_the_winners_first_and_leave_the_ids_alone(read):
    text = "p1,p2,score,Loser / al,bo,3-1,bo / al,cy,3-0,al"
    before = read(text, refused=True)
    after = read(text, **advised(before.said))
    assert after.games == ["al beat bo, 3-1", "cy beat al, 3-0"]
    assert after.column("game_id") == before.column("game_id")


@pytest.mark.parametrize(
    ("text", "how"),
    [
        ("Home,Score,,Away / al,3,0,bo / bo,1,3,cy", {"refused": True}),
        ("Away,Score,,Home / bo,0,3,al / cy,3,1,bo", {"invalid": 2}),
        ("Home,Away,Result,, / al,bo,3,:,0 / bo,cy,1,:,3", {"refused": True}),
        ("Player 1,Player 2,Legs 1,Legs 2 / al,bo,3,0 / bo,cy,1,3", {"invalid": 2}),
        ("Heim,Gast,Tore Gast,Tore Heim / al,bo,0,3 / bo,cy,3,1", {"invalid": 2}),
        (
            "Player A,Games A,Player B,Games B / al,3,bo,0 / bo,1,cy,3",
            {"refused": True, "column": ["result=Games A"]},
        ),
    ],
)
def test_a_score_in_two_columns(read, text, how):
    assert read(text, **advised(read(text, **how).said)).games == BY_LEGS


@pytest.mark.parametrize(
    "text",
    [
        "white,black,result,table / al,bo,1,2 / bo,cy,0,1",
        "white,black,result, / al,bo,3,0 / bo,cy,0,3 / cy,al,1,1",
    ],
)
def test_numbers_beside_points_that_are_no_other_half(read, text):
    assert read(text).games[:2] == ["al beat bo", "cy beat bo"]


@pytest.mark.parametrize(
    ("heading", "yes", "no"), [("Draw", "yes", "no"), ("Is tie?", "1", "0"), ("Notes", "draw", "")]
)
def test_draws_that_are_marked_beside_winner_and_loser(read, heading, yes, no):
    text = f"Winner,Loser,{heading} / al,bo,{no} / bo,cy,{yes}"
    said = read(text, refused=True).said
    assert read(text, **advised(said)).games == ["al beat bo", "bo drew with cy"]


def test_the_draw_of_a_tournament_marks_no_draws(read):
    assert len(read("Winner,Loser,Draw / al,bo,Main / bo,cy,32").events) == 2


@pytest.mark.parametrize(
    ("score", "game"),
    [
        ("6-4 2-6 (10-7)", "al beat bo, 2-1"),
        ("6-4 2-6 (7-10)", "bo beat al, 2-1"),
        ("6-4 6-7 (10-7)", "al beat bo, 2-1"),
        ("6-4 6-7(5) (7-10)", "bo beat al, 2-1"),
        ("7-6 (7-5) 2-6", "al drew with bo, 1-1"),
    ],
)
def test_a_bracket_after_level_sets_decides(read, score, game):
    assert read(f"p1,p2,score / al,bo,{score}").games == [game]


def test_a_deciding_bracket_is_no_part_of_the_id_and_no_draw_under_winner_and_loser(read):
    text = "winner,loser,score / al,bo,6-4 2-6"
    assert read(text + " (10-7)").games == ["al beat bo, 2-1"]
    assert read(text + " (10-7)").column("game_id") == read(text).column("game_id")


@pytest.mark.parametrize("score", ["6-4 6-7 (7-10)", "6-4 2-6 (7)"])
def test_a_bracket_that_may_be_the_last_sets_own_is_refused(read, score):
    assert "[10-7]" in read(f"p1,p2,score / al,bo,{score}", invalid=1).said


@pytest.mark.parametrize("score", ["6-4 1-2", "6-4 2-1", "4-6 0-3", "6-4 3-6 4-5", "11-5 11-9 2-3"])
def test_a_score_that_stops_in_mid_set_does_not_say_who_won(read, score):
    assert "add a winner column" in read(f"p1,p2,score / al,bo,{score}", invalid=1).said
    assert read(f"winner,loser,score / al,bo,{score}").games == ["al beat bo"]
    for column in ("score", "result"):
        assert read(f"p1,p2,{column},winner / al,bo,{score},bo").games == ["bo beat al"]


@pytest.mark.parametrize("score", ["6-4 3-6 1-0", "4-2 4-1"])
def test_short_sets_can_finish_a_match(read, score):
    assert read(f"p1,p2,score / al,bo,{score}").games[0].startswith("al beat bo, 2-")


@pytest.mark.parametrize("seats", [("Black", "White"), ("B", "W"), ("Away", "Home")])
def test_a_column_of_colours_leaves_open_whose_score_is_first(read, seats):
    text = "Player,Opponent,Seat,Result / al,bo,{},{} / al,cy,{},{}"
    scores = text.format(seats[0], "0-1", seats[1], "0-1")
    assert "whose score comes first" in read(scores, refused=True).said
    assert read(scores, unused=["Seat"]).games == ["bo beat al", "cy beat al"]
    assert read(text.format(seats[0], "W", seats[1], "L")).games == ["al beat bo", "cy beat al"]


def test_a_heading_that_is_merged_over_two_partners(read):
    text = "Team 1,,Team 2,,Score / al,bo,cy,di,10-6"
    said = read(text, refused=True).said
    assert read(text, **advised(said)).games == ["al and bo beat cy and di, 10-6"]


def test_a_winner_column_shows_which_two_columns_hold_the_players(read):
    text = "Hall,Challenger,Defender,Winner / A,al,bo,bo / A,bo,cy,bo"
    assert read(text).games == ["bo beat al", "bo beat cy"]


def test_a_blank_date_among_others_is_pointed_out(read):
    said = read("date,winner,loser / 2026-03-01,al,bo / ,bo,cy").said
    assert "the date is blank: 1 row, on line 3" in said


def test_a_mark_for_nobody_is_no_player(read):
    assert read("winner,loser / al,bo / al,- / ?,al", invalid=2).games == ["al beat bo"]


def test_standings_beside_the_games_may_be_the_longer_table(read):
    assert read("Winner,Loser,,Player,Wins / al,bo,,al,1 / ,,,bo,0").games == ["al beat bo"]


def test_two_sheets_are_refused(read):
    with pytest.raises(SettingError, match="one sheet is read at a time"):
        read("winner,loser / al,bo", sheet=["2025", "2026"])
