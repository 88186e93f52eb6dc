"""Results in CSV, in every notation."""

import pytest

from rating_worker.errors import RatingError

RESULT = "result", "white_score", "black_score"


def results(*cells, heading="white;black;result"):
    return " / ".join([heading, *(f"Ana;Ben;{cell}" for cell in cells)])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((text, ("white", 3, 1)) for text in ("3 - 1", "3:1", "3\u20131", "3x1", "3/1", "3 to 1")),
        ("\uff13-\uff11", ("white", 3, 1)),
        ("10-9", ("white", 10, 9)),
        ("1-1", ("draw", 1, 1)),
        ("2½-3½", ("black", 2.5, 3.5)),
        ("2,5:1,5", ("white", 2.5, 1.5)),
        ("1:2 (1:0)", ("black", 1, 2)),
        ("2-1 a.e.t.", ("white", 2, 1)),
        ("(4) 1\u20131 (3)", ("draw", 1, 1)),
        ("6-4 3-6 7-6(5)", ("white", 2, 1)),
        ("6-0, 6-7 (5-7), 6-7", ("black", 1, 2)),
        ("6/4 4/6 [8-10]", ("black", 1, 2)),
        ("11-9,11-5", ("white", 2, 0)),
        ("L 1-3", ("black", 1, 3)),
        ("1-0", ("white", None, None)),
        ("1/2 - 1/2", ("draw", None, None)),
        *((text, ("white", None, None)) for text in ("Ana", "ANA", "Win", "H", "W+R", "Ana won")),
        *((text, ("black", None, None)) for text in ("Ben", "Loss", "away", "B+3.5", "Player 2")),
        *((text, ("draw", None, None)) for text in ("Tie", "D", "X", "=", "Remis", "½", "0,5")),
    ],
)
def test_a_result_that_means_one_thing(read, cell, expected):
    assert read(results(cell)).column(*RESULT) == [expected]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "0", "0.5", "1/2", "1.0"], "white black draw draw white"),
        (["1", "X", "2"], "white draw black"),
        (["3", "1", "0"], "white draw black"),
        (["H", "D", "A"], "white draw black"),
        (["A", "B"], "white black"),
        (["0-0", "2-1", "1-0"], "draw white white"),
    ],
)
def test_a_result_that_the_rest_of_its_column_explains(read, cells, expected):
    assert read(results(*cells)).column("result") == expected.split()


def test_one_to_nil_is_a_score_among_other_scores(read):
    assert read(results("1-0", "0-3")).column(*RESULT) == [("white", 1, 0), ("black", 0, 3)]


@pytest.mark.parametrize(
    ("cells", "invalid"),
    [(["2", "1", "0"], 3), (["1", "-1"], 2), (["A"], 1), (["1-0", "0-0"], 1), (["Cy"], 1)],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, cells, invalid):
    assert "--result" in read(results(*cells), invalid=invalid).said
    settled = read(results(*cells), results=[f"{cell}=black" for cell in cells])
    assert set(settled.column("result")) == {"black"}


@pytest.mark.parametrize(
    ("cell", "complaint"), [("03-Jan", "made a date"), ("6-4 2-1 ret.", "add a winner column")]
)
def test_a_score_that_cannot_tell(read, cell, complaint):
    assert complaint in read(results(cell), invalid=1).said


@pytest.mark.parametrize(
    "text",
    [
        *(results(cell) for cell in ("+/-", "-:+", "+ -", "1-0 ff", "1F-0F", "W/O", "3-0 (w.o.)")),
        *(results(cell) for cell in ("forfeit", "-/-", "B+F", "Cancelled", "2-1 abandoned")),
        results("-1;-1", heading="white;black;white_score;black_score"),
        results("W;FF", heading="white;black;white_score;black_score"),
        results("1-0;Unplayed", heading="white;black;result;termination"),
        results("1-0;Walkover", heading="white;black;result;comment"),
        results("1-0;yes", heading="white;black;result;forfeit"),
        results("W/O", heading="winner;loser;score"),
    ],
)
def test_an_unplayed_game_is_not_rated(read, text):
    got = read(text)
    assert got.column("termination") == ["aborted"]
    assert "Not rated" in got.said


def test_no_points_each_is_a_double_forfeit_where_a_draw_is_half_each(read):
    assert read(results("½-½", "0-0")).column("termination") == [None, "aborted"]


def test_low_scores_are_real_in_a_file_that_has_them(read):
    got = read(results("-1;-1", "-3;2", heading="white;black;white_score;black_score"))
    assert got.column("result", "termination") == [("draw", None), ("black", None)]


def test_fixtures_are_left_out_and_counted(read):
    got = read(results("2-1", "", "-", "vs", "TBD", "-:-", "*", "postponed"))
    assert len(got.events) == 1
    assert "no result yet: 7 rows, the first on line 3" in got.said
    text = "home,away,home_score,away_score,status / a,b,NA,NA, / a,b,,, / a,b,0,0,Scheduled"
    assert "no result yet: 3 rows" in read(text).said


