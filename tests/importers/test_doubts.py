"""A reading that the values speak against is refused, and the option that it names reads right."""

import random
import re
import shlex

import pytest

from rating_worker.errors import SettingError

WINNER_FIRST = (
    "No1;Player 1;No2;Player 2;Score;Vinner / 3;Ida;4;Oskar;21/16 21/14;4 / "
    "5;Tove;6;Rune;21/9 21/12;5 / 4;Oskar;5;Tove;18/21 21/15 21/11;5"
)
SETS = "p1,p2,satz1,satz2,satz3 / Edda,Falk,6:4,2:6,5:10 / Falk,Gero,6:1,6:2,"
SETS_READ = ["Falk beat Edda, 2-1", "Falk beat Gero, 2-0"]
TEAMS = "red_1,red_2,green_1,green_2,red_score,green_score / al,bo,cy,di,10,6 / al,cy,bo,di,4,10"
TEAMS_READ = ["al and bo beat cy and di, 10-6", "bo and di beat al and cy, 10-4"]


def suggested(said):
    """The columns that the first advice names."""
    options = re.search(r"give ((?:--column \w+=(?!HEADING)(?:'[^']*'|[^\s.]+) ?)+)", said)
    return shlex.split(options[1])[1::2]


@pytest.mark.parametrize(
    ("text", "given", "games"),
    [
        (WINNER_FIRST, [], ["Oskar beat Ida, 2-0", "Tove beat Rune, 2-0", "Tove beat Oskar, 2-1"]),
        (
            "p1,p2,score,Kazanan / al,bo,3-1,bo / al,cy,3-0,al / bo,cy,2-2,draw",
            [],
            ["bo beat al, 3-1", "al beat cy, 3-0", "bo drew with cy, 2-2"],
        ),
        (
            "p1,p2,score, / al,bo,3-1,bo / al,cy,3-0,al",
            [],
            ["bo beat al, 3-1", "al beat cy, 3-0"],
        ),
        (
            "p1,p2,score,Vinner / Al Moe,Bo Ek,3-1,Ek / Al Moe,Cy Li,3-0,Moe",
            [],
            ["Bo Ek beat Al Moe, 3-1", "Al Moe beat Cy Li, 3-0"],
        ),
        (
            "p1,p2,score,Vinner / al,bo,3-1,2 / al,cy,3-0,1 / bo,cy,3-2,2",
            [],
            ["bo beat al, 3-1", "al beat cy, 3-0", "cy beat bo, 3-2"],
        ),
        (
            "t1p1,t1p2,t2p1,t2p2,score,Vinner / al,bo,cy,di,10-6,al/bo / al,cy,bo,di,10-4,bo & di",
            [],
            TEAMS_READ,
        ),
        ("game_id,player,score,Sieg / 1,al,21,nein / 1,bo,16,ja", [], ["bo beat al"]),
        (SETS, ["result=satz1"], SETS_READ),
        (
            "p1,p2,eins,zwei,drei / Edda,Falk,6-4,2-6,5-10 / Falk,Gero,6-1,6-2,",
            ["result=eins"],
            SETS_READ,
        ),
        ("home,away,Pause,Ende / al,bo,1-0,1-2 / cy,al,0-0,0-0", ["result=Pause"], None),
        (
            TEAMS,
            ["white=red_1", "black=green_1", "white_score=red_score", "black_score=green_score"],
            TEAMS_READ,
        ),
        (
            "Player 1,Partner 1,Player 2,Partner 2,Score / al,bo,cy,di,10-6 / al,cy,bo,di,4-10",
            [],
            TEAMS_READ,
        ),
        (
            "Winner,Winner partner,Loser,Loser partner / al,bo,cy,di",
            [],
            ["al and bo beat cy and di"],
        ),
        (
            "game_id,player,score,vant / 1,al,21, / 1,bo,16,x",
            [],
            ["bo beat al"],
        ),
        (
            "game_id,player,score,Platz / 1,al,54,1 / 1,bo,61,3 / 1,cy,58,2",
            [],
            ["1. al, 2. cy, 3. bo"],
        ),
        (
            "game_id,player,place,Lag / 1,al,1,red / 1,bo,1,red / 1,cy,2,blue / 1,di,2,blue",
            [],
            ["al and bo beat cy and di"],
        ),
    ],
)
def test_a_column_that_speaks_against_the_reading(read, text, given, games):
    cure = suggested(read(text, refused=True, column=given).said)
    named = {option.partition("=")[0] for option in cure}
    kept = [option for option in given if option.partition("=")[0] not in named]
    games = games or ["bo beat al, 2-1", "cy drew with al, 0-0"]
    assert read(text, column=kept + cure).games == games


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("white,black,result,Arbiter / al,bo,1-0,cy / cy,al,0-1,bo", "Arbiter"),
        ("white,black,result,Toss / al,bo,1-0,bo / cy,al,1-0,cy", "Toss"),
        ("p1,p2,score,Loser / al,bo,3-1,al / al,cy,3-0,cy", "Loser"),
        ("p1,p2,score,Vinner" + " / al,bo,3-1,al" * 12 + " / al,bo,3-0,bo", "Vinner"),
        ("white,black,result,Second / al,bo,1-0,0-1 / cy,al,0-1,0-1", "Second"),
        ("p1,p2,score,Won1,Won2 / al,bo,3-1,no,yes / cy,al,3-0,yes,no / bo,cy,3-2,no,yes", "Won1"),
    ],
)
def test_a_column_can_be_declared_to_mean_nothing(read, text, column):
    assert f"--unused {column}" in read(text, refused=True).said
    got = read(text, unused=[column])
    assert got.games[0].startswith("al beat bo")
    assert f"Columns not used: '{column}'" in got.said


