"""`GET /v1/changes`."""

import threading
import time

import pytest

from tests.support.events import game, games


def pull(web, **query):
    response = web.get("/v1/changes", params=query)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize("limit", [1, 7, 40, 1000])
def test_paging_gives_every_change_once_from_the_oldest_and_then_the_new_ones(site, web, limit):
    site.rate(*games(20))
    page, seen = pull(web, limit=limit), []
    for _ in range(2):
        while page["events"]:
            assert len(page["events"]) <= limit
            seen += page["events"]
            page = pull(web, limit=limit, after=page["next"])
        assert seen == site.changes()
        site.rate(game())
        page = pull(web, limit=limit, after=page["next"])


def test_a_cursor_from_before_the_first_change_gets_it(site, web):
    site.rate()
    start = pull(web)
    site.rate(game())
    assert (start["events"], pull(web, after=start["next"])["events"]) == ([], site.changes())


@pytest.mark.parametrize(
    ("read", "kept", "status"), [(4, 6, 200), (4, 5, 410), (10, 0, 200), (9, 0, 410)]
)
def test_it_is_410_only_if_a_change_after_the_cursor_has_expired(site, web, read, kept, status):
    site.rate(*games(5))
    every, after = site.changes(), pull(web, limit=read)["next"]
    site.redis.xtrim(site.key("changes"), maxlen=kept, approximate=False)
    response = web.get("/v1/changes", params={"after": after})
    assert response.status_code == status
    assert response.json().get("events") == (every[read:] if status == 200 else None)
    afresh = pull(web)
    assert afresh["events"] == every[10 - kept :]
    site.rate(game())
    assert pull(web, after=afresh["next"])["events"] == site.changes()[-2:]


def test_wait_ends_with_the_next_change_or_with_its_time(site, web):
    site.rate(game())
    after, began = pull(web)["next"], time.monotonic()
    assert pull(web, after=after, wait=0.3) == {"events": [], "next": after}
    assert time.monotonic() - began >= 0.3
    with site.working():
        threading.Timer(0.3, site.send, [game("next")]).start()
        woken = pull(web, after=after, wait=30)
    assert [event["game_id"] for event in woken["events"]] == ["next", "next"]
    assert time.monotonic() - began < 25


def test_somebody_elses_entry_is_passed_over(site, web):
    site.rate(game())
    every = site.changes()
    site.redis.xadd(site.key("changes"), {"data": "[not ours"})
    assert pull(web)["events"] == every


@pytest.mark.parametrize("query", ["after=x", "after=1-", "after=1-1.-1", "limit=0", "wait=31"])
def test_a_bad_parameter_is_422_and_named(site, web, query):
    site.rate(game())
    response = web.get(f"/v1/changes?{query}")
    assert (response.status_code, response.json()["detail"][:4]) == (422, query[:4])
