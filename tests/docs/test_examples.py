import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from rating_worker.worker.monitor import Monitor
from tests.support.docs import PAGES, blocks, sections
from tests.support.servers import ROOT, until


def pages_with(language):
    found = [page for page in PAGES if blocks(page.read_text(), language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def matches(expected, output):
    """Spacing aside, and with ... standing for anything."""
    pattern = ".*".join(re.escape("".join(part.split())) for part in expected.split("..."))
    return re.fullmatch(pattern, "".join(output.split()))


@pages_with("console")
def test_each_command_prints_what_the_page_shows(page, site, shell, tmp_path, request, monkeypatch):
    text = "".join(blocks(page.read_text(), "console"))
    if "arena-games.jsonl" in text:
        games = request.getfixturevalue("data") / "arena-games.jsonl"
        (tmp_path / games.name).symlink_to(games)
    for example in set(re.findall(r"\b(?:league|three-games)\.\w+", text)):
        (tmp_path / example).symlink_to(ROOT / "docs" / "examples" / example)
    if "$RATING_WRITE_TOKEN" in text:
        monkeypatch.setenv("RATING_WRITE_TOKEN", "change-me")
        text = text.replace("$RATING_WRITE_TOKEN", "change-me")
    if "$STAFF_TOKEN" in text:
        monkeypatch.setenv("RATING_STAFF", "maria:marias-token")
        text = text.replace("$STAFF_TOKEN", "marias-token")
    with site.working(), ExitStack() as stack:
        if "http://127.0.0.1:8000/" in text:
            server = stack.enter_context(site.process("serve", "--port", 0))
            text = text.replace("http://127.0.0.1:8000/", server.stderr.readline().split()[1])
        for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
            command, _, expected = step.partition("\n")
            output = shell(command)
            assert matches(expected, output), output
            until(site.caught_up)


@pages_with("python")
def test_python_examples_hold(page, site):
    with site.working():
        for code in blocks(page.read_text(), "python"):
            assert "assert" in code
            exec(code.replace("redis://127.0.0.1:6379", site.url), {})


def test_the_example_services_announce_each_change_once(site, shell, tmp_path):
    examples = ROOT / "docs" / "examples"
    command = [sys.executable, examples / "notifier.py"]
    environment = os.environ | {"RATING_REDIS_URL": site.url}

    def hear_one_game():
        with subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
        ) as notifier:
            try:
                shell(f'python "{examples}/game_server.py"')
                site.rate()
                return [notifier.stdout.readline().strip() for _ in range(2)]
            finally:
                notifier.kill()

    assert hear_one_game() == [
        "To ana: your fast rating is now 1220 (+20). A personal best!",
        "To ben: your fast rating is now 1180 (-20).",
    ]
    # Everything comes again, as after a failover.
    site.redis.xgroup_destroy(site.key("changes"), "notifier")
    assert hear_one_game()[1] == "To ben: your fast rating is now 1162 (-18)."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in sections(target), anchor


def test_every_metric_and_log_event_is_documented():
    page = (ROOT / "docs" / "deploy.md").read_text()
    metrics = {m.name for m in Monitor("x").registry.collect() if m.name.startswith("rating_")}
    assert set(re.findall(r"`(rating_\w+?)(?:_total)?`", page)) == metrics
    source = "".join(path.read_text() for path in ROOT.glob("worker/rating_worker/worker/*.py"))
    events = re.findall(r'log\.(?:debug|info|warning|error)\("(\w+)"', source)
    assert len(events) > 10
    assert [event for event in events if f"`{event}`" not in page] == []
