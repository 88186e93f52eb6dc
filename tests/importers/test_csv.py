import pytest

from tests.support.site import cli

CLEAN = "white,black,result,ended_at\nZoë,ben,1-0,2026-03-25T10:00:00Z\nben,cy,draw,2026-04-02\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Club night, spring\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("white,black,result,ended_at", " WHITE ,Black,Result,Ended At"),
        CLEAN.replace("1-0", "1 \u2013 0").replace("draw", "½:½"),
        "Game;Type;Date;Time;White;Black;Result\n1;blitz;25.03.2026;10.00;Zoë;ben;1-0\n"
        "2;blitz;02.04.2026;5+3;ben;cy;draw\n",
        "Date;White;Black;Result\n25.03.2026 10:00;Zoë;ben;1-0\n02.04.2026;ben;cy;Draw\n",
        "Date,Time,White,Black,Result\n4/2/2026,,ben,cy,draw\n3/25/2026,10:00 AM,Zoë,ben,1-0\n",
        'white,black,result,date\nZoë,ben,1-0,"March 25th, 2026 10:00"\nben,cy,draw,2 Apr 2026\n',
    ],
)
def test_a_file_as_people_save_it_is_the_clean_one_ids_and_all(load, text):
    clean = load("clean.csv", CLEAN)
    assert [(e["white"], e["result"], e["rated"], e["ended_at"]) for e in clean] == [
        ("Zoë", "white", True, "2026-03-25T10:00:00Z"),
        ("ben", "draw", True, "2026-04-02T00:00:00Z"),
    ]
    assert load("saved.csv", text) == clean


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("white,black,result,date\na,b,1-0,03/04/2026\n", "--date-order"),
        ("white,black,result,date\na,b,1-0,13/04/2026\na,b,1-0,04/13/2026\n", "disagree"),
        ("white,black,result,date\na,b,1-0,26-03-25\n", "--date-order ymd"),
        ("us,them,result\na,b,1-0\n", "--column white=HEADING"),
        ("white,black,black,result\na,b,c,1-0\n", "two columns"),
        ("white,black,result\nDoe, J,b,1-0\n", "line 2: more cells"),
        ('white,black,result\n"a,b,1-0\nc,d,0-1\n', "close its quote"),
        ("Game ID,white,black,result\n1.23E+15,a,b,1-0\n", "a spreadsheet rounded"),
        ("white,black,result,clock_seconds\na,b,1-0,1.800\n", "thousands or a fraction"),
        ("white,black,white_score,black_score\na,b,3,lots\n", "black_score: got 'lots'"),
        (CLEAN.encode("cp1252"), "--encoding"),
        ("game_id,white,black,result\n1,a,b,1-0\n1,c,d,1-0\n", "line 3: game_id: an earlier"),
        ("white,black,result\na,BYE,1-0\n", "a bye is no game"),
        ("", "empty"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(load, text, complaint):
    assert complaint in load("a.csv", text, status=1)


def test_flags_settle_what_the_file_does_not(load):
    text = "Home,Away,White Score,Black Score,Date\nZoë,b,10,9,03/04/2026\n".encode("cp1252")
    flags = "--column white=home --column black=away --date-order mdy --set clock_seconds=600"
    (event,) = load("a.csv", text, *flags.split(), "--encoding", "cp1252")
    assert (event["white"], event["result"], event["clock_seconds"]) == ("Zoë", "white", 600)
    assert event["ended_at"] == "2026-03-04T00:00:00Z"


def test_numbers_that_repeat_can_be_passed_over(load):
    text = "game_id,white,black,result\n1,a,b,1-0\n1,c,d,1-0\n"
    assert len({event["game_id"] for event in load("a.csv", text, "--column", "game_id=")}) == 2


def test_twin_games_both_count_and_a_longer_export_counts_each_once(site, load):
    first = "white,black,result,date\na,b,1-0,2026-03-25\na,b,1-0,2026-03-25\n"
    load("a.csv", first, "--ruleset", "elo")
    load("b.csv", first.replace("date\n", "date\nb,a,1-0,2026-03-26\na,b,1-0,2026-03-25\n"))
    site.rate()
    assert site.assert_exact("elo").counts == {"rated": 4, "duplicate": 2}


def test_a_table_of_ratings(site, load):
    text = "Player;Rating;Games;Name\nana;1 650;120;Ana\nben;1400;3;\n"
    for _ in range(2):
        load("a.csv", text, "--type", "rating.set", "--set", "pool=fast")
    site.rate()
    assert site.boards() == {("fast", "ana"): 1650, ("fast", "ben"): 1400}
    assert site.status()["counts"]["duplicate"] == 2


def test_the_demo_takes_a_file_and_says_that_its_games_are_rated(tmp_path):
    (tmp_path / "club.csv").write_text(CLEAN)
    ran = cli("demo", tmp_path / "club.csv", "--ruleset", "elo")
    assert "Under elo: 2 rated" in ran.out
    assert "no rated column" in ran.err


def test_all_international_football(site, data):
    report = site.cli("import", data / "football.csv", "--ruleset", "elo", "--json").json
    site.rate()
    assert report["appended"] == site.status()["counts"]["rated"] == 49_520
