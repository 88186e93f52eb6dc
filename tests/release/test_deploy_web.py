"""The web server's deployments, run on loopback and a free port."""

import httpx
import pytest
import yaml

from tests.release.test_deploy import BIN, DEPLOY, check
from tests.support.events import game

pytestmark = pytest.mark.slow


def from_compose():
    web = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["web"]
    return web["command"], list(web["environment"]), "/"


def from_kubernetes():
    file = DEPLOY / "kubernetes-web.yaml"
    assert check(BIN / "kubernetes-validate", "--strict", file).count("INFO") == 2
    deployment, _ = yaml.safe_load_all(file.read_text())
    (web,) = deployment["spec"]["template"]["spec"]["containers"]
    variables = [variable["name"] for variable in web["env"]]
    return web["args"], variables, web["readinessProbe"]["httpGet"]["path"]


@pytest.mark.parametrize("deployment", [from_compose, from_kubernetes])
def test_it_takes_a_game_and_guards_the_look_ups(site, monkeypatch, deployment):
    arguments, variables, probe = deployment()
    assert "RATING_DATABASE_URL" in variables
    for name in variables:
        if name.endswith("_TOKEN"):
            monkeypatch.setenv(name, name)
    on_loopback = [{"0.0.0.0": "127.0.0.1", "8000": "0"}.get(word, word) for word in arguments]
    with site.working(), site.process(*on_loopback) as server:
        url = server.stderr.readline().split()[1]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as web:
            assert web.get(probe).status_code == 200
            writer = {"Authorization": "Bearer RATING_WRITE_TOKEN"}
            assert web.post("/v1/events?wait=30", json=game(), headers=writer).status_code == 200
            assert web.get("/v1/player?id=ana").status_code == 401
