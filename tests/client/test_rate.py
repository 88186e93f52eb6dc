import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rating_schemas import GameAnnulled, GameCorrected, GameEnded, RankChanged, RatingChanged
from rating_worker import AsyncClient, Client, NoAnswer, RatingError, Unavailable
from tests.support.events import adopted, game, games
from tests.support.servers import ROOT, RedisServer, documented_users, until
from tests.support.site import Site
from tests.support.topologies import Cluster, Sentinels

PATIENCE = 60


class Blocking:
    """`AsyncClient`, called as `Client` is."""

    def __init__(self, url):
        self._url = url

    def rate(self, *arguments):
        async def call():
            async with AsyncClient(self._url) as client:
                return await client.rate(*arguments)

        return asyncio.run(call())

    def close(self):
        pass


@pytest.fixture(params=[Client, Blocking])
def connect(request):
    clients = []
    yield lambda url: clients.append(request.param(url)) or clients[-1]
    for client in clients:
        client.close()


def test_one_call_tells_what_became_of_a_game(site, connect):
    client, first = connect(site.url), game("g")

    def rate(event, model=GameEnded):
        answer = client.rate(model(**event), PATIENCE)
        return answer.outcome, answer.class_, [change.delta for change in answer.changes]

    with site.working():
        assert rate(first) == ("applied", "rated", [20, -20])
        assert rate(first) == ("duplicate", "rated", [20, -20])
        assert rate(first | {"result": "draw"}) == ("rejected", None, [])
        assert rate(game(half_moves=3, answer=False)) == ("applied", "aborted", [])
        mended = first | {"result": "black", "event_id": "e"}
        assert rate(mended, GameCorrected) == ("applied", "rated", [-40, 40])
    assert site.redis.xlen(site.key("events")) == 5


def test_after_a_timeout_the_game_is_still_in_the_log(site, connect):
    with pytest.raises(NoAnswer, match="is in the log") as raised:
        connect(site.url).rate(GameEnded(**game("g")), 0)
    site.rate()
    assert site.client.game("g").log_id == raised.value.log_id


def test_mistakes_are_refused_before_anything_is_appended(site, connect):
    for arguments in ([GameAnnulled(game_id="g")], [GameEnded(**game()), float("nan")]):
        with pytest.raises(RatingError, match=r"Use emit|Give a timeout"):
            connect(site.url).rate(*arguments)
    assert site.redis.dbsize() == 0


def test_a_user_who_may_not_read_answers_hears_so_at_once(connect):
    with RedisServer(*documented_users(ROOT / "tests/promises/released-users.acl")) as server:
        client = connect(server.url.replace("//", "//producer:producer@"))
        with pytest.raises(RatingError, match="ACL"):
            client.rate(GameEnded(**game()), PATIENCE)
        assert server.redis.dbsize() == 0


def test_a_call_outlasts_a_restart_that_loses_its_game_or_says_to_resend(own_site, connect):
    client, log = connect(own_site.url), own_site.key("events")
    with ThreadPoolExecutor() as threads:
        call = threads.submit(client.rate, GameEnded(**game()), PATIENCE)
        until(lambda: own_site.redis.xlen(log))
        own_site.server.kill()
        with pytest.raises(Unavailable, match="Send the game again"):
            client.rate(GameEnded(**game()), 0.1)
        own_site.server.start()
        with own_site.working():
            assert call.result().changes[0].new_rating == 1220


def test_threads_that_send_the_same_games_each_get_their_own_answer(site):
    events = [GameEnded(**each) for each in games(100) for _ in range(2)]
    with site.working(), ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(lambda event: site.client.rate(event, PATIENCE), events))
    assert [answer.game_id for answer in answers] == [event.game_id for event in events]
    assert len({answer.log_id for answer in answers}) == 200
    assert sum(answer.outcome == "applied" for answer in answers) == 100
    site.client.close()
    until(lambda: "rating-answers" not in {thread.name for thread in threading.enumerate()})


def test_a_thousand_calls_share_a_few_connections_and_a_cancelled_one_harms_none(site):
    events = [GameEnded(**each) for each in games(1000)]

    async def scenario():
        async with AsyncClient(site.url) as client:
            site.redis.config_resetstat()
            calls = [asyncio.create_task(client.rate(event, PATIENCE)) for event in events]
            await asyncio.sleep(0)
            calls[0].cancel()
            await asyncio.to_thread(until, lambda: site.redis.xlen(site.key("events")) >= 999)
            calls[1].cancel()
            assert site.redis.info("stats")["total_connections_received"] <= 2
            await asyncio.to_thread(site.rate)
            return await asyncio.gather(*calls[2:])

    assert [(answer.game_id, answer.outcome) for answer in asyncio.run(scenario())] == [
        (event.game_id, "applied") for event in events[2:]
    ]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Sentinels, lambda: Cluster(replicas=True)], ids=["S", "C"])
def test_waiting_calls_and_a_subscriber_outlast_a_failover(kind):
    events = [GameEnded(**each) for each in games(1000)]

    async def scenario(site, primary):
        heard, stop = set(), asyncio.Event()

        def hear(change):
            heard.add(change.event_id)
            if len(heard) == 2 * len(events):
                stop.set()

        async with asyncio.timeout(2 * PATIENCE), AsyncClient(site.url) as client:
            listener = asyncio.create_task(client.subscribe("mailer", hear, stop=stop))
            calls = asyncio.gather(
                asyncio.to_thread(site.client.rate, events[0], PATIENCE),
                *(client.rate(event, PATIENCE) for event in events[1:]),
            )
            await asyncio.to_thread(until, lambda: primary.redis.xlen(site.key("events")) == 1000)
            primary.kill()
            with site.process("run"):
                return (await asyncio.gather(calls, listener))[0]

    with kind() as topology, Site(topology.nodes[0], topology.url) as site:
        answers = asyncio.run(scenario(site, topology.settled(site.realm.server.slot)[0]))
        assert [(a.game_id, a.class_) for a in answers] == [(e.game_id, "rated") for e in events]
        assert site.client.leaderboard("fast").players == 8


def test_a_handler_gets_the_types_that_it_asks_for(site):
    site.rate(adopted("elo", board={"announce_top": 3}), game(), ruleset="elo")
    site.rate(game())

    def heard(group, count, **options):
        received, stop = [], threading.Event()

        def handle(change):
            received.append(change.type)
            if len(received) == count:
                stop.set()

        site.client.subscribe(group, handle, stop=stop, **options)
        return received

    assert heard("all", 3) == ["rating.changed", "rating.changed", "rank.changed"]
    assert heard("ratings", 4, types=[RatingChanged]) == ["rating.changed"] * 4
    assert site.redis.xpending(site.key("changes"), "ratings")["pending"] == 0
    assert heard("ranks", 2, types=[RankChanged]) == ["rank.changed"] * 2
