"""Each accident shows in `status` and the metrics, with a cure that works."""

import json
import signal
import threading
import time

import pytest

from rating_worker import RatingError
from rating_worker.queries.status import status
from rating_worker.queries.survey import LEFTOVERS, LOSSES
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state import watch
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.streams.appending import append_confirmed
from rating_worker.worker import consume, lookout, monitor
from tests.support.events import Ledger, annulled, as_fields, correction, game, games
from tests.support.servers import RedisServer, until

ROUTINE = {"redis_unsafe", "no_worker"}


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(lookout, "_SURVEY_SECONDS", 0.1)
    monkeypatch.setattr("rating_worker.worker.consume._READ_WAIT_SECONDS", 0.05)


def problems(site):
    """Kind -> warning."""
    found = status(site.realm)
    pairs = zip(found.problems, found.warnings, strict=True)
    return {kind: text for kind, text in pairs if kind not in ROUTINE}


def gauges(worker):
    def value(kind):
        labels = {"realm": "default", "kind": kind}
        return worker.monitor.registry.get_sample_value("rating_problem", labels)

    return {kind for kind in (*LOSSES, *LEFTOVERS) if value(kind)}


def standings_of(*events, ruleset="petteia"):
    plain = Ledger(ruleset)
    plain.apply(*events)
    return {key: (s["rating"], s["games"]) for key, s in plain.standings.items()}


def standings(site):
    return {key: (s["rating"], s["games"]) for key, s in site.standings().items()}


def test_status_says_how_many_workers_live(site, monkeypatch):
    with site.working(), site.working():
        until(lambda: status(site.realm).workers == 2)
        assert "no_worker" not in status(site.realm).problems
    assert "No worker is running" in site.cli("status").out

    with site.process("run") as process:
        until(lambda: site.status()["workers"] == 1)
        process.send_signal(signal.SIGSTOP)
        monkeypatch.setattr(watch, "_PRESUMED_DEAD_MILLISECONDS", 200)
        until(lambda: "no_worker" in site.status()["problems"])


def test_a_new_worker_shows_at_once_what_an_earlier_one_found(site):
    site.rate(game())
    site.redis.xdel(site.key("events"), site.send(game(), {})[0])
    site.rate()
    with site.working() as worker:
        until(lambda: gauges(worker) == {"entries_lost"})
        sample = worker.monitor.registry.get_sample_value
        until(lambda: sample("rating_rejecting", {"realm": "default"}))
    site.cli("acknowledge")
    assert (problems(site), site.status()["lost"]) == ({}, 1)


@pytest.mark.parametrize("keys", [["events"], ["events", "accounts"]])
def test_a_deleted_log_is_counted_even_if_the_state_is_built_again(site, keys):
    site.rate(game())
    site.redis.delete(*map(site.key, keys))
    with site.working() as worker:
        sample = worker.monitor.registry.get_sample_value
        until(lambda: sample("rating_log_restarts_total", {"realm": "default"}) == 1)


def test_a_log_made_again_stays_reported(site):
    site.rate(game())
    site.redis.delete(site.key("events"))
    site.rate(game())
    assert set(problems(site)) == {"log_recreated"}
    assert site.assert_exact().counts == {"rated": 2}


@pytest.mark.parametrize("has_read", [False, True])
def test_a_forgotten_group_on_the_log_is_named(site, tmp_path, has_read):
    site.rate(*games(5))
    site.redis.xgroup_create(site.key("events"), "analytics", "0")
    if has_read:
        site.redis.xreadgroup("analytics", "one", {site.key("events"): ">"}, count=1)
        assert problems(site) == {}
        site.cli("archive", tmp_path, "--trim")
    assert "'analytics'" in problems(site)["log_group"]


def test_the_keys_of_a_killed_replay_are_reported_and_cleared(site, tmp_path, monkeypatch):
    monkeypatch.setattr("rating_worker.store.state.claim._PRESUMED_DEAD_MILLISECONDS", 600)
    site.rate(*games(5))
    site.redis.hset(site.key("staged:realm"), mapping={"token": "t", "pools": "fast"})
    site.redis.hset(site.key("staged:ratings:fast"), "ana", "{}")
    site.redis.hset(
        site.key("claim"),
        mapping={"token": "t", "command": "replay", "beat": int(time.time() * 1000)},
    )
    until(lambda: "staged_keys" in problems(site))
    site.cli("archive", tmp_path)
    assert (problems(site), site.redis.keys("*:staged:*")) == ({}, [])


