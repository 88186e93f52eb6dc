"""Each way to install, in a clean environment outside the checkout."""

import json
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import chain

import httpx
import pytest

from tests.support import arena
from tests.support.servers import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    """Runs a program of a new virtual environment, which has nothing but pip."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)

    def running(program, *arguments):
        command = [tmp_path / "venv" / "bin" / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    return running


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_gives_the_known_totals(site, run, tmp_path, source, request):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    run("pip", "install", "-q", "-c", ROOT / "constraints.txt", package)
    assert "904 rated" in run("rating-worker", "demo")
    games = request.getfixturevalue("data") / "arena-games.jsonl"
    for preset in arena.TOTALS:
        site.start_afresh()
        published = set()
        for _ in range(2):
            run("rating-worker", "import", games, *site.where)
            run("rating-worker", "run", "--drain", "--ruleset", preset, *site.where)
            arena.assert_totals(site, preset)
            published.add(site.redis.xlen(site.key("changes")))
        assert len(published) == 1


def test_the_dockerfile_copies_all_that_its_install_needs(site, run, tmp_path):
    steps = [line.split(" ", 1) for line in (ROOT / "deploy/Dockerfile").read_text().splitlines()]
    for verb, rest in steps:
        for source in rest.split()[:-1] if verb == "COPY" else ():
            copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
            copy(ROOT / source, tmp_path / source)
        if verb == "RUN" and rest.startswith("pip "):
            run(*shlex.split(rest))
    last = dict(steps)
    assert int(last["USER"].partition(":")[0]) > 0
    (program,) = json.loads(last["ENTRYPOINT"])
    run(program, *json.loads(last["CMD"]), "--drain", *site.where)
    command = [tmp_path / "venv/bin" / program, "serve", "--port", "0", *site.where]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[1]
            for path in ("rules", "static/style.css"):
                assert httpx.get(url + path, trust_env=False).status_code == 200
        finally:
            server.kill()


def test_the_tests_pass_at_the_lowest_versions_that_are_allowed(run):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = chain(project["dependencies"], *project["optional-dependencies"].values())
    lowest = [each.partition(",")[0].replace(">=", "==") for each in allowed if ">=" in each]
    run("pip", "install", "-q", "-e", f"{ROOT}[dev]", *lowest)
    # These are the parts of the product that use libraries.
    folders = (
        "analysis",
        "cli",
        "client",
        "importers",
        "operations",
        "store",
        "web",
        "wire",
        "worker",
    )
    run("pytest", "-q", "-n", "3", "--rootdir", ROOT, *(ROOT / "tests" / it for it in folders))
