import gzip
import json
import subprocess

from tests.support.events import game
from tests.support.servers import COMMAND


def lines(*events):
    return "\n".join(map(json.dumps, events))


def test_json_lines_keep_their_order_and_their_fields(load):
    events = [game(ended_at=9e8, note="kept"), game(ended_at=8e8)]
    assert load("a.jsonl", "\ufeff" + lines(*events).replace("\n", "\r\n\r\n")) == events
    assert load("a.jsonl.gz", gzip.compress(lines(*events).encode())) == events


def test_invalid_rows_are_listed_by_line_and_stop_the_import_unless_skipped(site, load, tmp_path):
    text = lines(game(), game(result="won")) + "\n\n{oops\n"
    complaint = load("a.jsonl", text, status=1)
    assert "line 2: result: got 'won'" in complaint
    assert "line 4: not JSON" in complaint
    assert load("a.jsonl", text, "--skip-invalid", "--dry-run") == []
    report = site.cli("import", tmp_path / "a.jsonl", "--skip-invalid", "--json").json
    assert (report["appended"], report["invalid"]) == (1, 2)


def test_rows_that_the_ruleset_would_reject_are_reported_with_the_cure(site, load, tmp_path):
    text = lines(game(clock_seconds=None))
    assert "--set clock_seconds=" in load("a.jsonl", text, "--ruleset", "petteia", status=1)
    assert "the default would reject" in site.cli("import", tmp_path / "a.jsonl").err
    site.rate()
    assert "--set clock_seconds=" in load("a.jsonl", text, status=1)
    assert load("a.jsonl", text, "--set", "clock_seconds=60")[0]["clock_seconds"] == "60"


def test_files_that_are_something_else(site, load):
    assert "whole gzip" in load("a.jsonl.gz", gzip.compress(lines(game()).encode())[:-9], status=1)
    assert "--encoding" in load("a.jsonl", lines(game()).encode("utf-16"), status=1)
    assert "characters long" in load("a.jsonl", "x" * 2_000_000, status=1)
    assert "--format csv" in load("a.txt", "white,black\n", status=1)
    assert "No such file" in site.cli("import", "absent.csv", status=1).err


def test_stdin(site):
    command = [*COMMAND, "import", "-", "--json", *site.where]
    done = subprocess.run(command, input=lines(game()), capture_output=True, text=True)
    assert json.loads(done.stdout)["appended"] == 1
