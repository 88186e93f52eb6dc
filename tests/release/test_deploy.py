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

from rating_worker.store.embedded import free_port
from rating_worker.worker.monitor import Monitor
from tests.support.docs import sections
from tests.support.events import game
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
    port, environment = free_port(), os.environ | {"RATING_REDIS_URL": site.url}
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


def test_each_alert_fires_on_real_metrics_and_points_to_the_runbook(tmp_path):
    file = DEPLOY / "alerts.yaml"
    check("promtool", "check", "rules", file)
    exported = {sample.name for m in Monitor("x").registry.collect() for sample in m.samples}
    assert set(re.findall(r"rating_\w+", file.read_text())) <= exported
    for page, anchor in re.findall(r"runbook: (.*)#(.*)", file.read_text()):
        assert anchor in sections(ROOT / page)

    healthy = dict.fromkeys(exported - {"rating_batch_seconds_bucket"}, "0+0x9")
    healthy["rating_ready"] = "1+0x9"
    troubles = {
        None: {},
        "RatingWorkersGone": {"rating_ready": "stale"},
        "RatingRedisFailing": {"rating_ready": "0+0x9"},
        "RatingLagging": {"rating_lag_seconds": "0+60x9"},
        "RatingEntriesLost": {"rating_lost_entries_total": "0 0 0 3+0x6"},
        "RatingEntriesRejected": {"rating_dead_letters_total": "0+1x9"},
    }
    cases = [
        {
            "interval": "1m",
            "input_series": [
                {"series": f'{name}{{realm="x"}}', "values": values}
                for name, values in (healthy | trouble).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "8m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
                    * bool(alert),
                }
            ],
        }
        for alert, trouble in troubles.items()
    ]
    (tmp_path / "cases.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(file)], "tests": cases})
    )
    check("promtool", "test", "rules", tmp_path / "cases.yaml")
