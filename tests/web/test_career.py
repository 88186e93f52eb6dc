import re
from datetime import UTC, datetime

import pytest

from rating_worker.queries import career
from rating_worker.queries.career import Point
from rating_worker.queries.reader import Reader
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


def test_the_chart_spans_a_whole_career_at_a_cost_that_stops_growing(site, monkeypatch):
    def drawn():
        site.redis.config_resetstat()
        whole = career.career(Reader(site.realm), "p0", "fast")
        return whole, site.redis.info("stats")["total_commands_processed"]

    monkeypatch.setattr(career, "RECENT_RECORDS", 400)
    monkeypatch.setattr(career, "_MOST_LANDMARKS", 8)
    site.rate(*games(3000, players=2))
    _, cost = drawn()
    site.rate(*games(9000, players=2, seed=2))
    whole, later_cost = drawn()
    assert later_cost <= cost * 1.2
    assert whole.from_the_start and not whole.every_record_read
    truth = [1200, *(c["new_rating"] for c in site.changes() if c["player_id"] == "p0")]
    games_so_far = 0
    for point in whole.points[1:]:
        games_so_far += point.stride
        assert point.rating == truth[games_so_far]
    assert (whole.points[0].rating, games_so_far) == (1200, 12_000)
    assert max(point.stride for point in whole.points) < 12_000 / 6

    assert drawn()[1] < 20

    site.redis.delete(site.key("landmarks"))
    site.rate(game(white="p0"))
    assert not drawn()[0].from_the_start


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
