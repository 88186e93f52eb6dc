"""The schemas and the examples, as a team that writes TypeScript meets them."""

import json
import os
import shutil
import subprocess

import pytest

from rating_worker.client.webhook import Connection, Receiver
from tests.schemas.test_generated import VARIANTS, fits
from tests.support.docs import blocks
from tests.support.events import adopted, game, rating_set
from tests.support.ports import unused_port
from tests.support.receiver import SECRET
from tests.support.servers import ROOT, RedisServer, documented_users, until
from tests.support.site import Site

pytestmark = pytest.mark.slow


def run(folder, *command, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The example, built in a copy of the checkout. That also compiles uses-types.ts."""
    root = tmp_path_factory.mktemp("checkout")
    folder = root / "docs/examples/node"
    built = shutil.ignore_patterns("node_modules", "types", "dist")
    shutil.copytree(ROOT / "schemas/json", root / "schemas/json")
    shutil.copytree(ROOT / "docs/examples/node", folder, ignore=built)
    shutil.copytree(ROOT / "tests/schemas/node", folder, dirs_exist_ok=True)
    run(folder, "npm", "install", "--no-audit", "--no-fund")
    run(folder, "npm", "run", "build")
    return folder


def test_strict_ajv_compiles_every_schema_and_judges_as_python_does(project, site):
    rules = adopted("glicko2", board={"announce_top": 5})
    veteran = rating_set("ana", "blitz", 1500, games=99, deviation=50, volatility=0.06)
    site.rate(rules, ruleset="glicko2")
    site.rate(veteran, game(answer=True), game(result="?", answer=True))
    answers = [json.loads(entry["data"]) for _, entry in site.redis.xrange(site.key("answers"))]
    real = [(event["type"], event) for event in (rules, veteran, *site.changes(), *answers)]
    assert len({name for name, _ in real}) == 5
    doubtful = [("game.ended", game() | fields) for fields in VARIANTS]
    doubtful += [("rating.set", veteran | {"volatility": 0})]
    doubtful += [(name, {k: v for k, v in event.items() if k != "type"}) for name, event in real]
    cases = json.dumps(real + doubtful)
    verdicts = json.loads(run(project, "node", "validate.mjs", ROOT / "schemas/json", input=cases))
    assert verdicts == [True] * len(real) + [fits(*case) for case in doubtful]
    assert not any(verdicts[-len(real) - 1 :])


def test_the_game_server_resends_a_game_that_a_restart_lost(project):
    with RedisServer(*documented_users()) as server, Site(server) as site:
        url = server.url.replace("//", "//producer:producer@")
        with subprocess.Popen(
            ["node", "dist/game-server.js"],
            cwd=project,
            env=os.environ | {"RATING_REDIS_URL": url},
            stdout=subprocess.PIPE,
            text=True,
        ) as node:
            try:
                until(lambda: site.redis.xlen(site.key("events")))
                server.kill()
                server.start()
                with site.working():
                    shown = node.communicate(timeout=60)[0]
            finally:
                node.kill()
    assert shown == "+20\nnot rated: It had fewer than 7 half-moves.\n"


def test_the_manuals_script_shows_the_change(site, tmp_path, monkeypatch):
    monkeypatch.setenv("RATING_WRITE_TOKEN", "change-me")
    (script,) = blocks((ROOT / "docs/answers.md").read_text(), "js")
    with site.working(), site.process("serve", "--port", 0) as server:
        url = server.stderr.readline().split()[1]
        (tmp_path / "game.mjs").write_text(script.replace("http://127.0.0.1:8000/", url))
        assert run(tmp_path, "node", "game.mjs") == "+20\n"


def test_the_receiver_takes_each_signed_change_once(site, monkeypatch):
    monkeypatch.setenv("RATING_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("PORT", port := str(unused_port()))
    url, script = f"http://127.0.0.1:{port}/", ROOT / "docs/examples/node/receiver.mjs"
    site.rate(game(white="é"))
    with subprocess.Popen(["node", script], stdout=subprocess.PIPE, text=True) as node:
        try:
            node.stdout.readline()
            forged = Connection(Receiver(url, "Zm9yZ2Vk")).post("1", b"{}")
            site.cli("deliver", url, "--drain")
            site.cli("deliver", url, "--drain", "--group", "again")
        finally:
            node.kill()
        assert sorted(node.stdout) == ["ben is now at 1180\n", "é is now at 1220\n"]
    assert forged == "the receiver answered 401"
