"""The database is down, behind Redis, ahead of it, or somebody else's."""

import time

import pytest

from rating_worker import RatingError
from rating_worker.operations.offload import offload
from rating_worker.store.database.tables import Tables
from rating_worker.store.state.claim import Claim
from rating_worker.worker.consume import Settings, Worker
from tests.operations.offload.history import DAY, send_at
from tests.support.databases import PASSWORD, SiteWithDatabase
from tests.support.events import adopted, game, games, ruleset
from tests.support.servers import until
from tests.support.site import cli


def warnings(site, kind):
    status = site.status()
    found = zip(status["problems"], status["warnings"], strict=True)
    return " ".join(text for each, text in found if each == kind)


def applied(site):
    return site.realm.head().totals.entries


@pytest.mark.slow
def test_while_it_is_down_all_is_rated_up_to_the_entry_that_needs_it(on_either):
    site = on_either
    site.rate(adopted("petteia", name="later"), *games(100))
    site.offload()
    site.send(*games(1234, seed=2), *games(1), *games(10, seed=3))
    site.database.go_down()
    with site.process("run") as worker:
        assert "--database" in until(lambda: warnings(site, "waiting_for_database"))
        assert applied(site) == 101 + 1234
        assert warnings(site, "database") and PASSWORD not in str(site.status())
        site.database.come_back()
        until(site.caught_up)
        until(lambda: not warnings(site, "waiting_for_database"))
        worker.terminate()
        assert PASSWORD not in worker.stderr.read()
    assert site.assert_exact().counts == {"correction": 1, "rated": 1344, "duplicate": 1}


def test_a_worker_without_the_database_rates_new_games_and_says_why_it_stops(on_sqlite, bare):
    on_sqlite.rate(*games(40))
    on_sqlite.offload()
    bare.send(*games(630, seed=2), *games(1), *games(5, seed=3))
    assert "--database" in bare.cli("run", "--drain", status=1).err.splitlines()[-1]
    assert applied(bare) == 670
    assert "--database" in warnings(bare, "database")


