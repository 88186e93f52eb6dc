"""Rows that are no player, and names that are one player's."""

import pytest

RATINGS = {"event_type": "rating.set", "constants": ["pool=overall"]}


@pytest.mark.parametrize(
    "last",
    [
        "Total,3070,52",
        "TOTAL:,3070,52",
        "Average,1535,26",
        "Sum (2 players),3070,",
        "Yhteensä,3070,52",
    ],
)
def test_a_summary_row_is_no_player(read, last):
    got = read(f"player_id,rating,games / ana,1650,40 / ben,1420,12 / {last}", **RATINGS)
    assert got.column("player_id") == ["ana", "ben"]
    assert "summary row" in got.said


def test_names_that_only_resemble_a_summary(read):
    text = "Name,Elo,Games played / Max,800,1 / Sumi,800,1 / totally,1600,2"
    assert read(text, **RATINGS).column("player_id") == ["Max", "Sumi", "totally"]


def test_a_summary_row_is_no_game(read):
    text = "white,black,white_score,black_score / Total,Shell,1,0 / Total,,1,0"
    assert read(text).column("white", "black") == [("Total", "Shell")]
    assert len(read("date,white,black,result / 2026-03-01,1,2,1-0 / Total,1,2,").events) == 1


@pytest.mark.parametrize(
    "other",
    ["Jose\u0301 Ruiz", "José\u00a0Ruiz", "josé ruiz", "José  Ruiz", "Jose Ruiz", "J\u043esé Ruiz"],
)
def test_names_that_look_alike_stay_apart_with_a_warning(read, other):
    got = read(f"white,black,result / José Ruiz,Ben,1-0 / {other},Bea,1-0")
    assert got.column("white") == ["José Ruiz", other]
    (listed,) = got.said.partition("look alike")[2].splitlines()[1:]
    assert repr("José Ruiz") in listed
    assert repr(other) in listed


def test_names_that_differ_get_no_warning(read):
    assert "alike" not in read("white,black,result / ana,ana2,1-0 / v1.2,v12,1-0").said


def test_a_guarded_cell_of_an_export_comes_back(read):
    text = "game_id,white,black,result / '-1,'=ana,''@ben,white / 2,'t Hart,ana,white"
    assert read(text).column("game_id", "white", "black") == [
        ("-1", "=ana", "'@ben"),
        ("2", "'t Hart", "ana"),
    ]
