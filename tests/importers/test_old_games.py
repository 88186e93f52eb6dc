"""Old games in a live realm, and a table of ratings beside the realm's."""

import pytest

from tests.support.events import game

OLD = "date,white,black,result\n2026-05-20,cy,di,1-0\n{},ana,cy,1-0\n"


@pytest.fixture(params=["rated", "waiting"])
def live(site, request):
    def sending(*events):
        site.rate(ruleset="elo")
        (site.rate if request.param == "rated" else site.send)(*events)

    return sending


def test_a_game_over_30_days_older_than_a_rated_one_is_refused(site, live, load):
    live(game(white="ana", black="ben", ended_at="2026-06-01T00:00:00Z"))
    said = load("a.csv", OLD.format("2026-05-01"), status=1)
    assert "Line 3: a game of 2026-05-01 is over 30 days older than a rated game of 'ana'" in said
    assert all(words in said for words in ("--backfill", "--late", "ana beat cy"))
    assert "--backfill" in load("a.csv", OLD.format("2026-05-01"), "--dry-run", status=1)
    assert len(load("a.csv", OLD.format("2026-05-02"))) == 2
    assert len(load("a.csv", OLD.format("2026-05-01"), "--late")) == 2
    # They are no new games any more.
    assert len(load("a.csv", OLD.format("2026-05-01"))) == 2


def test_one_late_game_is_found_among_many_like_it(live, load):
    live(game(white="ana", black="ben", ended_at="2026-06-01T00:00:00Z"))
    text = "date,white,black,result\n2020-01-01,x,y,1-0\n2020-01-01,ana,y,1-0\n"
    assert "Line 3: a game of 2020-01-01" in load("a.csv", text, status=1)


def test_a_game_older_than_a_rating_that_was_set_is_refused(live, load):
    standing = {"player_id": "ana", "pool": "overall", "rating": 1590, "games": 11}
    live({"type": "rating.set", "event_id": "e", **standing})
    assert "rating that was set of 'ana'" in load("a.csv", OLD.format("2020-01-01"), status=1)


def test_games_that_moved_none_of_its_players_do_not_make_a_game_late(live, load):
    later = {"ended_at": "2026-12-01T00:00:00Z"}
    live(game(white="ana", black="ben", rated=False, **later), game(white="x", black="y", **later))
    assert len(load("a.csv", OLD.format("2020-01-01"))) == 2


def test_a_dry_run_of_ratings_shows_how_they_differ_from_the_realms(site, live, tmp_path):
    live(
        game(white="ana", black="ben", result="white"), game(white="cy", black="di", result="draw")
    )
    path = tmp_path / "a.csv"
    path.write_text("player,rating,games\nana,1510,1\nben,1600,1\ncy,1500,1\ned,1400,3\n")
    command = "import", path, "--type", "rating.set", "--set", "pool=overall", "--dry-run"
    before = site.redis.xlen(site.key("events"))
    said = " ".join(site.cli(*command).out.split())
    assert "1 the same, 2 different, 1 new" in said
    assert said.endswith("ben overall 1600 1480 +120 ana overall 1510 1520 -10")
    differences = site.cli(*command, "--json").json["differences"]
    assert [(it["player_id"], it["difference"]) for it in differences] == [
        ("ben", 120),
        ("ana", -10),
    ]
    assert site.redis.xlen(site.key("events")) == before
