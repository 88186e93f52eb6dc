"""What servers do as people really run them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
import redis
import redis.asyncio

from rating_schemas import GameEnded
from rating_worker import AsyncClient, Client, Unavailable
from rating_worker.store.connection.address import parse_address
from rating_worker.store.connection.server import backoff
from tests.faults.proxy import Proxy
from tests.support.events import game
from tests.support.servers import ROOT, RedisServer, documented_users, tear_last_commit, until
from tests.support.site import Site, cli
from tests.support.topologies import follows


def with_default_user(line, tmp_path):
    """The documented users and that line. The test itself logs in as `admin`."""
    users = tmp_path / "users.acl"
    users.write_text("\n".join([*documented_users(), "user admin on >admin ~* &* +@all", ""]))
    server = RedisServer(f"aclfile {users}", "appendonly yes", "appendfsync always")
    users.write_text(f"{users.read_text()}{line}\n")
    server.redis.connection_pool.connection_kwargs.update(username="admin", password="admin")
    server.redis.connection_pool.reset()
    server.redis.acl_load()
    return server


def test_the_shipped_users_keep_every_commit_through_a_restart(tmp_path):
    line = (ROOT / "deploy" / "users.acl").read_text().splitlines()[0]
    with (
        with_default_user(line, tmp_path) as server,
        Site(server, server.url.replace("//", "//ops:ops@")) as site,
    ):
        site.rate(game(), ruleset="elo")
        assert not [warning for warning in site.status()["warnings"] if "default" in warning]
        before = site.standings()
        server.kill()
        server.start()
        assert site.standings() == before != {}
        assert "refused the login" in cli("status", "--redis", server.url, status=1).err


def test_a_rewrite_clears_what_redis_own_repair_leaves_of_a_torn_write():
    settings = "appendonly yes", "appendfsync always", "aof-load-truncated yes"
    with RedisServer(*settings) as server, Site(server) as site:
        site.rate(game(), game("last"))
        server.kill()
        tear_last_commit(server.directory, b'"game_id":"last"')
        server.start()
        site.rate(game())
        server.redis.bgrewriteaof()
        until(lambda: not server.redis.info("persistence")["aof_rewrite_in_progress"])
        server.kill()
        server.start()
        assert site.assert_exact().counts == {"rated": 3}


def test_a_plain_address_that_moves_to_another_primary_is_followed():
    with RedisServer() as old, RedisServer("repl-diskless-sync-delay 0") as new:
        old.redis.config_set("repl-diskless-sync-delay", 0)
        new.redis.replicaof("127.0.0.1", old.port)
        address = Proxy(old.port)
        url = f"redis://127.0.0.1:{address.port}"

        async def fail_over(client, async_client):
            client.emit(GameEnded(**game()))
            await async_client.emit(GameEnded(**game()))
            until(lambda: follows(new, old) and new.redis.xlen("rating:{default}:changes") == 4)
            new.redis.replicaof("NO", "ONE")
            address._target = ("127.0.0.1", new.port)
            old.redis.replicaof("127.0.0.1", new.port)
            with pytest.raises(Unavailable, match="read only"):
                client.emit(GameEnded(**game()))
            with pytest.raises(Unavailable, match="read only"):
                await async_client.emit(GameEnded(**game()))
            client.emit(GameEnded(**game()))
            await async_client.emit(GameEnded(**game()))
            await async_client.close()

        with Site(new, url) as site, site.working(), Client(url) as client:
            asyncio.run(fail_over(client, AsyncClient(url)))
            until(lambda: new.redis.xlen(site.key("changes")) == 8)
        address.close()


def test_any_number_of_threads_sit_out_a_stall(own_site):
    redis = own_site.redis
    own_site.rate(game())
    with Client(f"{own_site.url}?socket_timeout=60") as client, ThreadPoolExecutor(150) as threads:
        redis.client_pause(60_000, all=False)
        sent = [threads.submit(client.emit, GameEnded(**game())) for _ in range(150)]
        until(lambda: redis.info()["blocked_clients"] + sum(s.done() for s in sent) == 150)
        redis.client_unpause()
        assert len({each.result() for each in sent}) == 150


def test_delays_grow_to_a_limit_and_differ_between_processes():
    one, other = (list(islice(backoff(), 20)) for _ in range(2))
    assert one != other
    assert one[0] <= 0.05
    assert all(1 <= delay <= 2 for delay in one[6:])


@pytest.mark.slow
@pytest.mark.parametrize("hidden", [[], ['rename-command HELLO ""']], ids=["told", "hidden"])
def test_redis_6_is_refused_before_the_first_write(monkeypatch, hidden):
    monkeypatch.setenv("RATING_TEST_SERVER", str(ROOT / ".tools/redis-6/bin/redis-server"))
    with RedisServer(*hidden) as server:
        for command in ["run"] if hidden else ["run", "status", "replay", "verify"]:
            assert "7.0 or later" in cli(command, "--redis", server.url, status=2).err
        assert server.redis.dbsize() == 0


def test_redis_py_still_has_the_private_methods_that_we_override():
    assert callable(redis.SSLConnection._wrap_socket_with_ssl)
    assert callable(redis.asyncio.SSLConnection._connection_arguments)


def test_a_plus_in_a_sentinel_password_stays_a_plus():
    address = parse_address("redis+sentinel://host/site?sentinel_password=a+b%20c")
    assert address.sentinel_login["password"] == "a+b c"


@pytest.mark.parametrize("trouble", ["full", "cannot save"])
def test_a_subscriber_outlasts_a_redis_that_refuses_writes(own_site, trouble):
    site, heard, stop = own_site, [], threading.Event()
    site.rate(game())
    site.redis.xgroup_create(site.key("changes"), "mailer", "0")
    if trouble == "full":
        site.redis.config_set("maxmemory", 1)
    else:
        (site.server.directory / "dump.rdb").mkdir()
        site.redis.config_set("save", "3600 1")
        site.redis.bgsave()
        until(lambda: site.redis.info("persistence")["rdb_last_bgsave_status"] == "err")
    arguments = {"args": ["mailer", heard.append], "kwargs": {"stop": stop}}
    (thread := threading.Thread(target=site.client.subscribe, **arguments)).start()
    try:
        if trouble != "full":
            until(lambda: "errorstat_MISCONF" in site.redis.info("errorstats"))
            site.redis.config_set("save", "")
        until(lambda: len(heard) == 2)
    finally:
        stop.set()
        thread.join()
