import asyncio
import os
import signal
import threading
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from rating_worker.web import pages
from rating_worker.web.app import create_app
from tests.support.events import game
from tests.support.servers import until

BOARD = "/v1/leaderboard?pool=fast"


def test_head_answers_as_get_does_without_the_body(site, web):
    site.rate(game("g"))
    for path in ("/", "/player?id=ana", "/rules", "/static/style.css", BOARD, "/v1/game?id=no"):
        head, get = web.head(path), web.get(path)
        assert (head.status_code, head.headers, head.content) == (get.status_code, get.headers, b"")
    assert web.put("/rules").headers["allow"] == "GET, HEAD"


def test_only_named_origins_may_read_and_only_the_api(site, web):
    def allowed(client, path, origin):
        return client.get(path, headers={"Origin": origin}).headers.get(
            "access-control-allow-origin"
        )

    site.rate(game())
    named = ["https://Club.example:443/, http://localhost:3000"]
    shared = TestClient(create_app(site.realm, public=False, origins=named))
    for origin in ("https://club.example", "http://localhost:3000"):
        assert allowed(shared, BOARD, origin) == allowed(shared, "/v1/player", origin) == origin
        assert allowed(shared, "/status", origin) is allowed(web, BOARD, origin) is None
    assert allowed(shared, BOARD, "https://club.example.net") is None


@pytest.mark.parametrize("origin", ["*", "club.example", "https://club.example/board"])
def test_an_origin_that_no_browser_would_send_is_refused(site, origin):
    refusal = site.cli("serve", "--port", 0, "--allow-origin", origin, status=2).err
    assert "https://example.org" in refusal


def test_standings_asked_for_together_share_a_look_up_and_each_gets_its_own(site):
    site.rate(game(), game(white="cy", black="di", clock_seconds=0))
    asked = [("fast", "ana"), ("fast", "ben"), ("slow", "ana"), ("slow", "cy"), ("none", "ana")]

    async def all_at_once():
        transport = httpx.ASGITransport(create_app(site.realm, public=False))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            calls = (client.get(f"/v1/standings?pool={pool}&id={id_}") for pool, id_ in asked * 8)
            return await asyncio.gather(*calls)

    site.redis.config_resetstat()
    answers = asyncio.run(all_at_once())
    assert site.redis.info("commandstats")["cmdstat_hgetall"]["calls"] == 3
    ratings = [
        {id_: held and held["rating"] for id_, held in a.json().items()} for a in answers[:4]
    ]
    assert ratings == [{"ana": 1220}, {"ben": 1180}, {"ana": None}, {"cy": 1220}]
    assert answers[4].status_code == 404


def test_stuck_pages_hold_up_no_call_to_the_api(site, monkeypatch):
    async def behind_many_pages():
        transport = httpx.ASGITransport(create_app(site.realm, public=False))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            stuck = asyncio.gather(*(client.get("/rules") for _ in range(50)))
            await asyncio.sleep(0.1)
            try:
                return await asyncio.wait_for(client.get("/v1/standings?pool=fast&id=ana"), 20)
            finally:
                released.set()
                await stuck

    site.rate(game())
    released = threading.Event()
    monkeypatch.setattr(pages, "worked_examples", lambda _: released.wait() and [])
    assert asyncio.run(behind_many_pages()).json()["ana"]["rating"] == 1220


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_several_processes_share_the_port_replace_a_dead_one_and_end_together(site, sent, status):
    def refused():
        try:
            httpx.get(url, trust_env=False)
        except httpx.TransportError:
            return True

    def children():
        every = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        return {
            int(it) for it in every if b"spawn_main" in Path(f"/proc/{it}/cmdline").read_bytes()
        }

    site.rate(game())
    with site.process("serve", "--port", 0, "--processes", 2) as parent:
        url = parent.stderr.readline().split()[1] + BOARD[1:]
        assert httpx.get(url, trust_env=False, timeout=60).json()["players"] == 2
        until(lambda: len(children()) == 2)
        os.kill(victim := min(children()), signal.SIGKILL)
        assert httpx.get(url, trust_env=False, timeout=60).json()["players"] == 2
        until(lambda: len(children() - {victim}) == 2)
        os.kill(parent.pid, sent)
        assert parent.wait(60) == status
        until(refused)