@pytest.mark.slow
def test_in_a_full_redis_a_worker_backs_off_and_status_says_why(own_site):
    site = own_site
    site.rate(game())
    site.send(*games(3000, players=3000))
    # Room to read a batch, and none to commit it.
    site.redis.config_set("maxmemory", site.redis.info()["used_memory"] + 250_000)
    with site.process("run") as process:
        until(lambda: "out of memory" in problems(site).get("redis_refuses", ""))
        time.sleep(1.5)
        site.redis.config_set("maxmemory", 0)
        until(site.caught_up)
        until(lambda: problems(site) == {})
        process.terminate()
        events = [json.loads(line)["event"] for line in process.stderr]
    assert events.count("redis_failed") == events.count("redis_recovered") <= 2


def test_a_worker_that_cannot_leave_a_replica_asks_for_a_restart(own_site, monkeypatch):
    monkeypatch.setattr(watch, "BEAT_SECONDS", 0.05)
    with own_site.working() as worker, RedisServer() as primary:
        own_site.redis.save()
        own_site.redis.config_set("masterauth", "wrong")
        own_site.redis.replicaof("127.0.0.1", primary.port)
        since = until(lambda: worker.monitor.on_replica_since)
        assert worker.monitor.needs_restart is None
        with monkeypatch.context() as patch:
            patch.setattr(monitor, "STUCK_SECONDS", 0.5)
            until(lambda: "replica" in (worker.monitor.needs_restart or ""))
        assert worker.monitor.on_replica_since == since
        own_site.redis.replicaof("no", "one")
        until(lambda: worker.monitor.ready)
        assert worker.monitor.on_replica_since is None


@pytest.mark.parametrize("others_go_on", [False, True])
def test_an_import_stops_where_redis_lost_a_batch_and_leaves_no_hole(own_site, others_go_on):
    def batches():
        for seed in range(4):
            if seed == 1:
                own_site.redis.save()
            if seed == 3:
                own_site.server.kill()
                own_site.server.start()
                own_site.send(*games(50 * others_go_on, seed=9))
            yield [as_fields(event) for event in games(10, seed=seed)]

    with pytest.raises(RatingError, match=r"lost some of the 30 entries.*again"):
        append_confirmed(own_site.realm, batches())
    assert own_site.redis.xlen(own_site.key("events")) == 10 + 50 * others_go_on


def test_an_import_goes_on_though_its_entries_are_archived_meanwhile(site, tmp_path):
    def batches():
        yield [as_fields(game())]
        site.rate(game())
        site.cli("archive", tmp_path, "--trim")
        yield [as_fields(game())]

    assert append_confirmed(site.realm, batches()) == 2


def test_entries_that_neither_store_has_are_reported_until_an_archive_brings_them(site, tmp_path):
    site.rate(*games(10))
    site.cli("archive", tmp_path, "--trim")
    site.lose_database()
    site.rate(game())
    assert "9 can be found in neither" in problems(site)["unarchived"]
    assert "--archive DIR" in site.cli("verify", status=1).err
    site.cli("verify", "--archive", tmp_path)
    assert problems(site) == {}
    site.redis.flushall()
    site.rate()
    site.assert_exact()


def test_state_is_not_healed_from_a_log_with_a_gap(site, tmp_path):
    site.rate(*games(10))
    before = site.standings()
    site.cli("archive", tmp_path, "--trim")
    site.lose_database()
    site.rate()
    site.redis.flushall()
    site.send(game(white="cy", black="di"))
    assert "replay --archive DIR" in site.cli("run", "--drain", status=1).err
    assert "replay --archive DIR" in problems(site)["state_damaged"]
    assert site.changes() == []
    site.cli("replay", "--archive", tmp_path)
    assert (site.standings(), problems(site)) == (before, {})


