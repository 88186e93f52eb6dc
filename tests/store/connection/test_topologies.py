import asyncio
import subprocess
import threading

import pytest
from fastapi.testclient import TestClient

from rating_schemas import GameEnded
from rating_worker import AsyncClient, Client, RatingError
from rating_worker.store.state.realm import Realm
from rating_worker.web.app import create_app
from rating_worker.web.logins import Tokens
from tests.support.events import adopted, annulled, correction, game, games
from tests.support.ports import unused_port
from tests.support.servers import ROOT, RedisServer, documented_users, until
from tests.support.site import Site, cli
from tests.support.topologies import Cluster, Sentinels, ask


def first_change(client):
    received, stop = [], threading.Event()
    client.subscribe("group", lambda change: (received.append(change), stop.set()), stop=stop)
    return received[0]


async def rate_and_hear(site):
    received, stop = [], asyncio.Event()
    async with AsyncClient(site.url, site.realm.name) as client:
        with site.working():
            assert (await client.rate(GameEnded(**game()), 30)).outcome == "applied"
            assert site.client.rate(GameEnded(**game()), 30).outcome == "applied"
        await client.subscribe("async", lambda c: (received.append(c), stop.set()), stop=stop)
    return received[0]


def use_everything(site, folder):
    site.client.emit(GameEnded(**game("g")))
    site.rate(*games(20))
    assert first_change(site.client).new_rating == 1220
    assert asyncio.run(rate_and_hear(site)).new_rating == 1220
    site.rate()
    for command in ("player ana", "history ana", "game g", "leaderboard fast", "status", "verify"):
        site.cli(*command.split())
    site.cli("archive", folder, "--trim")
    site.cli("replay", "--archive", folder)
    site.assert_exact(archive=folder)
    before = site.standings()
    site.realm.server.call("DEL", *site.realm.server.call("KEYS", site.key("*")))
    site.cli("restore", folder)
    assert site.standings() == before


def test_a_unix_socket_and_a_database_number(tmp_path):
    with RedisServer("unixsocket redis.sock") as server:
        with Site(server, f"unix://{server.directory}/redis.sock?db=3") as site:
            use_everything(site, tmp_path)
        assert list(server.redis.info("keyspace")) == ["db3"]


def tls_settings(folder, port, certified):
    key, certificate = folder / "key.pem", folder / "cert.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName={certified}"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    files = f"tls-cert-file {certificate}", f"tls-key-file {key}", f"tls-ca-cert-file {certificate}"
    return certificate, (f"tls-port {port}", *files, "tls-auth-clients no")


