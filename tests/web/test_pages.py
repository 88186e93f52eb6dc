import re

import pytest
from fastapi.testclient import TestClient

from rating_worker.web.app import create_app
from tests.support.events import PRESETS, adopted, annulled, correction, game, rating_set


def text_of(response):
    assert response.status_code == 200
    return " ".join(re.sub("<[^>]*>", " ", response.text).split())


def test_the_leaderboard_marks_provisional_ratings_and_computers(site, web):
    site.rate(game(), rating_set("bot", "fast", 1900, kind="computer", name="Level 3"))
    assert "1 Level 3 Computer 1900 0 2 ana Provisional 1220 1" in text_of(web.get("/"))
    assert "Nobody is listed" in text_of(web.get("/?pool=slow"))


def test_a_hidden_player_is_neither_listed_nor_found(site, web):
    site.rate(game(white_name="Old Name"), game(white_name="Queen Ana"))
    assert "Queen Ana" in text_of(web.get("/search?q=queen"))
    assert "No rated player" in text_of(web.get("/search?q=old"))
    site.rate(correction("player.hidden", player_id="ana"), game(clock_seconds=0))
    for path in ("/", "/?pool=slow", "/search?q=", "/search?q=que", "/v1/search?q=a"):
        assert not re.search("Queen|\\bana\\b", web.get(path).text), path


@pytest.mark.parametrize("preset", PRESETS)
def test_every_kind_of_row_and_game_has_a_page(site, web, preset):
    played = {
        "rated": game("rated"),
        "casual": game("casual", rated=False, black_kind="guest", black=None),
        "aborted": game("aborted", white="new", result=None, termination="aborted"),
        "computer": game("computer", black_kind="computer"),
        "offline": game("offline", mode="offline", white=None, black=None),
    }
    fixed = correction("game.corrected", **game("rated", white="cy", result="draw"))
    site.rate(*played.values(), annulled("rated", reason="why not"), fixed, ruleset=preset)
    site.rate(adopted(preset, name="next"), correction("player.hidden", player_id="ana"))
    for game_id in played:
        assert f"Class {game_id.capitalize()}" in text_of(web.get(f"/game?id={game_id}"))
    page = text_of(web.get("/player?id=ana"))
    for words in ("Win against ben", "Annulled", "why not", "New rules next", "A guest Casual"):
        assert words in page
    assert "Corrected against cy" in text_of(web.get("/player?id=ben"))


@pytest.mark.parametrize(
    ("preset", "facts"),
    [
        ("petteia", ["fewer than 7", "at most 600 seconds", "1500 against 1300 +7 -3 -15"]),
        ("pawnly", ["60 seconds", "first 4 characters", "2400 against 2400 +5 0 -5"]),
        ("playgridia", ["15 points more", "under 0", "800 against 800 +20 0 -20 -35"]),
        ("elo", ["K is 10: a peak of 2400", "1800 against 2000 +15 +5 -5"]),
        ("glicko2", ["110 or more", "under 180 seconds", "at most 700"]),
    ],
)
def test_the_rules_page_is_written_from_the_ruleset_in_force(site, web, preset, facts):
    site.rate(adopted(preset))
    page = text_of(web.get("/rules"))
    assert [fact for fact in facts if fact not in page] == []


def test_status_shows_lag_totals_warnings_and_errors(site, web):
    site.rate(game(), game(result="maybe"))
    site.send(game())
    page = text_of(web.get("/status"))
    for words in ("Entries waiting 1", "Rated 1", "persistence is off", "send white, black"):
        assert words in page


def test_a_public_server_has_only_boards_and_rules_and_gives_no_name_away(site, web):
    site.rate(game("g", "secret-id", "other-id", white_name="Anastasia"), ruleset="pawnly")
    public = TestClient(create_app(site.realm, public=True))
    assert list(public.get("/openapi.json").json()["paths"]) == ["/v1/leaderboard"]
    for path in ("player?id=secret-id", "game?id=g", "search?q=a", "status"):
        assert public.get(f"/{path}").status_code == public.get(f"/v1/{path}").status_code == 404
    board = "/v1/leaderboard?pool=overall"
    for path in ("/", "/rules", "/?around=secret-id", board, f"{board}&around=secret-id"):
        assert not re.search("secret-id|other-id|Anastasia", public.get(path).text)
    assert "1 Anas Provisional 1220 1 2 Anonymous Provisional" in text_of(public.get("/"))
    assert "player?id=secret-id" in web.get("/").text
    assert web.get(board).json()["rows"][0]["player_id"] == "secret-id"