def test_a_file_with_no_results_at_all_is_refused_once(read):
    said = read("white,black,who / a,b,a / c,d,d", invalid=2).said
    assert said.count("--column result=HEADING") == 1


@pytest.mark.parametrize(
    ("words", "termination", "noted"),
    [
        ("Time forfeit", "timeout", False),
        ("Normal", "normal", False),
        ("Ana won by resignation", "resignation", False),
        ("Timeout takeover", "timeout_takeover", False),
        ("Rules infraction", "normal", True),
    ],
)
def test_terminations_in_the_words_of_pgn(read, words, termination, noted):
    got = read(f"white,black,result,termination / Ana,Ben,1-0,{words}")
    assert (got.column("termination"), "Taken as played" in got.said) == ([termination], noted)


def test_a_remark_that_speaks_of_a_forfeit_is_noted(read):
    assert "remark" in read("white,black,result,notes / a,b,1-0,b forfeited after an hour").said


def test_a_winner_column(read):
    got = read(results("Ben", "ana", "draw", "black", "", heading="Player 1;Player 2;Winner"))
    assert got.column("result") == ["black", "white", "draw", "black"]
    assert "--result =draw" in got.said
    assert read("p1,p2,winner / a,b, / a,b,b", results=["=draw"]).column("result") == [
        "draw",
        "black",
    ]
    assert read("p1,p2,winner / 2,1,1 / 1,3,1").column("result") == ["black", "white"]
    assert read("white,black,winner / Black,Cy,Black").column("result") == ["white"]
    assert "neither player" in read("p1,p2,winner / 7,8,7 / 7,8,2", invalid=1).said


def test_a_winner_column_that_is_named_has_the_last_word_over_scores(read):
    text = "white,black,white_score,black_score,winner / a,b,70,72,a"
    assert "--column winner=winner" in read(text, invalid=1).said
    got = read(text, column=["winner=winner"])
    assert got.column(*RESULT) == [("white", None, None)]
    assert "scores disagree" in got.said


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Winner,Loser,Score / Ana,Ben,6-4 6-4", {}),
        ("loser_name,winner_name,WSets,LSets,WPts,LPts / Ben,Ana,2,0,100,900", {}),
        ("a,b,score / Ana,Ben,2-0", {"column": ["winner=a", "loser=b"]}),
        (
            "winner,loser,score / Ana,Ben,2-0",
            {"column": ["white=winner", "black=loser"], "constants": ["result=white"]},
        ),
    ],
)
def test_winners_and_losers_have_no_first_side(read, text, options):
    got = read(text, **options)
    assert got.column("white", "neutral", *RESULT) == [("Ana", True, "white", 2, 0)]


def test_winners_and_losers_can_tie_and_retire(read):
    assert read("Winner/tie,Loser/tie,PtsW,PtsL / a,b,20,20").column("result") == ["draw"]
    got = read("winner_id,winner_name,loser_id,loser_name,score / 1,Ana,2,Ben,2-6 1-0 RET")
    assert got.column("white", "white_name", "result", "termination") == [
        ("1", "Ana", "white", "resignation")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "home_team,away_team,home_score,away_score / a,b,1,3",
        "AwayTeam,HomeTeam,FTHG,FTAG,FTR / b,a,1,3,A",
        "Player 1,Player 2,Score 1,Score 2 / a,b,1,3",
        "Team A,Score,Team B,Score / a,1,b,3",
        "Home,Score,Away / a,1-3,b",
        "Home,Away,1st,2nd,Score / a,b,0-1,1-2,1-3",
        "Visitor,Visitor Pts,Home,Home Pts / b,3,a,1",
        "Heim;Gast;Ergebnis / a;b;1:3",
    ],
)
def test_common_headings_are_assumed_and_that_is_said(read, text):
    got = read(text)
    assert got.column("white", "black", *RESULT) == [("a", "b", "black", 1, 3)]
    assert "as white" in got.said


def test_a_score_beside_sides_in_the_other_order_is_not_guessed(read):
    assert "whose view" in read("away,home,score / a,b,3-1", invalid=1).said
    assert "white's view" in read("black,white,result / a,b,3-1").said


def test_assumed_scores_follow_the_players_that_were_named(read):
    got = read("home,away,home_score,away_score / a,b,1,3", column=["white=away", "black=home"])
    assert got.column("white", *RESULT) == [("b", "white", 3, 1)]


def test_a_game_listed_by_both_players_is_refused(read):
    text = "date,player,opponent,result / 2026-03-01,a,b,W"
    assert read(text).column("result", "neutral") == [("white", True)]
    assert "listed twice" in read(f"{text} / 2026-03-01,b,a,L", refused=True).said


def test_no_header_row(read):
    text = "2026-03-01,ana,ben,1 / 2026-03-02,ana,ben,0"
    with pytest.raises(RatingError, match=r"no header row.*--header date,white,black,result"):
        read(text)
    for separator in ",;":
        got = read(text.replace(",", separator), header="date,white,black,result")
        assert got.column("white", "result") == [("ana", "white"), ("ana", "black")]