@pytest.mark.parametrize(
    "certified",
    ["DNS:localhost", pytest.param("DNS:localhost,IP:127.0.0.1", marks=pytest.mark.slow)],
)
def test_a_tls_cluster_that_announces_addresses_and_keeps_its_handshakes(tmp_path, certified):
    port, bus = unused_port(), unused_port()
    certificate, settings = tls_settings(tmp_path, port, certified)
    cluster = "cluster-enabled yes", f"cluster-port {bus}", "cluster-announce-ip 127.0.0.1"
    with RedisServer(*settings, *cluster, "tls-cluster yes") as server:
        ask(server, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        until(lambda: "state:ok" in ask(server, "CLUSTER", "INFO"))
        with Site(server, f"rediss+cluster://localhost:{port}?ssl_ca_certs={certificate}") as site:
            use_everything(site, tmp_path / "archive")
            site.client.player("ana")
            server.redis.config_resetstat()
            until(
                lambda: (
                    site.client.player("ana")
                    and "cmdstat_cluster|slots" in server.redis.info("commandstats")
                )
            )
            assert server.redis.info("stats")["total_connections_received"] == 0
        if "IP" not in certified:
            by_address = f"rediss+cluster://127.0.0.1:{port}?ssl_ca_certs={certificate}"
            assert "mismatch" in cli("status", "--redis", by_address, status=1).err


def test_tls_sentinels_that_announce_addresses(tmp_path):
    port, sentinel_port = unused_port(), unused_port()
    certificate, settings = tls_settings(tmp_path, port, "DNS:localhost")
    watch = f"sentinel monitor site 127.0.0.1 {port} 1", "tls-replication yes"
    with (
        RedisServer(*settings) as server,
        RedisServer(f"tls-port {sentinel_port}", *settings[1:], *watch, sentinel=True),
    ):
        url = f"rediss+sentinel://localhost:{sentinel_port}/site?ssl_ca_certs={certificate}"
        with Site(server, url) as site:
            site.rate(game())
            assert asyncio.run(rate_and_hear(site)).new_rating == 1220


def test_tls_checks_the_certificate(tmp_path):
    port = unused_port()
    certificate, settings = tls_settings(tmp_path, port, "IP:127.0.0.1")
    with RedisServer(*settings) as server:
        url = f"rediss://127.0.0.1:{port}"
        assert "certificate verify failed" in cli("status", "--redis", url, status=1).err
        with Site(server, f"{url}?ssl_ca_certs={certificate}") as site:
            use_everything(site, tmp_path / "archive")


def test_sentinel_with_passwords_and_waiting_for_replicas(tmp_path):
    with Sentinels(password="pw") as topology:
        url = topology.url.replace("//", "//:pw@") + "?sentinel_password=pw"
        topology.sentinels[0].kill()
        with Site(topology.nodes[0], url) as site:
            use_everything(site, tmp_path)
            log_id = site.client.emit(GameEnded(**game()), replicas=1)
            assert topology.nodes[1].redis.xrange(site.key("events"), log_id, log_id)
            with pytest.raises(RatingError, match="Only 1 of 2 replicas"):
                site.client.emit(GameEnded(**game()), replicas=2)


def test_realms_spread_over_a_cluster(tmp_path):
    with Cluster() as cluster:
        for realm in ("a", "b", "c"):
            with Site(cluster.nodes[0], cluster.url, realm) as site:
                use_everything(site, tmp_path / realm)
        assert all(node.redis.dbsize() for node in cluster.nodes)
        plain = ["--redis", cluster.nodes[0].url, "--realm", "a"]
        assert "redis+cluster://" in cli("status", *plain, status=2).err
        elsewhere = ["--redis", cluster.url, "--in-stream", "games"]
        assert "{default}" in cli("run", *elsewhere, status=2).err


def post_as(url):
    with Realm(url) as realm:
        app = create_app(realm, public=False, tokens=Tokens(write="w"))
        with TestClient(app, headers={"Authorization": "Bearer w"}) as web:
            assert web.post("/v1/events", json=[game(), game()]).status_code == 202
            assert web.post("/v1/events?wait=30", json=game()).status_code == 200
            assert web.get("/v1/game?id=none&wait=0.05").status_code == 404
            assert web.get("/v1/status").status_code == 200


@pytest.mark.parametrize("released", [False, True])
def test_each_documented_user_can_do_its_job_and_no_other(tmp_path, released):
    file = ROOT / ("tests/promises/released-users.acl" if released else "deploy/users.acl")
    database, database_url = 0 if released else 3, f"sqlite:///{tmp_path}/ratings.db"
    with RedisServer(*documented_users(file), "appendonly yes") as server:

        def url(user):
            options = "" if released else "?health_check_interval=1&client_name=ours"
            return server.url.replace("//", f"//{user}:{user}@") + f"/{database}{options}"

        def run_as(user, *arguments, status=0):
            return cli(*arguments, "--redis", url(user), status=status)

        with Client(url("producer")) as producer, Client(url("consumer")) as consumer:
            producer.emit(GameEnded(**game("g")))
            hidden = correction("player.hidden", player_id="ben")
            with Site(server, url("producer")) as site:
                site.send(annulled("g"), hidden, adopted("petteia"), {})
            if not released:
                with Site(server, url("worker")) as site, site.working():
                    assert producer.rate(GameEnded(**game()), 30).outcome == "applied"
                    post_as(url("web"))
            run_as("worker", "run", "--drain", "--max-changes", 99)
            assert first_change(consumer).new_rating == 1220
            for command in ("status", "verify", "history ana", "leaderboard fast", "dead list"):
                run_as("reader", *command.split())
            assert {it["object"] for it in server.redis.acl_log()} <= {"client|setinfo"}
            assert "denied" in run_as("reader", "hide", "ana", status=1).err
            server.redis.acl_log_reset()
            run_as("ops", "replay")
            run_as("ops", "archive", tmp_path, "--trim")
            server.redis.flushall()
            run_as("ops", "restore", tmp_path)
            # Newer versions of redis-py introduce themselves, and do not mind a refusal.
            denied = {entry["object"] for entry in server.redis.acl_log()} - {"client|setinfo"}
            assert denied == set()
            if not released:
                server.redis.flushall()
                assert '"healed"' in run_as("worker", "run", "--drain").err
                run_as("worker", "run", "--drain", "--keep-days", 0, "--database", database_url)
                run_as("ops", "erase", "ana")
                run_as("ops", "realm", "delete", "default", "--force")
                assert {it["object"] for it in server.redis.acl_log()} <= {"client|setinfo"}
                for user in ("reader", "web", "worker"):
                    for command in (("SCAN", 0), ("RANDOMKEY",), ("DBSIZE",)):
                        assert ask(server, "ACL", "DRYRUN", user, *command) != "OK"
                assert ask(server, "ACL", "DRYRUN", "ops", "FUNCTION", "FLUSH") != "OK"

            for forbidden in (
                lambda: consumer.emit(GameEnded(**game())),
                lambda: first_change(producer),
            ):
                with pytest.raises(RatingError, match="denied"):
                    forbidden()


@pytest.mark.parametrize("command", ["status", "run", "leaderboard fast"])
def test_a_wrong_password_is_one_line_that_does_not_hold_it(command):
    with RedisServer(password="right") as server:
        url = server.url.replace("//", "//:hunter2@")
        (line,) = cli(*command.split(), "--redis", url, status=1).err.splitlines()
    assert "password is wrong" in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2/x@127.0.0.1:1",
        "redis://user:hunter2",
        "redis://:hunter2#@127.0.0.1:1",
        "http://:hunter2@127.0.0.1:1",
        "redis+sentinel://:hunter2@127.0.0.1:1",
        "redis://127.0.0.1:1?pasword=hunter2",
    ],
)
def test_a_malformed_url_is_not_repeated(url):
    (line,) = cli("status", "--redis", url, status=2).err.splitlines()
    assert "malformed" in line
    assert "hunter2" not in line