@pytest.mark.parametrize(
    "text",
    [
        "home,away,score,HT,kick off,season2 / al,bo,3-1,0-1,19:30,2015-16 / "
        "cy,al,1-2,1-0,9:00,2015-16",
        "home,away,score,country / al,bo,3-1,al / cy,al,1-2,cy / bo,cy,0-1,bo",
        "p1,p2,result,eins,zwei,drei / al,bo,2-1,2-6,6-4,6-0 / cy,al,0-2,1-6,2-6,",
        "p1,p2,score,Vinner / al,bo,3-1,al / cy,al,1-2,al",
        "p1,p2,winner,toss / al,bo,al,bo / cy,al,al,al",
        "home,away,FTHG,FTAG,FTR,HTHG,HTAG,HTR / al,bo,3,1,H,0,1,A / cy,al,1,2,A,1,0,H",
        "white,black,result,table,venue / al,bo,1-0,1,Hall / cy,al,0-1,2,Pub",
        "game_id,player,score,seat,versus / 1,al,9,1,bo / 1,bo,3,2,al",
    ],
)
def test_columns_that_only_resemble_a_result_or_a_player(read, text):
    assert read(text).games[0].startswith("al beat bo")


@pytest.mark.parametrize(
    ("text", "options", "games"),
    [
        (SETS, {}, SETS_READ),
        (TEAMS, {}, TEAMS_READ),
        (TEAMS.replace("red", "Blue").replace("green", "White"), {}, TEAMS_READ),
        (TEAMS.replace("red", "Team Rot").replace("green", "Team Grün"), {}, TEAMS_READ),
        (
            "rot,gelb,gelb score,rot score / al,bo,1,3",
            {"column": ["white=rot", "black=gelb"]},
            ["al beat bo, 3-1"],
        ),
        (
            "game_id,player,strokes / 1,al,72 / 1,bo,70",
            {"column": ["score=strokes"], "lowest_wins": True},
            ["bo beat al"],
        ),
        ("p1,p2,result,site / al,bo,1-0,https://lichess.org/abcd1234", {}, ["al beat bo"]),
        (TEAMS.replace("_1", " attack").replace("_2", " defence"), {}, TEAMS_READ),
        (
            TEAMS,
            {"column": ["white=green_1", "white=green_2", "black=red_1", "black=red_2"]},
            TEAMS_READ,
        ),
        ("gul1,gul2,bla1,bla2,winner / al,bo,cy,di,Bla", {}, ["cy and di beat al and bo"]),
        (
            "game_id,player,score,winner / 1,al,21,false / 1,bo,16,true / 1,cy,30,false",
            {},
            ["1. bo, 2. al, 2. cy"],
        ),
        (
            "game_id,player,score,won / 1,al,30,0 / 1,bo,30,1 / 1,cy,9,0",
            {},
            ["1. bo, 2. al, 3. cy"],
        ),
        ("game_id,player,winner / 1,al,bo / 1,bo,bo", {}, ["bo beat al"]),
        ("game_id,player,score,result / 1,al,9,Loss / 1,bo,3,Win", {}, ["bo beat al"]),
        (
            "game_id,player,score / 1,al,54 / 1,bo,61 / 1,cy,58",
            {"lowest_wins": True},
            ["1. al, 2. cy, 3. bo"],
        ),
        (
            "p1,p2,p3,score1,score2,score3 / al,bo,cy,54,61,58",
            {"lowest_wins": True},
            ["1. al, 2. cy, 3. bo"],
        ),
        ("p1,p2,score1,score2 / al,bo,72,70", {"lowest_wins": True}, ["bo beat al, 70-72"]),
        ("p1,p2,result / al,bo,72-70", {"lowest_wins": True}, ["bo beat al, 70-72"]),
        ("p1,p2,result / al,bo,1-0", {"lowest_wins": True}, ["al beat bo"]),
    ],
)
def test_readings_that_the_values_or_an_option_settle(read, text, options, games):
    assert read(text, **options).games == games


