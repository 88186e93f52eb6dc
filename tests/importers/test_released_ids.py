"""Rows of which more is understood than in 0.2 keep the ids that 0.2 gave them."""

import pytest


@pytest.mark.parametrize(
    ("name", "text", "released"),
    [
        (
            "a.pgn",
            '[Event "Cup"] [White "Zoë"] [Black "b"] [Result "1-0"] [Date "25.03.26"] 1-0',
            "4fcfda26606edf0b1728245f",
        ),
        (
            "a.csv",
            "White,Black,Result,Variant,Site,Event,WhiteTitle / "
            "a,b,1-0,Atomic,https://lichess.org/abcd1234,Casual game,BOT",
            "62563bb803654704846e0100",
        ),
        ("a.csv", "match,player,score,winner / 1,a,9,no / 1,b,3,yes", "b2a0951191f65cbe25dd7479"),
        ("a.csv", "date,time,p1,p2,score / 2026-04-18,1430,a,b,3-1", "482bd97599cb1f22de4c33bf"),
        (
            "a.csv",
            "date,tourney_id,tourney_name,t1p1,t1p2,t2p1,t2p2,score / "
            "2026-04-18,7,Cup,a,b,c,d,6-10",
            "4c6fcd780fef995bfa288cfd",
        ),
        (
            "a.csv",
            "white,black,winner,Variant,Site,termination / "
            "Zoë,Ben,Zoë,Atomic,lichess.org,Abandoned",
            "00491c103c4c0e2ad44e2975",
        ),
    ],
)
def test_a_better_reading_changes_no_id(read, name, text, released):
    assert read(text, name).column("game_id") == [released]


@pytest.mark.parametrize(
    ("what", "text", "released"),
    [
        ("renamed", "player_id,name,reason,actor\na,A,rude,li", "df95975383e12c856fc2d920"),
        ("banned", "player_id,reason,actor\na,engine,li", "9deb49409ccf9a44e0d9cd8f"),
    ],
)
def test_a_newer_field_changes_no_id(load, what, text, released):
    (event,) = load("a.csv", text, "--type", f"player.{what}")
    assert (event["event_id"], event["actor"]) == (released, "li")
