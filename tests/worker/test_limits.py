"""Entries that are huge, binary or endless cost bounded memory, and hold nothing up."""

import gzip
import json

import pytest

from rating_worker.operations import archive as archiving
from rating_worker.store.state import rejected
from rating_worker.wire.entries import Shortened, parse
from rating_worker.wire.ids import START
from tests.support.events import as_fields, game, games
from tests.support.servers import RedisServer
from tests.support.site import Site

MEGABYTE = b"x" * 2**20
SMALL_FIELDS = [b"game_id", b"g", b"answer", b"true", b"traceparent", b"00-ab"]
SHAPES = {
    "one value": [b"moves", MEGABYTE, *SMALL_FIELDS],
    "one name": [MEGABYTE, b"", *SMALL_FIELDS],
    "data": [b"data", json.dumps(game(moves="e4 " * 400_000)).encode(), *SMALL_FIELDS],
    "many fields": [*[b"move", b"e4" * 20] * 9000, *SMALL_FIELDS, *[b"time", b"1" * 20] * 9000],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_huge_entry_is_read_in_part_and_rejected_as_if_whole(site, shape):
    (log_id,) = site.rate(SHAPES[shape])
    fields = site.realm.log.entry(log_id)
    assert isinstance(fields, Shortened)
    assert sum(map(len, fields)) < 120_000
    flat = dict(zip(fields[::2], fields[1::2], strict=True))
    assert [flat[name] for name in SMALL_FIELDS[::2]] == SMALL_FIELDS[1::2]
    assert parse(fields) == parse(SHAPES[shape])
    assert site.cli("dead", "list", "--json").json[0]["error"] == parse(SHAPES[shape]).error
    assert "too large" in site.cli("dead", "retry", log_id, status=1).err


def test_a_read_is_bounded_in_bytes(site):
    site.send(*[[b"moves", MEGABYTE[:200_000]]] * 40)
    view = site.realm.log.read(START, 500)
    assert (len(view.unread), view.has_more, view.lost(START, 0)) == (11, True, 0)


def test_games_behind_huge_entries_are_rated_though_redis_limits_its_clients(tmp_path):
    with RedisServer("maxmemory-clients 12mb") as server, Site(server) as site:
        for _ in range(16):
            site.send([b"data", MEGABYTE])
        site.rate(game())
        for command in ("verify", "replay", f"archive {tmp_path} --trim"):
            site.cli(*command.split())
        site.cli("verify", "--archive", tmp_path)
        assert site.assert_exact(archive=tmp_path).counts == {"rejected": 16, "rated": 1}


def test_an_archive_keeps_a_huge_entry_whole_or_says_that_it_did_not(site, tmp_path, monkeypatch):
    monkeypatch.setattr(archiving, "WHOLE_BYTES", 3 * 2**19)
    site.rate([b"moves", MEGABYTE], [b"moves", 2 * MEGABYTE], game())
    assert "Of 1 rejected entry over" in site.cli("archive", tmp_path).err
    with gzip.open(tmp_path / "00000001.jsonl.gz") as lines:
        whole, cut, _ = map(json.loads, lines)
    assert (whole["fields"][1].encode(), cut["shortened_from"]) == (MEGABYTE, 2 * 2**20 + 5)
    site.start_afresh()
    site.cli("restore", tmp_path)
    assert site.cli("verify", "--json").json["entries"] == 3


@pytest.mark.parametrize("junk", [b"\xff", b"\x00", "é".encode(), b'"'])
def test_a_dead_letter_is_never_much_larger_than_its_entry_and_loses_nothing(site, junk):
    fields = [b"game_id", b"g", b"moves", junk * 6000]
    site.rate(fields)
    ((_, letter),) = site.realm.server.call("XRANGE", site.key("dead"), "-", "+")
    assert sum(map(len, letter)) < 2 * len(fields[3]) + 600
    site.redis.xtrim(site.key("events"), maxlen=0)
    site.cli("dead", "retry", "--all")
    assert site.realm.log.read(START, 9).unread[0][1] == fields


def test_only_the_newest_rejected_ids_are_kept_and_a_replay_still_counts_reversals(
    site, monkeypatch
):
    monkeypatch.setattr(rejected, "KEPT", 5)
    no_clock = (game(clock_seconds=None) for _ in range(12))
    for number, event in enumerate([*no_clock, *games(3), {}], 1):
        site.realm.server.call("XADD", site.key("events"), f"{number}-0", *as_fields(event))
    site.rate()
    assert site.redis.zcard(site.key("rejected")) == 5
    assert site.cli("replay", "--json").json["switched"]
    assert site.redis.zcard(site.key("rejected")) == 5
    report = site.cli("replay", "--ruleset", "elo", "--json", status=1).json
    assert (report["newly_accepted"], report["newly_rejected"]) == (12, 0)
