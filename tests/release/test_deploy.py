"""Each file passes its own validator, and its commands run, on loopback and a free port."""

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

from tests.support.events import game
from tests.support.ports import unused_port
from tests.support.servers import COMMAND, ROOT, RedisServer, until
from tests.support.site import Site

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
    port, environment = unused_port(), os.environ | {"RATING_REDIS_URL": site.url}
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


def test_compose(tmp_path):
    check("docker-compose", "-f", DEPLOY / "compose.yaml", "config")
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    flags = services["redis"]["command"][1:]
    settings = [f"{name[2:]} {value}" for name, value in zip(flags[::2], flags[1::2], strict=True)]
    worker = [*COMMAND, *services["worker"]["command"]]
    notifier = [sys.executable, f"{ROOT}/docs{services['notifier']['entrypoint'][1]}"]
    with (
        RedisServer(*settings) as server,
        Site(server) as site,
        service(site, worker, "/healthz") as first,
        service(site, worker, "/healthz"),
        service(site, notifier, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as listener,
    ):
        check(sys.executable, *on_port(first.port, services["worker"]["healthcheck"]["test"][2:]))
        site.send(game())
        assert "1220" in listener.stdout.readline()
        assert site.status()["warnings"] == []


def test_kubernetes(site, tmp_path):
    report = check(BIN / "kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml")
    assert report.count("INFO") == 3
    deployment, _, cron = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    (worker,) = deployment["spec"]["template"]["spec"]["containers"]
    (archiver,) = cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    for container in (worker, archiver):
        assert {"name": "tmp", "mountPath": "/tmp"} in container["volumeMounts"]
    probes = [worker[kind]["httpGet"]["path"] for kind in ("livenessProbe", "readinessProbe")]
    with service(site, [*COMMAND, *worker["args"]], *probes):
        site.send(game(), game())
        until(site.caught_up)
        site.cli(*(tmp_path if word == "/archive" else word for word in archiver["args"]))
    assert site.redis.xlen(site.key("events")) == 1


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