def test_the_pair_limit_and_inactivity_do_not_send_a_new_game_to_the_database(on_sqlite, bare):
    site, long_ago = on_sqlite, int(time.time()) - 40 * DAY
    rules = {"games_per_pair_per_day": 2, "board": {"inactive_after_days": 30}}
    site.realm.start(ruleset("petteia"))
    old = [each | {"ended_at": long_ago + n} for n, each in enumerate(games(63))]
    send_at(site, 40, [*old, adopted("petteia", **rules), *games(32, players=2, seed=5)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rating_worker.worker.relisting.Relisting.step", lambda _: None)
        site.rate()
    site.offload(30)
    # Counted back from midnight, so that the three games share a day.
    midnight = int(time.time()) // DAY * DAY
    bare.send(*(game(None, "p0", "p1", ended_at=midnight - 100 * n) for n in (3, 2, 1)))
    # Only the boards are left waiting, since who else is idle is in the database.
    assert "boards" in bare.cli("run", "--drain", status=1).err.splitlines()[-1]
    assert bare.caught_up()
    assert [row.class_ for row in bare.client.history("p0", limit=2).rows] == ["casual", "rated"]
    site.rate()
    assert {player for _, player in site.boards()} == {"p0", "p1"}
    site.cli("verify")


@pytest.mark.slow
def test_a_frozen_server_is_given_up_on(on_postgres):
    site = on_postgres
    site.rate(*games(40))
    site.offload()
    site.client.game("s1-0")
    with site.database.server.frozen():
        with pytest.raises(RatingError, match="no answer"):
            site.client.game("s1-0")
        site.send(*games(30, seed=2), *games(1))
        with pytest.raises(RatingError, match="waits"):
            Worker(site.realm, Settings(drain=True)).run()
    assert applied(site) == 70


def test_an_old_backup_is_noticed_and_a_replay_mends_it(on_either):
    site = on_either
    site.rate(*games(100))
    site.offload()
    backup = site.database.back_up()
    site.rate(*games(100, seed=2))
    site.offload()
    site.client.game("s2-5")
    site.database.put_back(backup)
    with pytest.raises(RatingError, match="old backup"):
        site.client.game("s2-5")
    assert "old backup" in warnings(site, "database")
    assert "old backup" in site.offload(0, "--force", status=1).err
    assert "old backup" in site.cli("verify", status=1).err
    site.cli("replay")
    site.rate(*games(100, seed=2))
    assert site.assert_exact().counts == {"rated": 200, "duplicate": 100}
    assert not warnings(site, "database")


def snapshot(site):
    call = site.realm.server.call
    return {key: call("DUMP", key) for key in call("KEYS", "*")}


def roll_back(site, saved):
    site.redis.flushall()
    site.realm.server.pipeline([("RESTORE", key, 0, value) for key, value in saved.items()])


@pytest.mark.parametrize("offloaded_before", [True, False])
def test_a_rollback_behind_the_database_is_noticed(on_either, offloaded_before):
    site = on_either
    site.rate(*games(100))
    if offloaded_before:
        site.offload()
    saved = snapshot(site)
    site.rate(*games(200, seed=2))
    site.offload()
    roll_back(site, saved)
    assert "ahead of Redis" in warnings(site, "database")
    # Redis has lost these, so a resend must count, whatever the database has.
    site.rate(*games(250, seed=3), *games(200, seed=2))
    assert site.assert_exact().counts == {"rated": 550}
    assert "ahead of Redis" in site.offload(status=1).err
    assert "ahead of Redis" in site.cli("verify", status=1).err
    assert site.offload(0, "--force").json["in_database"] == 544
    assert not warnings(site, "database") and warnings(site, "rolled_back")
    assert site.client.game("s2-0").log_id > site.client.game("s3-0").log_id
    site.cli("verify")


def test_an_archive_mends_a_rollback(on_sqlite, tmp_path):
    site = on_sqlite
    site.rate(*games(100))
    saved = snapshot(site)
    site.rate(*games(200, seed=2))
    site.cli("archive", tmp_path / "archive")
    site.offload()
    roll_back(site, saved)
    site.cli("replay", "--archive", tmp_path / "archive")
    assert site.status()["offloaded"] == 288
    assert not warnings(site, "database") and not warnings(site, "rolled_back")
    site.client.game("s2-0")


def test_a_rollback_behind_a_replay_is_noticed(on_sqlite):
    site = on_sqlite
    site.rate(*games(100))
    site.offload()
    saved = snapshot(site)
    site.cli("replay")
    roll_back(site, saved)
    assert "rolled back" in site.cli("game", "s1-0", status=1).err
    site.cli("replay")
    site.cli("verify")


@pytest.mark.parametrize("name", ["default", "other"])
def test_another_realms_database_is_refused_and_left_alone(on_sqlite, own_site, tmp_path, name):
    ours = on_sqlite
    ours.rate(*games(100))
    ours.offload()
    with SiteWithDatabase(own_site.server, ours.database, realm=name) as theirs:
        theirs.rate(*games(100))
        assert "another realm" in theirs.offload(0, "--force", status=1).err
        theirs.cli("replay")
        own = "--database", f"sqlite:///{tmp_path}/theirs.db"
        cli("offload", "--older-than", 0, *theirs.where, *own)
        for command in ("game s1-0", "verify", "replay", "offload --older-than 0"):
            assert "another realm" in theirs.cli(*command.split(), status=1).err
        assert "another realm" in warnings(theirs, "database")
    ours.cli("verify")


def test_an_offload_that_stalls_and_is_displaced_does_no_harm(on_sqlite, monkeypatch):
    site, add = on_sqlite, Tables.add
    site.rate(*games(200))

    def displaced(*given):
        monkeypatch.undo()
        site.redis.delete(site.key("claim"))
        site.offload()
        add(*given)

    monkeypatch.setattr(Tables, "add", displaced)
    with pytest.raises(RatingError, match="took the realm over"):
        offload(site.realm, 0)
    site.cli("verify")
    with Claim(site.realm, "replay"):
        assert "Another replay is running" in site.offload(status=1).err


def test_a_table_that_postgresql_has_not_analysed_is_still_read_by_its_keys(on_postgres):
    site, database = on_postgres, on_postgres.database
    site.rate(*games(640))
    site.offload()
    of_games = "FROM pg_stat_user_tables WHERE relname LIKE 'rating_games_%'"
    # A connection hands in its counts as it ends.
    database.disconnect()
    database.execute("SELECT pg_stat_reset()")
    site.rate(*games(640))
    database.disconnect()
    ((whole_scans, by_key),) = database.execute(f"SELECT seq_scan, idx_scan {of_games}")
    assert whole_scans == 0 < by_key
    assert site.assert_exact().counts == {"rated": 640, "duplicate": 640}