def test_periods_are_not_taken_for_sets(read):
    read("home,away,half1,half2,half3 / al,bo,1-0,1-0,0-9", invalid=1)


@pytest.mark.parametrize(
    "text",
    [
        "p1,p2,score1,score2 / al,bo,72,70",
        "t1p1,t1p2,t2p1,t2p2,score / al,bo,cy,di,72-70",
        "match,player,score / 1,al,54 / 1,bo,61",
    ],
)
def test_lowest_wins_changes_no_id(read, text):
    assert read(text).column("game_id") == read(text, lowest_wins=True).column("game_id")


def one_sided(count, heading="Player 1,Player 2,Score", score="21-15"):
    pairs = (random.Random(n).sample(["al", "bo", "cy", "di"], 2) for n in range(count))
    return " / ".join([heading, *(f"{a},{b},{score}" for a, b in pairs)])


def test_one_side_that_wins_twenty_games_and_no_other(read):
    assert len(read(one_sided(19)).events) == 19
    assert len(read(one_sided(20) + " / al,bo,3-21").events) == 21
    assert len(read(one_sided(20, "Winner,Loser,Score")).events) == 20
    said = read(one_sided(20), refused=True).said
    assert "'Player 1' wins every one of 20 games" in said
    assert set(read(one_sided(20), column=suggested(said)).column("result")) == {"white"}
    assert "--set result=black" in read(one_sided(20, score="0-1"), refused=True).said
    assert len(read(one_sided(20, score="0-1"), constants=["result=black"]).events) == 20


def test_scores_that_have_the_winners_first_beside_a_winner_column(read):
    text = "p1,p2,score,winner" + " / al,bo,6-4 6-2,bo / al,bo,6-0 6-1,al" * 3
    assert read(text).games[:2] == ["bo beat al, 2-0", "al beat bo, 2-0"]


@pytest.mark.parametrize(
    "text",
    [
        "white,black,result,winner / al,bo,1-0,al / al,bo,1-0,bo",
        "white,black,result,winner / al,bo,1-0,al / al,bo,draw,bo",
        "white,black,result,white_score,black_score / al,bo,white,2,1 / al,bo,white,1,2",
        "p1,p2,score,winner / al,bo,1-3,bo / al,bo,3-1,bo",
        "p1,p2,score,winner / al,bo,3-1,bo" + " / al,bo,3-1,al" * 9,
        "winner,loser,score / al,bo,6-4 6-4 / al,bo,4-6 4-6",
        "winner,loser,result / al,bo,1-0 / al,bo,0-1",
        "p1,p2,p3,score1,score2,score3,winner / al,bo,cy,3,2,1,al / al,bo,cy,3,2,1,bo",
        "p1,p2,p3,place1,place2,place3,winner / al,bo,cy,1,2,3,al / al,bo,cy,1,2,3,bo",
        "game_id,player,place,winner / 1,al,1,no / 1,bo,2,yes",
    ],
)
def test_two_columns_that_disagree_about_who_won(read, text):
    assert re.search(r"line [23]: .*disagree about who won", read(text, invalid=1).said)


