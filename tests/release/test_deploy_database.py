"""Each schedule's commands run against a real PostgreSQL, as the roles of postgresql.sql."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.operations.offload.history import send_at
from tests.support.databases import PostgresServer, program
from tests.support.events import games
from tests.support.servers import ROOT, RedisServer, documented_users
from tests.support.site import Site, cli

pytestmark = pytest.mark.slow
DEPLOY, BIN = ROOT / "deploy", Path(sys.executable).parent


def from_compose(_):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert "rating_ops@" in services["upkeep"]["environment"]["RATING_DATABASE_URL"]
    for name in ("worker", "web"):
        assert "rating_reader@" in services[name]["environment"]["RATING_DATABASE_URL"]
    return re.findall(r"^ *(rating-worker .*)", services["upkeep"]["command"][0], re.M)


def from_kubernetes(_):
    file = DEPLOY / "kubernetes-offload.yaml"
    subprocess.run([BIN / "kubernetes-validate", "--strict", file], check=True)
    job = yaml.safe_load(file.read_text())["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    return [shlex.join(["rating-worker", *job["containers"][0]["args"]])]


def from_systemd(folder):
    units = [folder / f"rating-upkeep.{kind}" for kind in ("service", "timer")]
    for unit in units:
        unit.write_text(
            (DEPLOY / unit.name).read_text().replace("/opt/rating-worker/bin", str(BIN))
        )
    said = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert "rating-upkeep" not in said.stdout + said.stderr
    return re.findall("ExecStart=(.*)", units[0].read_text())


@pytest.mark.parametrize("schedule", [from_compose, from_kubernetes, from_systemd])
def test_it_offloads_as_ops_and_the_others_only_read(schedule, tmp_path):
    with (
        PostgresServer() as postgres,
        RedisServer(*documented_users()) as redis,
        Site(redis) as site,
    ):
        setup = program("psql"), "-v", "ON_ERROR_STOP=1", "-f", DEPLOY / "postgresql.sql"
        subprocess.run([*setup, postgres.url()], check=True, capture_output=True)

        def urls(user, role):
            return (
                f"redis://{user}:{user}@127.0.0.1:{redis.port}",
                f"postgresql://{role}:CHANGE-ME@127.0.0.1:{postgres.port}/ratings",
            )

        def run(user, role, *command, status=0):
            url, database = urls(user, role)
            return cli(*command, "--redis", url, "--database", database, status=status)

        send_at(site, 40, games(100))
        site.rate()
        settings = ("RATING_REDIS_URL", "RATING_DATABASE_URL")
        environment = os.environ | dict(zip(settings, urls("ops", "rating_ops"), strict=True))
        archive = tmp_path / "archive"
        for line in schedule(tmp_path):
            arguments = [archive if "/" in word else word for word in shlex.split(line)[1:]]
            subprocess.run([BIN / "rating-worker", *arguments], env=environment, check=True)
        run("ops", "rating_ops", "archive", archive)
        run("ops", "rating_ops", "replay", "--archive", archive)
        site.send(*games(1))
        run("worker", "rating_reader", "run", "--drain")
        run("reader", "rating_reader", "verify", "--archive", archive)
        status = run("reader", "rating_reader", "status", "--json").json
        assert (status["offloaded"], status["counts"]["duplicate"]) == (96, 1)
        refusal = run("ops", "rating_reader", "offload", "--older-than", 0, status=1).err
        assert "permission denied" in refusal
