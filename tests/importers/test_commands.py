"""`import` when it is interrupted, and `ladder`."""

import json
import re
import signal
import subprocess
import urllib.request

import pytest

from rating_worker.importers import spool
from rating_worker.store.connection.server import Server
from tests.importers.test_containers import ROWS
from tests.importers.workbooks import xlsx
from tests.support.events import game, games
from tests.support.servers import COMMAND
from tests.support.site import cli


@pytest.mark.parametrize("flags", [[], ["--backfill"]], ids=str)
def test_ctrl_c_during_a_request_says_exactly_what_went_in(site, tmp_path, monkeypatch, flags):
    site.rate(ruleset="elo")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, games(1200))))
    call = Server.call

    def interrupted(server, *command):
        reply = call(server, *command)
        if site.redis.xlen(site.key("events")) == 1000:
            signal.raise_signal(signal.SIGINT)
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(Server, "call", interrupted)
        said = site.cli("import", tmp_path / "a.jsonl", *flags, status=130).err
    assert "Interrupted. Appended 1,000 of 1,200 events" in said
    site.cli("import", tmp_path / "a.jsonl", *flags)
    site.rate()
    assert sum(it["games"] for it in site.standings().values()) == 2400


def test_ctrl_c_while_the_file_is_read(site, tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_text(json.dumps(game()))
    monkeypatch.setattr(spool, "parse", lambda _: signal.raise_signal(signal.SIGINT))
    assert "Nothing was appended" in site.cli("import", tmp_path / "a.jsonl", status=130).err


def test_every_game_that_the_worker_will_reject_is_foreseen(site, tmp_path):
    events = [game(), *(game(white_score="lots", black_score=1) for _ in range(3))]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, [*events, game(), events[0]])))
    said = site.cli("import", tmp_path / "a.jsonl", "--ruleset", "bayesian").err
    assert ("will reject 3 rows" in said, "1 repeat" in said) == (True, True)


@pytest.mark.parametrize("command", [["ladder"], ["demo", "--ruleset", "elo", "--serve"]], ids=str)
def test_from_a_workbook_to_a_ladder_in_a_browser(tmp_path, command):
    (tmp_path / "club.xlsx").write_bytes(xlsx(Games=ROWS))
    arguments = [*COMMAND, *command, tmp_path / "club.xlsx", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        try:
            url = next(filter(None, (re.search(r"http://127\S+", it) for it in process.stderr)))[0]
            page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
        finally:
            process.send_signal(signal.SIGINT)
        assert re.search(r"Zoë +1520", process.stdout.read())
    assert ("Zoë" in page.decode(), "1520" in page.decode(), process.returncode) == (True, True, 0)


def test_a_ladder_is_not_built_from_part_of_a_sheet(tmp_path):
    (tmp_path / "a.csv").write_text("white,black,result\na,b,1-0\na,b,won?\n")
    assert "--skip-invalid" in cli("ladder", tmp_path / "a.csv", status=1).err
