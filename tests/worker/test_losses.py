"""Each accident shows in `status` and the metrics, with a cure that works."""

import json
import signal
import time

import pytest

from rating_worker import RatingError
from rating_worker.queries.status import status
from rating_worker.queries.survey import LEFTOVERS, LOSSES
from rating_worker.store.state import watch
from rating_worker.store.streams.appending import append_confirmed
from rating_worker.worker import lookout, monitor
from tests.support.events import Ledger, annulled, as_fields, game, games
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


def restart(site):
    """From the last snapshot."""
    site.server.kill()
    site.server.start()
    site.realm.server.close()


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


@pytest.mark.parametrize("cure", ["restore", "replay"])
def test_an_emptied_redis_is_reported_until_the_archive_is_back(site, tmp_path, cure):
    events = [*games(30), {"game_id": "rejected"}]
    with site.working() as worker:
        site.send(*events)
        until(site.caught_up)
        site.cli("archive", tmp_path, "--trim")
        site.redis.flushall()
        until(lambda: gauges(worker) == {"emptied"})
        assert "restore DIR" in problems(site)["emptied"]
        if cure == "restore":
            site.cli("restore", tmp_path)
        else:
            events.append(game())
            site.send(events[-1])
            until(site.caught_up)
            site.cli("replay", "--archive", tmp_path)
        until(lambda: gauges(worker) == set())
    assert (problems(site), standings(site)) == ({}, standings_of(*events))


def test_a_running_worker_reports_a_rollback_and_vouches_for_a_clean_restart(own_site):
    site = own_site
    with site.working() as worker:
        site.send(*games(30))
        until(site.caught_up)
        site.redis.save()
        run = watch.read_watch(site.realm).server_run
        restart(site)
        until(lambda: watch.read_watch(site.realm).server_run != run)
        assert problems(site) == {}

        site.send(*games(20, seed=2))
        until(
            lambda: (
                worker.monitor.registry.get_sample_value(
                    "rating_entries_total",
                    {"realm": "default", "class": "rated", "outcome": "applied"},
                )
                == 50
            )
        )
        restart(site)
        until(lambda: gauges(worker) == {"rolled_back"})
        assert "resend its games since" in problems(site)["rolled_back"]
        assert "rolled back" in site.cli("acknowledge").out
        until(lambda: gauges(worker) == set())
    assert problems(site) == {}


def test_a_restart_from_a_snapshot_is_reported_though_no_worker_saw_it(own_site):
    own_site.rate(*games(30))
    own_site.redis.save()
    own_site.rate(*games(20, seed=2))
    restart(own_site)
    assert list(problems(own_site)) == ["restarted"]
    own_site.rate()
    assert list(problems(own_site)) == ["restarted"]
    own_site.cli("acknowledge")
    assert problems(own_site) == {}


@pytest.mark.parametrize("first", ["replay", "a new game", "a worker", "a worker and a new game"])
def test_an_archive_that_is_ahead_of_a_rollback_counts_each_entry_once(own_site, tmp_path, first):
    site, events = own_site, [*games(45), {"game_id": "rejected"}, *games(4, seed=2)]
    site.rate(*events[:30])
    site.send(*events[30:35])
    site.redis.save()
    site.rate(*events[35:])
    site.cli("replay", "--ruleset", "elo")
    site.cli("archive", tmp_path, "--trim")
    restart(site)
    if "new game" in first:
        events.append(game())
        site.send(events[-1])
    if "worker" in first:
        site.rate()

    for command in (["archive"], ["archive", "--force"], ["verify", "--archive"]):
        error = site.cli(*command, tmp_path, status=1).err
        assert ("replay --archive" in error, "--force" in error) == (True, False)
    assert "rolled_back" in problems(site)
    assert site.cli("replay", "--archive", tmp_path, "--json").json["recovered"] in (15, 20)
    events.append(game())
    site.rate(events[-1])

    counts = {name: total for name, total in site.status()["counts"].items() if total}
    assert counts == {"rated": len(events) - 1, "rejected": 1}
    assert (problems(site), standings(site)) == ({}, standings_of(*events, ruleset="elo"))
    site.cli("verify", "--archive", tmp_path)
    assert site.cli("archive", tmp_path, "--trim", "--json").json["total"] == len(events)
    site.redis.flushall()
    site.cli("restore", tmp_path)
    assert standings(site) == standings_of(*events, ruleset="elo")