def test_level_scores_agree_with_any_winner(read):
    assert read("home,away,score,winner / al,bo,1-1,bo").games == ["bo beat al, 1-1"]


def test_a_winner_column_that_is_not_understood_is_never_passed_over_in_silence(read):
    assert "neither player" in read("p1,p2,score,winner / Al Moe,Bo Ek,3-1,BE", invalid=1).said
    assert "names neither side" in read("white,black,result,winner / al,bo,1-0,Reds").said


def test_only_players_and_sets_can_be_named_twice(read):
    with pytest.raises(SettingError, match="--column ended_at is given more than once"):
        read(SETS, column=["ended_at=a", "ended_at=b"])
    with pytest.raises(SettingError, match="--unused: no column"):
        read(SETS, unused=["satz9"])


def test_a_dry_run_and_every_refusal_show_three_games_and_each_unused_column(site, tmp_path):
    extra = [f"note {letter}{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    heading = ",".join(["date,t1p1,t1p2,t2p1,t2p2,score", *extra])
    rows = [f"2026-03-0{day},Cy,Di,Ana,Ben,6-10" for day in (1, 2, 3, 4)]
    for last, flags, status in [("", ["--dry-run"], 0), ("today,a,b,c,d,1-0", [], 1)]:
        (tmp_path / "a.csv").write_text("\n".join([heading, *rows, last]))
        said = site.cli("import", tmp_path / "a.csv", "--ruleset", "elo", *flags, status=status).err
        assert "2026-03-01: Ana and Ben beat Cy and Di, 10-6" in said
        assert ("2026-03-03" in said, "2026-03-04" in said) == (True, False)
        assert all(repr(name) in said for name in extra)


def test_a_doubt_about_the_whole_file_cannot_be_skipped(load):
    assert "Vinner" in load("a.csv", WINNER_FIRST.replace(" / ", "\n"), "--skip-invalid", status=1)


@pytest.mark.parametrize(
    ("name", "options", "games"),
    [
        ("winner-first.csv", {"column": ["winner=Vinner"]}, ["Oskar Brell b", "Tove", "Tove"]),
        ("winner-flag.csv", {}, ["1. Joss"]),
        ("colour-teams.csv", {}, ["ansa and bodo beat", "bodo and dirk beat"]),
        (
            "set-columns.csv",
            {},
            ["2026-05-14: Falk beat Edda, 2-1", "2026-05-15: Falk beat Gero, 2-0"],
        ),
        (
            "casual-event.csv",
            {},
            ["2026-02-01: korva beat lumme", "2026-02-02: lumme beat korva (c"],
        ),
        ("low-score.csv", {"lowest_wins": True}, ["1. Wim, 2. Yuri, 3. Xena"]),
        ("short-year.csv", {"date_order": "dmy"}, ["2015-08-15", "2015-08-22"]),
        ("workbook.xlsx", {}, ["2026-03-01: Uwe beat", "2026-03-02: Vida drew"]),
        ("json-array.json", {}, ["olga beat", "piet drew"]),
    ],
)
def test_the_awkward_files(read, data, name, options, games):
    got = read((data / "awkward" / name).read_bytes(), name, **options).games
    assert [words[: len(start)] for words, start in zip(got, games, strict=True)] == games


@pytest.mark.parametrize(
    ("other", "invalid"), [("a,b,,,,,1,,,3-1", 1), ("a,b,c,d,e,f,1,2,3,3-1", 0)]
)
def test_an_unused_score_is_compared_only_with_games_of_two_sides(read, other, invalid):
    teams = ",".join(f"team{side}_player{seat}" for side in (1, 2, 3) for seat in (1, 2))
    text = f"{teams},team1_place,team2_place,team3_place,extra / a,b,c,d,,,1,2,,3-1 / {other}"
    assert read(text, invalid=invalid).games[0] == "a and b beat c and d"
