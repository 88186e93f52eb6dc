"""Offloaded history, when the database and Redis have gone different ways."""

import sqlite3
import time
from contextlib import closing

import pytest

from rating_worker import RatingError
from rating_worker.operations.offload import offload
from rating_worker.store.database.tables import Tables
from rating_worker.store.state.claim import Claim
from tests.operations.offload.history import DAY, send_at
from tests.support.events import adopted, game, games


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


def test_an_old_backup_is_noticed_and_a_worker_mends_it(on_either):
    site = on_either
    site.rate(*games(100))
    site.offload()
    backup = site.database.back_up()
    site.rate(*games(100, seed=2))
    site.offload()
    site.client.game("s2-5")
    site.database.put_back(backup)
    with pytest.raises(RatingError, match="lacks history"):
        site.client.game("s2-5")
    assert "lacks history" in site.warnings("database")
    assert "lacks history" in site.cli("verify", status=1).err
    site.rate(*games(100, seed=2))
    assert site.assert_exact().counts == {"rated": 200, "duplicate": 100}
    assert not site.warnings("database")


@pytest.mark.parametrize("offloaded_before", [True, False])
@pytest.mark.parametrize("replayed", [True, False])
def test_a_rollback_behind_offloaded_history_heals(on_either, offloaded_before, replayed):
    site = on_either
    site.rate(*games(100))
    if offloaded_before:
        site.offload()
    snapshot = site.snapshot()
    site.rate(*games(200, seed=2))
    site.offload()
    if replayed:
        site.cli("replay")
    site.roll_back(snapshot)
    site.rate(*games(250, seed=3), *games(200, seed=2))
    assert site.assert_exact().counts == {"rated": 550, "duplicate": 200}
    assert site.offload().json["in_database"] == 544
    site.cli("verify")


def test_the_pair_limit_and_inactivity_do_not_send_a_new_game_to_old_history(
    on_sqlite, monkeypatch
):
    site, long_ago = on_sqlite, int(time.time()) - 40 * DAY
    rules = {"games_per_pair_per_day": 2, "board": {"inactive_after_days": 30}}
    old = [each | {"ended_at": long_ago + n} for n, each in enumerate(games(63))]
    send_at(site, 40, [*old, adopted("petteia", **rules), *games(32, players=2, seed=5)])
    # Counted back from midnight, so that the three games share a day.
    midnight = int(time.time()) // DAY * DAY
    with monkeypatch.context() as patch:
        patch.setattr("rating_worker.worker.relisting.Relisting.step", lambda _: None)
        site.rate()
        site.offload(30)
        patch.setattr(Tables, "ask", None)
        site.rate(*(game(None, "p0", "p1", ended_at=midnight - 100 * n) for n in (3, 2, 1)))
    assert [row.class_ for row in site.client.history("p0", limit=2).rows] == ["casual", "rated"]
    site.rate()
    assert {player for _, player in site.boards()} == {"p0", "p1"}
    site.cli("verify")


def test_another_programs_read_does_not_hold_an_offload_up(on_sqlite):
    site = on_sqlite
    site.rate(*games(100))
    site.offload()
    with closing(sqlite3.connect(site.database.file)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM rating_generations").fetchall()
        site.rate(*games(100, seed=2))
        site.cli("replay")
        assert site.offload().json["in_database"] == 192
