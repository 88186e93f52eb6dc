import errno
import gzip
import hashlib
import json
import os
import time

import pytest

from rating_worker import RatingError
from rating_worker.operations import archive as archiving
from rating_worker.operations.restore import restore
from rating_worker.store.history.segments import Archive
from tests.support import arena
from tests.support.events import adopted, game, games
from tests.support.site import Site


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(archiving, "_SEGMENT_ENTRIES", 500)


def test_real_games_through_archive_restore_and_other_rules(site, data, tmp_path):
    site.cli("import", data / "arena-games.jsonl")
    site.rate()
    site.cli("archive", tmp_path, "--trim")
    assert site.redis.xlen(site.key("events")) == 1
    site.start_afresh()
    site.cli("restore", tmp_path)
    arena.assert_totals(site, "petteia")
    site.cli("replay", "--ruleset", "pawnly", "--archive", tmp_path)
    arena.assert_totals(site, "pawnly")


def test_standard_tools_can_read_it_and_it_only_appends(site, tmp_path):
    log_ids = site.rate(*games(3))
    site.send(game("not yet applied"))
    assert site.cli("archive", tmp_path, "--json").json["archived"] == 3
    assert site.cli("archive", tmp_path, "--json").json["archived"] == 0
    site.rate()
    assert site.cli("archive", tmp_path, "--json").json["archived"] == 1
    first, _ = json.loads((tmp_path / "manifest.json").read_text())["segments"]
    packed = (tmp_path / first["file"]).read_bytes()
    assert hashlib.sha256(packed).hexdigest() == first["sha256"]
    assert [json.loads(line)["id"] for line in gzip.decompress(packed).splitlines()] == log_ids


@pytest.mark.parametrize("trim", [[], ["--trim"]])
def test_a_restore_has_the_same_state_and_announces_nothing(site, tmp_path, trim):
    site.rate(game("g"), [b"\xff", b"\x00", b"\xff", b""], adopted("pawnly"), ruleset="elo")
    site.rate(*games(1100))
    log = site.realm.log.read("0-0", 9999).unread
    before = site.standings(), site.boards(), site.redis.get(site.key("ruleset"))
    site.cli("archive", tmp_path, "--trim")
    site.start_afresh()
    site.cli("restore", tmp_path, *trim)
    assert site.realm.log.read("0-0", 9999).unread == (log[-1:] if trim else log)
    site.rate(game("g"))
    assert (site.standings(), site.boards(), site.redis.get(site.key("ruleset"))) == before
    assert (site.changes(), site.status()["lost"]) == ([], 0)
    site.cli("verify", "--archive", tmp_path)
    assert site.cli("archive", tmp_path, "--json").json["archived"] == 1


def test_games_sent_before_and_during_a_restore_are_kept(site, tmp_path):
    site.rate(*games(600))
    site.cli("archive", tmp_path)
    site.start_afresh()
    site.send(game())
    sent = []
    restore(site.realm, Archive.open(tmp_path), progress=lambda *_: sent.append(site.send(game())))
    site.rate()
    assert site.status()["counts"]["rated"] - 600 == len(site.changes()) / 2 == len(sent) + 1 > 2


@pytest.mark.parametrize("worker_came_first", [False, True])
def test_an_interrupted_restore_holds_workers_back_and_can_be_run_again(
    site, tmp_path, worker_came_first
):
    site.rate(*games(600))
    before = site.standings()
    site.cli("archive", tmp_path)
    site.start_afresh()

    if worker_came_first:
        site.rate()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore(site.realm, Archive.open(tmp_path), progress=interrupt)
    with pytest.raises(RatingError, match="restore"):
        site.realm.start(None)
    site.cli("restore", tmp_path)
    assert site.standings() == before


def test_every_bad_segment_is_named_before_anything_changes(site, tmp_path):
    site.rate(*games(1100))
    site.cli("archive", tmp_path)
    assert "not empty" in site.cli("restore", tmp_path, status=1).err
    site.start_afresh()
    (tmp_path / "00000002.jsonl.gz").unlink()
    os.truncate(tmp_path / "00000003.jsonl.gz", 100)
    error = site.cli("restore", tmp_path, status=1).err
    assert "00000002.jsonl.gz is missing, 00000003.jsonl.gz is damaged" in error
    assert site.dump() == {}


@pytest.mark.parametrize("syncs_that_work", range(2, 7))
def test_a_full_disk_trims_nothing_and_the_next_run_goes_on(
    site, tmp_path, monkeypatch, syncs_that_work
):
    site.rate(*games(600))
    room = iter(range(syncs_that_work))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in site.cli("archive", tmp_path, "--trim", status=1).err
    assert site.redis.xlen(site.key("events")) == 600
    assert site.cli("archive", tmp_path, "--trim", "--json").json["total"] == 600
    site.cli("verify", "--archive", tmp_path)


def test_trimming_spares_what_another_group_needs(site, tmp_path):
    site.redis.xgroup_create(site.key("events"), "analytics", site.rate(*games(10))[3])
    assert "analytics" in site.cli("archive", tmp_path, "--trim").err
    assert site.redis.xlen(site.key("events")) == 6


def test_a_running_worker_waits_for_a_restore(site, tmp_path):
    site.rate(game())
    site.cli("archive", tmp_path)
    site.start_afresh()

    def send_a_game(*_):
        site.send(game())
        time.sleep(0.3)

    with site.working():
        restore(site.realm, Archive.open(tmp_path), progress=send_a_game)
    assert [change["new_rating"] for change in site.changes()] == [1238, 1162, 1254, 1146]


def test_a_mistyped_folder_does_not_split_the_history(site, tmp_path):
    site.rate(*games(5))
    site.cli("archive", tmp_path / "archive", "--trim")
    site.rate(game())
    assert site.cli("archive", tmp_path / "second", "--json").json["total"] == 6
    site.as_released()
    assert (
        "that archive's folder" in site.cli("archive", tmp_path / "archvie", "--trim", status=1).err
    )
    assert site.cli("archive", tmp_path / "archive", "--json").json["total"] == 6


def test_a_gap_or_another_realms_archive_is_refused(site, tmp_path):
    site.rate(*games(5))
    site.cli("archive", tmp_path)
    site.rate(*games(5, seed=2))
    site.redis.xtrim(site.key("events"), maxlen=2, approximate=False)
    site.as_released()
    assert "--force" in site.cli("archive", tmp_path, status=1).err
    assert "lacks 3 entries" in site.cli("archive", tmp_path, "--force").err
    with Site(site.server, realm="club") as club:
        club.rate(game())
        assert "not of 'club'" in club.cli("archive", tmp_path, "--trim", status=1).err
