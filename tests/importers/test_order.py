"""Times, and the order of games."""

import random

import pytest

from tests.importers.test_pgn import pgn


def test_round_one_is_rated_first(site, load):
    text = "date,round,white,black,result\n2026-03-01,2,Ana,Cy,1-0\n2026-03-01,1,Ana,Ben,0-1\n"
    load("a.csv", text, "--ruleset", "elo")
    site.rate()
    assert {player: rating for (_, player), rating in site.boards().items()} == {
        "Ben": 1520,
        "Ana": 1501,
        "Cy": 1479,
    }


@pytest.mark.parametrize(
    "rounds",
    [
        ["1", "2", "9.1", "9.2", "9.10", "10"],
        ["Q1", "Q2", "RR", "R128", "R64", "R32", "R16", "QF", "SF", "BR", "F"],
        ["1st Round", "2nd Round", "Round of 16", "Quarterfinals", "Semi-final", "The Final"],
        ["Group A", "1/8", "1/4", "1/2", "Third place", "Final"],
        [f"R{number}" for number in range(1, 19)],
    ],
)
@pytest.mark.parametrize("date", ["2026.03.01", ""])
def test_rounds_in_any_order(read, rounds, date):
    shuffled = random.Random(1).sample(rounds, len(rounds))
    text = " / ".join(
        ["date,round,white,black,result", *(f"{date},{r},{r},x,1-0" for r in shuffled)]
    )
    assert read(text).column("white") == rounds
    games = "".join(pgn(Date=date, Round=name, White=name) for name in shuffled)
    assert read(games, "a.pgn").column("white") == rounds


def test_tournaments_of_one_day_stay_apart_also_in_a_file_that_runs_backwards(read):
    rows = ["02,Late,2,e", "02,Late,1,d", "02,Early,2,c", "02,Early,1,b", "01,Old,5,a"]
    text = " / ".join(
        ["date,event,round,white,black,result", *(f"2026-03-{r},x,1-0" for r in rows)]
    )
    assert read(text).column("white") == list("abcde")


def test_without_dates_rounds_that_begin_again_keep_the_order_of_the_file(read):
    text = "round,white,black,result / 1,a,x,1-0 / 2,b,x,1-0 / 1,x,c,1-0 / 2,d,x,1-0"
    assert read(text).column("white") == list("abxd")


def test_an_unknown_round_is_noted(read):
    assert "'Plate'" in read("round,white,black,result / Plate,a,b,1-0").said


@pytest.mark.parametrize(
    ("tags", "time"),
    [
        ({"EndTime": "10:04:06 PST"}, "01T18:04:06"),
        ({"EndTime": "18:04:06 PDT"}, "02T01:04:06"),
        ({"EndTime": "9:04:06 GMT+1"}, "01T08:04:06"),
        ({"EndTime": "0:04:06 PST", "StartTime": "23:50:00 PST"}, "02T08:04:06"),
        ({"GameEndTime": "2026-03-01T16:02:16 -0500"}, "01T21:02:16"),
        ({"GameEndTime": "2026-03-01T16:02:16.500 CET"}, "01T15:02:16.500000"),
        ({"GameStartTime": "2026-03-01T16:02:16 Pacific Standard Time"}, "02T00:02:16"),
        ({"UTCTime": "10:04:06"}, "01T10:04:06"),
        ({"StartTime": "7:30 PM"}, "01T19:30:00"),
        ({"Time": "19.30", "TimeZone": "Europe/Berlin"}, "01T18:30:00"),
    ],
)
def test_times_in_pgn(read, tags, time):
    assert read(pgn(Date="2026.03.01", **tags), "a.pgn").column("ended_at") == [f"2026-03-{time}Z"]


def test_no_time_in_pgn_is_dropped_without_a_note(read):
    assert "midnight" in read(pgn(Date="2026.03.01", Time="half past 9"), "a.pgn").said
    assert "date cannot be read" in read(pgn(Date="Spring"), "a.pgn").said
    text = pgn(Date="2026.03.01", EndTime="10:00:00 IST")
    unsettled, settled = read(text, "a.pgn"), read(text, "a.pgn", time_zone="Asia/Kolkata")
    assert "--time-zone" in unsettled.said
    assert settled.column("ended_at") == ["2026-03-01T04:30:00Z"]
    assert settled.column("game_id") == unsettled.column("game_id")


@pytest.mark.parametrize(
    ("headings", "cells", "options"),
    [
        ("date", "2026-03-01 10:00 PST", {}),
        ("date,time", "2026-03-01,7:00 PM CET", {}),
        ("date,time", "2026-03-01 00:00:00,18:00", {}),
        ("match_date,kick-off", "2026-03-01,18h00", {}),
        ("time", "2026-03-01T18:00:00Z", {}),
        ("date", "2026-03-01 19:00", {"time_zone": "Europe/Berlin"}),
        ("date", "2026-03-01 18:00Z", {"time_zone": "Europe/Berlin"}),
        ("date", "2026-03-01 12:00 CST", {"time_zone": "-06:00"}),
    ],
)
def test_times_in_csv(read, headings, cells, options):
    got = read(f"white,black,result,{headings} / a,b,1-0,{cells}", **options)
    assert got.column("ended_at") == ["2026-03-01T18:00:00Z"]


def test_no_time_in_csv_is_dropped_without_a_word(read):
    assert (
        "--time-zone"
        in read("white,black,result,date / a,b,1-0,2026-03-01 9:00 CST", invalid=1).said
    )
    assert "has no date" in read("white,black,result,time / a,b,1-0,19:00").said
    assert "count of days" in read("white,black,result,date / a,b,1-0,46082", invalid=1).said
