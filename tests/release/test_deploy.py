"""Each file passes its own validator, and its commands run, on loopback and a free port."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.operations.offload.history import send_at
from tests.support.databases import PASSWORD, PostgresServer, program
from tests.support.events import game, games
from tests.support.ports import unused_port
from tests.support.receiver import SECRET, Receiver
from tests.support.servers import COMMAND, ROOT, RedisServer, documented_users, until
from tests.support.site import Site, cli

pytestmark = pytest.mark.slow
DEPLOY, BIN = ROOT / "deploy", Path(sys.executable).parent


def check(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def on_port(port, arguments):
    return [re.sub(r"[\d.]+:9464", f"127.0.0.1:{port}", str(argument)) for argument in arguments]


@contextmanager
def service(site, command, *probes, **options):
    settings = {"RATING_REDIS_URL": site.url, "RATING_DATABASE_URL": site.database_url or ""}
    port, environment = unused_port(), os.environ | settings
    with subprocess.Popen(on_port(port, command), env=environment, **options) as process:
        process.port = port
        try:
            for path in probes:
                url = f"http://127.0.0.1:{port}{path}"
                until(lambda url=url: answers(url))
            yield process
        finally:
            process.terminate()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def test_compose(on_postgres, tmp_path):
    site = on_postgres
    check("docker-compose", "-f", DEPLOY / "compose.yaml", "config")
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert "rating_ops@" in services["worker"]["environment"]["RATING_DATABASE_URL"]
    worker = [*COMMAND, *services["worker"]["command"]]
    notifier = [sys.executable, f"{ROOT}/docs{services['notifier']['entrypoint'][1]}"]
    with (
        service(site, worker, "/healthz") as first,
        service(site, worker, "/healthz"),
        service(site, notifier, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as listener,
    ):
        check(sys.executable, *on_port(first.port, services["worker"]["healthcheck"]["test"][2:]))
        site.send(game())
        assert "1220" in listener.stdout.readline()
        assert site.status()["warnings"] == []


def test_kubernetes(on_postgres):
    site = on_postgres
    assert check(BIN / "kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml").count("INFO")
    deployment = yaml.safe_load((DEPLOY / "kubernetes.yaml").read_text())
    (worker,) = deployment["spec"]["template"]["spec"]["containers"]
    assert {"name": "tmp", "mountPath": "/tmp"} in worker["volumeMounts"]
    probes = [worker[kind]["httpGet"]["path"] for kind in ("livenessProbe", "readinessProbe")]
    send_at(site, 40, games(100))
    with service(site, [*COMMAND, *worker["args"]], *probes):
        until(lambda: site.status()["offloaded"] == 96)


def test_webhooks_under_compose_and_kubernetes(site, monkeypatch):
    file = DEPLOY / "kubernetes-deliver.yaml"
    assert check(BIN / "kubernetes-validate", "--strict", file).count("INFO")
    (pod,) = yaml.safe_load(file.read_text())["spec"]["template"]["spec"]["containers"]
    composed = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["deliver"]
    monkeypatch.setenv("RATING_WEBHOOK_SECRET", SECRET)
    for arguments in pod["args"], composed["command"]:
        with Receiver() as receiver:
            monkeypatch.setenv("RATING_WEBHOOK_URL", receiver.url)
            site.rate(game())
            site.cli(*arguments, "--drain")
        assert len(receiver.taken) == 2


def test_an_admin_who_is_no_superuser_makes_roles_that_do_their_jobs(tmp_path):
    def run(user, role, *command, status=0):
        redis_url = f"redis://{user}:{user}@127.0.0.1:{redis.port}"
        database = f"postgresql://{role}:CHANGE-ME@127.0.0.1:{postgres.port}/ratings"
        return cli(*command, "--redis", redis_url, "--database", database, status=status)

    with (
        PostgresServer() as postgres,
        RedisServer(*documented_users()) as redis,
        Site(redis) as site,
    ):
        postgres.execute(f"CREATE ROLE admin LOGIN CREATEDB CREATEROLE PASSWORD '{PASSWORD}'")
        setup = program("psql"), "-v", "ON_ERROR_STOP=1", "-f", DEPLOY / "postgresql.sql"
        check(*setup, postgres.url().replace("//ratings:", "//admin:"))
        site.send(*games(100))
        run("worker", "rating_ops", "run", "--drain", "--keep-days", 0)
        redis.redis.flushall()
        run("worker", "rating_ops", "run", "--drain")
        # These are what kubernetes.yaml suggests for the worker's pod.
        (file := tmp_path / "game.jsonl").write_text(json.dumps(game()))
        for command in (["import", file], ["verify"], ["compare", "elo"]):
            run("worker", "rating_ops", *command)
        run("ops", "rating_ops", "replay")
        run("reader", "rating_reader", "verify")
        assert run("reader", "rating_reader", "status", "--json").json["offloaded"] == 96
        assert "permission denied" in run("ops", "rating_reader", "erase", "p1", status=1).err


def test_systemd(site, tmp_path):
    text = (
        (DEPLOY / "rating-worker.service").read_text().replace("/opt/rating-worker/bin", str(BIN))
    )
    unit = tmp_path / "rating-worker.service"
    unit.write_text(text)
    assert unit.name not in check("systemd-analyze", "verify", unit)
    with service(site, shlex.split(re.search("ExecStart=(.*)", text)[1]), "/readyz") as worker:
        pass
    assert worker.returncode == 0