def test_a_recovery_needs_no_force_for_what_was_judged_without_the_lost_games(own_site, tmp_path):
    site, lost = own_site, [game("g1"), game("g2")]
    later = [annulled("g1"), game("g2", result="black")]
    site.rate(game("g0"))
    site.redis.save()
    site.rate(*lost)
    site.cli("archive", tmp_path, "--trim")
    restart(site)
    site.rate(*later)

    assert "--force" in site.cli("replay", "--archive", tmp_path, "--recompute", status=1).err
    report = site.cli("replay", "--archive", tmp_path, "--json").json
    assert (report["switched"], report["newly_accepted"], report["newly_rejected"]) == (True, 0, 1)
    assert standings(site) == standings_of(game("g0"), *lost, *later)


def test_archived_entries_that_still_wait_after_a_rollback_are_left_to_the_worker(
    own_site, tmp_path
):
    own_site.rate(*games(5))
    own_site.send(*games(5, seed=2))
    own_site.redis.save()
    own_site.rate()
    own_site.cli("archive", tmp_path, "--trim")
    restart(own_site)
    for command in (["verify", "--archive"], ["replay", "--archive"], ["archive", "--trim"]):
        own_site.cli(*command, tmp_path)
    own_site.rate()
    assert own_site.assert_exact(archive=tmp_path).counts == {"rated": 10}


def test_a_recovery_does_not_drop_what_only_the_log_has(site, tmp_path):
    site.rate(*games(5))
    site.cli("archive", tmp_path)
    site.redis.flushall()
    site.redis.xadd(site.key("events"), {"data": json.dumps(game())}, id="5-0")
    site.rate()
    assert "The log has 5-0" in site.cli("replay", "--archive", tmp_path, status=1).err


@pytest.mark.parametrize("archived", [None, [], ["--trim"]])
def test_entries_trimmed_before_they_were_archived_are_reported(site, tmp_path, archived):
    site.rate(*games(10))
    if archived is not None:
        site.cli("archive", tmp_path, *archived)
    site.rate(*games(10, seed=2))
    site.send(game())
    assert problems(site) == {}
    site.redis.xtrim(site.key("events"), maxlen=5, approximate=False)
    gone = 16 if archived is None else 6
    assert problems(site)["unarchived"].startswith(f"{gone} entries were applied")
    site.cli("archive", tmp_path, "--force")
    assert problems(site)["unarchived"].startswith(f"{gone} entries were applied")
    site.cli("acknowledge")
    assert problems(site) == {}


def test_trimming_what_is_archived_is_no_loss(site, tmp_path):
    site.rate(*games(10))
    site.cli("archive", tmp_path)
    site.rate(*games(3, seed=2))
    site.redis.xtrim(site.key("events"), maxlen=3, approximate=False)
    assert problems(site) == {}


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


def test_a_log_made_again_stays_reported(site):
    site.rate(game())
    site.redis.delete(site.key("events"))
    site.rate(game())
    assert set(problems(site)) == {"log_recreated", "unarchived"}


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


def test_status_repeats_why_a_worker_gave_up(site):
    site.rate(game())
    site.redis.hset(site.key("ratings:fast"), "ana", "junk")
    site.send(game())
    site.cli("run", "--drain", status=1)
    assert "is gone or unreadable" in problems(site)["state_damaged"]
    site.cli("replay")
    assert problems(site) == {}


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
                restart(own_site)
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
