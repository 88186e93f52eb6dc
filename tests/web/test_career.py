import re
from datetime import UTC, datetime

import pytest
from fastapi.testclient import TestClient

from rating_worker.queries import career
from rating_worker.queries.career import Point
from rating_worker.queries.reader import Reader
from rating_worker.web.app import create_app
from rating_worker.web.chart import chart
from tests.support.events import NOON, adopted, annulled, correction, game, games
from tests.support.pages import link_of, text_of


def game_ids(page):
    return re.findall(r'game\?id=([^"]*)"', page.text.partition('id="history"')[2])


def turning(web, page, towards):
    pages = [page]
    while link := link_of(pages[-1], towards):
        pages.append(web.get(link))
    return pages


@pytest.mark.parametrize("landmarks", [True, False])
def test_turning_a_history_either_way_shows_everything_once(site, web, landmarks):
    played = games(600, players=3)
    for each in played[::2]:
        each |= {"termination": "abandoned", "result": None}
    site.rate(*played[:300], adopted("petteia", name="next"), *played[300:])
    if not landmarks:
        site.redis.delete(site.key("landmarks"))
    every = [each for each in reversed(played) if "p0" in (each["white"], each["black"])]
    own = [each for each in every if "termination" not in each]
    against = [each for each in own if "p1" in (each["white"], each["black"])]
    for query, expected in (("", own), ("&opponent=p1", against), ("&all=1", every)):
        path = f"/player?id=p0{query}"
        newest = web.get(path)
        oldest = web.get(link_of(newest, "Oldest") or path)
        assert link_of(newest, "Newer") is link_of(oldest, "Older") is None
        for pages in (turning(web, newest, "Older"), turning(web, oldest, "Newer")[::-1]):
            assert [id_ for page in pages for id_ in game_ids(page)] == [
                each["game_id"] for each in expected
            ]
            assert sum(page.text.count("New rules") for page in pages) == (expected is not against)
    second = web.get(link_of(web.get("/player?id=p0"), "Older"))
    assert game_ids(web.get(link_of(second, "Newer"))) == [each["game_id"] for each in own[:50]]


def ratings_of(site, player_id, pool):
    own = (it for it in site.changes() if (it["player_id"], it["pool"]) == (player_id, pool))
    return [change["new_rating"] for change in own]


def test_the_chart_spans_a_whole_career_at_a_cost_that_stops_growing(site, monkeypatch):
    def drawn():
        site.redis.config_resetstat()
        whole = career.career(Reader(site.realm), "p0", "fast")
        return whole, site.redis.info("stats")["total_commands_processed"]

    monkeypatch.setattr(career, "RECENT_RECORDS", 400)
    site.rate(*games(3000, players=2))
    _, cost = drawn()
    site.rate(*games(9000, players=2, seed=2))
    whole, later_cost = drawn()
    assert later_cost <= cost * 1.2
    assert whole.from_the_start and not whole.every_record_read
    truth, games_so_far = [1200, *ratings_of(site, "p0", "fast")], 0
    for point in whole.points[1:]:
        games_so_far += point.stride
        assert point.rating == truth[games_so_far]
    assert (whole.points[0].rating, games_so_far) == (1200, 12_000)
    assert {min(truth), max(truth)} <= {dot.point.rating for dot in chart(whole.points).dots}
    assert max(point.stride for point in whole.points) < 12_000 / 30
    assert drawn()[1] < 20


def test_an_old_pool_and_an_old_season_are_drawn_whole_and_narrow_the_history(on_sqlite):
    site = on_sqlite
    web = TestClient(create_app(site.realm, public=False))
    old = [it | {"clock_seconds": 0, "ended_at": 1.6e9 + n} for n, it in enumerate(games(538, 2))]
    site.rate(adopted("petteia", seasons={"first": "2020-01-01", "months": 12}))
    site.rate(*old, *games(1500, players=2, seed=2))
    site.offload()
    for pool in ("slow", "slow@2020-01"):
        points = career.career(Reader(site.realm), "p0", pool).points
        assert [point.rating for point in points] == [1200, *ratings_of(site, "p0", pool)]
        first = web.get("/player", params={"id": "p0", "pool": pool})
        assert "Most wins in a row" in first.text
        newest_first = [each["game_id"] for each in reversed(old)]
        oldest = web.get(link_of(first, "Oldest"))
        for pages in (turning(web, first, "Older"), turning(web, oldest, "Newer")[::-1]):
            assert [id_ for page in pages for id_ in game_ids(page)] == newest_first
    assert game_ids(web.get(link_of(first, "Whole history")))[0] == "s2-1499"


@pytest.mark.parametrize(("goes", "stays"), [("long", "short"), ("short", "long")])
def test_a_merged_players_line_is_the_rating_that_she_kept(site, web, goes, stays):
    for n in range(6):
        site.rate(game(white="long", black=f"a{n}", result="black"))
        site.rate(*[game(white="short", black=f"b{n}")] * (n < 3))
    long, short = ratings_of(site, "long", "fast"), ratings_of(site, "short", "fast")
    site.rate(correction("player.merged", player_id=goes, into=stays), game(white=stays))
    drawn = chart(career.career(Reader(site.realm), stays, "fast").points)
    now = site.client.player(stays).pools["fast"]
    assert [dot.point.rating for dot in drawn.line] == [1200, *long, long[-1], now.rating]
    assert [[dot.point.rating for dot in dots] for dots in drawn.dropped] == [[1200, *short]]
    assert short[-1] == now.peak and "a merge dropped" in web.get(f"/player?id={stays}").text


def test_a_chart_keeps_every_extreme_and_its_axis_never_runs_backwards():
    ratings = [1500 + n * 37 % 100 for n in range(2000)]
    ratings[777], ratings[1234] = 1999, 1001
    times = (datetime.fromtimestamp(NOON - 60 * n, UTC) for n in range(2000))
    drawn = chart([Point(rating, at, "game") for rating, at in zip(ratings, times, strict=True)])
    assert len(drawn.dots) < 170 and {1999, 1001} <= {dot.point.rating for dot in drawn.dots}
    assert [dot.x for dot in drawn.dots] == sorted({dot.x for dot in drawn.dots})
    assert all(0 <= dot.y <= 100 for dot in drawn.dots) and drawn.since < drawn.until


def test_streak_best_win_and_head_to_head_go_by_games_as_they_stand(site, web):
    slip = game("slip", black="cy", result="black")
    site.rate(game(white="boss", black="x"), game(white="boss", black="y"), game(result="draw"))
    site.rate(game(), slip, game("cheat", black="boss"), game(), game(rated=False, result="black"))
    page = text_of(web.get("/player?id=ana"))
    assert "Streak 2 wins Most wins in a row 2 Best win 1239 against boss" in page
    site.rate(annulled("cheat"), correction("game.corrected", **slip | {"result": "white"}))
    page = text_of(web.get("/player?id=ana"))
    assert "Streak 3 wins Most wins in a row 3" in page and "Best win 1200 against cy" in page
    assert "Won Drawn Lost ben 2 1 0 cy 1 0 0 History" in page
