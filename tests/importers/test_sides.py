"""Teams and tables of more than two, from CSV in both shapes."""

import pytest

DOUBLES = [(["ana", "ben"], 2), (["cy", "di"], 1)]
TABLE = [(["ana"], 2), (["ben"], 1), (["cy"], 3)]


def sides(got):
    return [[(side["players"], side.get("place")) for side in game] for game in got.column("sides")]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("team1_player1,team1_player2,team2_player1,team2_player2,result / ana,ben,cy,di,0-1", {}),
        (
            "TeamA Player1,TeamA Player2,TeamB Player1,TeamB Player2,Winner / ana,ben,cy,di,B",
            {},
        ),
        ("t1p1,t1p2,t2p1,t2p2,winner / ana,ben,cy,di,Team 2", {}),
        ("t1p1,t1p2,t2p1,t2p2,winner / ana,ben,cy,di,di", {}),
        ("t1p1,t1p2,t1p3,t2p1,t2p2,t2p3,team1_score,team2_score / ana,ben,,cy,di,-,7,10", {}),
        ("t1p1,t1p2,t2p1,t2p2,team1_place,team2_place / ana,ben,cy,di,2,1", {}),
        ("home1,home2,away1,away2,score / ana,ben,cy,di,6-4 3-6 2-6", {}),
        ("loser1,loser2,winner1,winner2 / ana,ben,cy,di", {}),
        ("Team 1,Team 2,Score / ana & ben,cy&di,15-21", {"partners": "&"}),
        ("winners,losers / cy/di,ana/ben", {"partners": "/"}),
        ("white,black,winner / ana+ben,cy+di,cy+di", {"partners": "+"}),
        ("game_id,player,place,team / 1,ana,2,x / 1,cy,1,y / 1,ben,2,x / 1,di,,y", {}),
        ("game_id,player,place,team / 1,ana,2,Red / 1,ben,2,red. / 1,cy,1,y / 1,di,1,Y", {}),
        ("match,name,team,score / 1,ana,x,7 / 1,ben,x,7 / 1,cy,y,9 / 1,di,y,9", {}),
    ],
)
def test_doubles(read, text, options):
    (game,) = sides(read(text, **options))
    assert sorted(game) == DOUBLES


@pytest.mark.parametrize(
    "text",
    [
        "player1,player2,player3,player4,place1,place2,place3,place4 / ana,ben,cy,,2,1,3,",
        "Player 1,Score 1,Player 2,Score 2,Player 3,Score 3 / ana,8,ben,10,cy,-2",
        "1st,2nd,3rd / ben,ana,cy",
        "Winner,Second place,Third place / ben,ana,cy",
        "game_id,player,place / g,ana,2nd / g,ben,1st / g,cy,DNF",
        "Date,Game,Player,Rank / 20260301,Go,ana,2 / 20260301,Go,ben,1 / 20260301,Go,cy,3",
    ],
)
def test_a_table_of_three(read, text):
    (game,) = sides(read(text))
    assert sorted(game) == TABLE


def test_a_winner_alone_leaves_the_others_tied(read):
    assert sides(read("p1,p2,p3,winner / a,b,c,b")) == [[(["a"], 2), (["b"], 1), (["c"], 2)]]


def test_singles_among_doubles_are_games_of_two(read):
    assert read("white,black,result / a,b,1-0", partners="/").column("white", "sides") == [
        ("a", None)
    ]


def test_a_team_that_is_a_player_short_is_noted(read):
    assert "different sizes" in read("t1p1,t1p2,t2p1,t2p2,result / a,b,c,,1-0").said


def test_partners_that_were_not_named_so_are_noted(read):
    assert "--partners '&'" in read("white,black,result / a & b,c & d,1-0").said


def test_the_rows_of_games_may_be_mixed_and_games_go_oldest_first(read):
    rows = ["b,2026-03-02,ana,1,", "a,2026-03-01,ana,2,yes", "b,,ben,1,", "a,2026-03-01,ben,1,no"]
    got = read(" / ".join(["game_id,date,player,place,left", *rows, "c,,ana,,", "c,,ben,,"]))
    assert got.column("game_id") == ["a", "b"]
    assert sides(got)[0] == [([{"id": "ana", "kind": "account", "left": True}], 2), (["ben"], 1)]
    assert "no result yet: 1 row" in got.said


def test_an_id_does_not_depend_on_the_order_of_sides_or_players(read):
    heading = "t1p1,t1p2,t2p1,t2p2,result"
    ids = [read(f"{heading} / {row}").column("game_id") for row in ("a,b,c,d,1-0", "d,c,b,a,0-1")]
    assert ids[0] == ids[1] != read(f"{heading} / a,c,b,d,1-0").column("game_id")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("game_id,player,place / 1,ana,1", "2 to 100 sides"),
        ("game_id,player,place / 1,ana,1 / 1,ana,2", "'ana' is also"),
        (
            "game_id,player,place / 1,ana,1 / 1,ben,2 / 1,cy,1.5",
            "line 4: place: got '1.5' for 'cy'",
        ),
        ("game_id,player,place / 1,ana,1 / 1,ben,2 / 1,cy,", "place"),
        ("game_id,player,place / 1,ana,1 / 1,ben,2 / 1,,3", "line 4: player: required"),
        ("game_id,player,place,team / 1,a,1,x / 1,b,2,x / 1,c,3,y", "one place"),
        ("game_id,date,player,place / 1,2026-03-01,a,1 / 1,2026-03-02,b,2", "its own game_id"),
        ("game_id,player,place / 1,a,1 / 1,b,2 / 1,1.23E+15,3", "a spreadsheet rounded"),
        ("player,place / a,1 / b,2", "game_id: required"),
        ("p1,p2,p3,p4,score / a,b,c,d,21-15", "team1_player1"),
        ("p1,p2,p3,p4,score1,score2 / a,b,c,d,21,15", "team1_player1"),
        ("t1p1,t1p2,t2p1,t2p2,result / a,b,,,1-0", "side 2"),
    ],
)
def test_a_bad_game_is_refused_whole(read, text, complaint):
    got = read(text, invalid=1)
    assert (complaint in got.said, got.events) == (True, []), got.said


def test_all_formula_1_races(site, data):
    assert site.cli("import", data / "f1-races.jsonl", "--ruleset", "elo").out.startswith(
        "Appended 1,160"
    )
    site.rate()
    assert site.totals() == {"overall": (792, 1_186_227)}