@pytest.mark.parametrize("cure", [["restore"], ["replay", "--archive"]])
def test_losing_both_stores_is_reported_until_the_archive_is_back(
    site, tmp_path, cure, monkeypatch
):
    held, attach = threading.Lock(), consume.attach

    def attach_later(*given):
        # Or it might fill the one from the other.
        with held:
            return attach(*given)

    monkeypatch.setattr(consume, "attach", attach_later)
    site.rate(*games(10), ruleset="pawnly")
    before = site.standings()
    site.cli("archive", tmp_path)
    with site.working() as worker:
        until(lambda: worker.monitor.ready)
        with held:
            site.realm.database.remove_file()
            site.redis.flushall()
        until(lambda: gauges(worker) == {"emptied"})
    site.cli(*cure, tmp_path)
    assert (site.standings(), problems(site)) == (before, {})


@pytest.mark.parametrize("workers_went_on", [False, True])
def test_an_archive_brings_back_what_both_stores_lost(site, tmp_path, workers_went_on):
    site.rate(*games(10))
    snapshot = site.snapshot()
    site.rate(*games(10, seed=2))
    site.cli("archive", tmp_path)
    site.lose_database()
    site.roll_back(snapshot)
    late = [annulled("s2-3"), *games(5, seed=3)]
    site.rate(*late) if workers_went_on else site.send(*late)
    for command in (["verify", "--archive"], ["archive"]):
        assert "replay --archive" in site.cli(*command, tmp_path, status=1).err
    arguments = "replay", "--archive", tmp_path, "--json"
    assert site.cli(*arguments, "--dry-run").json["recovered"] == 10
    assert site.cli(*arguments).json["recovered"] == 10
    site.rate()
    plain = Ledger()
    plain.fold(
        [entry for entries in FullLog(site.realm).through(LAST_POSSIBLE_ID) for entry in entries]
    )
    assert (site.standings(), plain.counts["rated"]) == (plain.standings, 25)
    assert [it["type"] for it in site.changes()].count("ratings.rebuilt") == 1
    assert site.cli("archive", tmp_path, "--json").json["total"] == 26


def test_a_rollback_to_before_a_move_heals_from_the_new_database(site, tmp_path):
    site.rate(game(white="alice77"))
    before_the_move = site.snapshot()
    site.cli("run", "--drain", "--database", f"sqlite:///{tmp_path}/new.db")
    site.send(game(white="cy"))
    site.cli("run", "--drain")
    site.cli("erase", "alice77")
    standings = site.standings()
    site.roll_back(before_the_move)
    site.cli("run", "--drain")
    assert site.standings() == standings


@pytest.mark.parametrize("command", ["run", "restore"])
def test_a_move_just_after_redis_was_emptied_takes_the_default_file_along(site, tmp_path, command):
    site.rate(game(white="alice77"), ruleset="elo")
    site.cli("archive", tmp_path / "archive")
    site.rate(game())
    standings = site.standings()
    site.redis.flushall()
    arguments = ["--drain"] if command == "run" else [tmp_path / "archive"]
    site.cli(command, *arguments, "--database", f"sqlite:///{tmp_path}/new.db")
    site.cli("run", "--drain")
    assert site.standings() == standings
    assert not site.realm.databases.default_file.exists()


def test_a_deleted_realm_does_not_come_back_from_a_default_file_that_it_had_left(site, tmp_path):
    site.rate(game(white="alice77"))
    default = site.realm.databases.default_file
    site.realm.database.close()
    left = default.read_bytes()
    site.cli("run", "--drain", "--database", f"sqlite:///{tmp_path}/new.db")
    default.write_bytes(left)
    site.cli("realm", "delete", "default", "--force")
    site.cli("run", "--drain")
    assert site.standings() == {}


def test_a_healing_does_not_warn_again_of_old_rejections(site):
    site.send(game(), game(result="?"))
    assert "entries_rejected" in site.cli("run", "--drain").err
    site.redis.flushall()
    assert "entries_rejected" not in site.cli("run", "--drain").err


