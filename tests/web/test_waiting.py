import asyncio
import time

import httpx
import pytest

from rating_worker.web import waiting
from rating_worker.web.app import create_app
from tests.support.events import game


def visit(site, scenario):
    async def run():
        app = create_app(site.realm, public=False)
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as web:

            async def waiting_for(*game_ids):
                calls = [asyncio.create_task(web.get(f"/v1/game?id={i}&wait=30")) for i in game_ids]
                while app.state.waiting_room._taken < len(calls):
                    await asyncio.sleep(0.01)
                return calls

            # Under the 30 s that a request takes if nothing wakes it.
            async with asyncio.timeout(25):
                await scenario(web, waiting_for)

    asyncio.run(run())


def test_the_404_tells_unknown_from_rejected_with_or_without_a_wait(site, web):
    assert web.get("/v1/game?id=g").json()["state"] == "unknown"
    site.rate(game("bad", rated=None))
    began = time.monotonic()
    assert web.get("/v1/game?id=g&wait=0.1").json()["state"] == "unknown"
    assert time.monotonic() - began >= 0.1
    for query in ("", "&wait=30"):
        response = web.get(f"/v1/game?id=bad{query}")
        assert (response.status_code, response.json()["state"]) == (404, "rejected")


@pytest.mark.parametrize("wait", ["-1", "31", "nan", "soon"])
def test_a_wait_past_the_limit_is_refused(web, wait):
    assert web.get(f"/v1/game?id=g&wait={wait}").status_code == 422


def test_a_wait_ends_when_the_game_is_applied_rejected_or_mended(site):
    site.rate(game("mended", rated=None))
    site.send(game("mended"))

    async def scenario(web, waiting_for):
        calls = await waiting_for("good", "bad", "mended")
        await asyncio.to_thread(site.rate, game("good"), game("bad", result="?"))
        good, bad, mended = (response.json() for response in await asyncio.gather(*calls))
        assert (good["class"], bad["state"], mended["class"]) == ("rated", "rejected", "rated")

    visit(site, scenario)


def test_waiting_requests_hold_up_nothing_and_one_too_many_is_refused(site, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_WAITING", 60)
    site.rate(game("old"))

    async def scenario(web, waiting_for):
        calls = await waiting_for(*["g"] * 60)
        assert (await web.get("/v1/game?id=old&wait=30")).status_code == 200
        assert (await web.get("/v1/game?id=g&wait=30")).status_code == 429
        await asyncio.to_thread(site.rate, game("g"))
        assert {response.status_code for response in await asyncio.gather(*calls)} == {200}
        assert (await web.get("/v1/game?id=h&wait=0.01")).status_code == 404

    visit(site, scenario)
