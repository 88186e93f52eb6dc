import asyncio
import inspect

import pytest

from rating_schemas import GameEnded
from rating_worker import AsyncClient, Client, NotFound, Unavailable
from tests.support.events import game, games
from tests.support.servers import until


def run(site, scenario, **options):
    async def with_client():
        async with asyncio.timeout(60), AsyncClient(site.url, **options) as client:
            return await scenario(client)

    return asyncio.run(with_client())


async def receive(client, count, **options):
    received, stop = [], asyncio.Event()

    async def handle(change):
        await asyncio.sleep(0)
        received.append(change)
        if len(received) == count:
            stop.set()

    await client.subscribe("mailer", handle, stop=stop, **options)
    return received


def test_it_has_every_method_of_the_client_with_the_same_parameters():
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if not name.startswith("_"):
            twin = getattr(AsyncClient, name)
            assert inspect.iscoroutinefunction(twin)
            assert [*inspect.signature(twin).parameters] == [*inspect.signature(method).parameters]


def test_look_ups_give_what_the_client_gives(site):
    site.rate(game("g"))

    async def scenario(client):
        assert await client.history("ana", limit=1) == site.client.history("ana", limit=1)
        assert await client.game(game_id="g") == site.client.game("g")
        with pytest.raises(NotFound):
            await client.player("nobody")

    run(site, scenario)


def test_concurrent_events_share_a_connection_and_each_gets_its_own_id(site):
    events = [GameEnded(**each) for each in games(1200)]
    site.redis.config_resetstat()
    log_ids = run(site, lambda client: asyncio.gather(*map(client.emit, events)))
    assert site.redis.info("stats")["total_connections_received"] == 1
    logged = dict(site.redis.xrange(site.key("events")))
    assert [GameEnded.model_validate_json(logged[id_]["data"]) for id_ in log_ids] == events


def test_it_follows_the_realms_own_stream_names_and_outlives_a_loop(site):
    site.cli("run", "--drain", "--in-stream", "{default}in", "--out-stream", "{default}out")
    client = AsyncClient(site.url)
    asyncio.run(client.emit(GameEnded(**game())))
    site.rate()
    assert len(asyncio.run(receive(client, 2))) == 2


def test_a_restarted_consumer_gets_its_own_unacknowledged_changes_first_in_order(site):
    site.rate(*games(30))

    async def scenario(client):
        handled, stuck = [], asyncio.Event()

        async def handle(change):
            if len(handled) == 3:
                stuck.set()
                await asyncio.Future()
            handled.append(change)

        first = asyncio.create_task(client.subscribe("mailer", handle, consumer="one"))
        await stuck.wait()
        first.cancel()
        return handled + await receive(client, 57, consumer="one")

    assert [c.event_id for c in run(site, scenario)] == [c["event_id"] for c in site.changes()]
    assert site.redis.xpending(site.key("changes"), "mailer")["pending"] == 0


def test_tasks_of_one_group_share_the_changes_and_none_comes_twice(site):
    site.rate(*games(50))

    async def scenario(client):
        received, stop = [], asyncio.Event()

        async def handle(change):
            received.append(change.event_id)
            if len(received) == 100:
                stop.set()

        await asyncio.gather(*(client.subscribe("mailer", handle, stop=stop) for _ in range(3)))
        return received

    assert len(set(run(site, scenario))) == 100


def test_a_subscriber_outlasts_a_restart_of_redis_while_emit_raises(own_site):
    async def scenario(client):
        listener = asyncio.create_task(receive(client, 2))
        await asyncio.to_thread(until, lambda: own_site.redis.xinfo_groups(own_site.key("changes")))
        own_site.server.kill()
        with pytest.raises(Unavailable):
            await client.emit(GameEnded(**game()))
        own_site.server.start()
        await client.emit(GameEnded(**game()))
        own_site.rate()
        return await listener

    assert len(run(own_site, scenario)) == 2


def test_a_subscriber_can_be_cancelled_at_any_point(site):
    site.rate(*games(200))

    async def scenario(client):
        for turns in range(40):
            listener = asyncio.create_task(client.subscribe("mailer", lambda change: None))
            for _ in range(turns):
                await asyncio.sleep(0)
            listener.cancel()
            await asyncio.wait([listener], timeout=20)
            assert listener.cancelled()

    run(site, scenario)