def test_no_redis_is_healed_from_a_database_that_the_realm_has_left(site, tmp_path):
    old, new = (["--database", f"sqlite:///{tmp_path}/{name}.db"] for name in ("old", "new"))
    for database in (old, new, old, new):
        site.send(game())
        site.cli("run", "--drain", *database)
    site.redis.flushall()
    assert "has moved on" in site.cli("run", "--drain", *old, status=1).err
    site.cli("run", "--drain", *new)
    assert site.standings()["fast", "ana"]["games"] == 4


def test_the_database_that_was_left_needs_force_even_if_the_later_one_is_gone(site, tmp_path):
    old, new = (["--database", f"sqlite:///{tmp_path}/{name}.db"] for name in ("old", "new"))
    for database in (old, new):
        site.send(game())
        site.cli("run", "--drain", *database)
    for file in tmp_path.glob("new.db*"):
        file.unlink()
    site.redis.flushall()
    assert "replay --force" in site.cli("run", "--drain", *old, status=1).err
    site.cli("replay", "--force", *old)
    site.cli("run", "--drain", *old)
    assert site.standings()["fast", "ana"]["games"] == 1


def test_a_new_database_for_an_emptied_redis_names_the_one_before(site, tmp_path):
    old, new = (["--database", f"sqlite:///{tmp_path}/{name}.db"] for name in ("old", "new"))
    site.send(game())
    assert "database_replaced" not in site.cli("run", "--drain", *old).err
    site.redis.flushall()
    assert f"from the database {tmp_path}/old.db" in site.cli("run", "--drain", *new).err
    site.cli("run", "--drain", *old)
    assert site.standings()["fast", "ana"]["games"] == 1


def test_a_restore_follows_a_worker_that_could_not_make_its_database(site, tmp_path):
    site.rate(*games(10), ruleset="pawnly")
    standings = site.standings()
    site.cli("archive", tmp_path / "archive")
    site.start_afresh()
    database = "--database", f"sqlite:///{tmp_path}/later/ratings.db"
    site.cli("run", "--drain", *database, status=1)
    site.cli("restore", tmp_path / "archive", *database, status=1)
    (tmp_path / "later").mkdir()
    site.cli("restore", tmp_path / "archive", *database)
    assert (site.standings(), site.status()["ruleset"]) == (standings, "pawnly")


def test_a_rollback_repeats_each_notice_of_an_erasure_under_its_own_id(site):
    def notices():
        erased = (it for it in site.changes() if it["type"] == "player.erased")
        return {it["event_id"]: it["player_id"] for it in erased}

    leavers = [f"leaver-{number}" for number in (3, 1, 5, 2, 4)]
    site.rate(*(game(white=it) for it in leavers))
    snapshot = site.snapshot()
    site.cli("erase", *leavers)
    heard = notices()
    site.roll_back(snapshot)
    site.rate()
    assert (len(heard), notices()) == (5, heard)


def test_a_lost_notice_of_an_erasure_is_reported_and_can_be_sent_again(site):
    site.redis.xgroup_create(site.key("changes"), "notifier", mkstream=True)
    site.rate(game(white="alice77"))
    site.cli("erase", "alice77")
    site.redis.flushall()
    site.rate()
    assert "--notify" in problems(site)["erasure_unannounced"]
    site.cli("erase", "alice77", "--notify")
    assert site.changes()[-1]["player_id"] == "alice77"


def test_giving_entries_up_announces_none_of_the_rest_again(site, tmp_path):
    site.rate(game(), game())
    site.cli("archive", tmp_path, "--trim")
    site.lose_database()
    site.rate(game())
    site.redis.flushall()
    assert site.cli("replay", "--force", "--json").json["entries"] == 2
    assert [change["type"] for change in site.changes()] == ["ratings.rebuilt"]


def test_healing_before_the_replay_of_an_upgrade_gives_no_event_id_other_numbers(site):
    site.rate(game("g1"), game(), correction("game.corrected", **game("g1", result="black")))
    site.as_released()
    site.redis.hset(site.key("realm"), "format", 2)
    site.rate(game())
    site.redis.flushall()
    site.rate(game("later"))
    assert [it.get("game_id") for it in site.changes()] == [None, "later", "later"]
