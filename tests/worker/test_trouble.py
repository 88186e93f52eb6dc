"""What the worker notices, and what it shows of itself."""

import json

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rating_worker.worker import monitor
from tests.support.events import game, games
from tests.support.ports import unused_port
from tests.support.servers import RedisServer, until
from tests.support.site import Site


@pytest.mark.parametrize("removal", ["trim", "trim all", "delete", "delete last"])
def test_entries_removed_unread_are_counted_and_rating_goes_on(site, removal):
    site.rate(game())
    log, log_ids = site.key("events"), site.send(*games(1200))
    lost = {
        "trim": lambda: site.redis.xtrim(log, minid=log_ids[7], approximate=False) - 1,
        "trim all": lambda: site.redis.xtrim(log, maxlen=0, approximate=False) - 1,
        "delete": lambda: site.redis.xdel(log, log_ids[3], log_ids[900]),
        "delete last": lambda: site.redis.xdel(log, log_ids[-1]),
    }[removal]()
    lines = [json.loads(line) for line in site.cli("run", "--drain").err.splitlines()]
    assert [(e["event"], e["count"]) for e in lines if e["level"] == "error"] == [
        ("entries_lost", lost)
    ]
    site.rate(game())
    status = site.status()
    assert (status["lost"], status["lag"], status["counts"]["rated"]) == (lost, 0, 1202 - lost)


def test_removing_what_was_read_loses_nothing(site):
    log_ids = site.rate(*games(9))
    site.redis.xdel(site.key("events"), log_ids[-1])
    site.redis.xtrim(site.key("events"), maxlen=2, approximate=False)
    site.rate(game())
    assert (site.status()["lost"], site.status()["counts"]["rated"]) == (0, 10)


@pytest.mark.parametrize("new_entries", [1, 5])
@pytest.mark.parametrize("log_id", ["1-*", "*"])
def test_a_log_made_again_is_read_from_its_start(site, new_entries, log_id):
    site.rate(*games(3))
    with site.working():
        with site.redis.pipeline() as pipe:
            pipe.delete(site.key("events"))
            for event in games(new_entries, seed=2):
                pipe.xadd(site.key("events"), {"data": json.dumps(event)}, id=log_id)
            pipe.execute()
        until(lambda: site.realm.head().totals.counts["rated"] == 3 + new_entries)
    assert len(site.changes()) == 2 * (3 + new_entries)


def test_the_consumer_group_shows_true_lag_and_comes_back(site):
    site.rate(*games(5))
    site.redis.xgroup_destroy(site.key("events"), "rating-worker:default")
    site.rate()
    site.send(*games(3, seed=2))
    (group,) = site.redis.xinfo_groups(site.key("events"))
    assert (group["name"], group["lag"], site.status()["lag"]) == ("rating-worker:default", 3, 3)


@pytest.mark.parametrize("key", ["games", "accounts", "journal", "ratings:fast"])
def test_a_deleted_key_is_built_again_before_anything_is_rated(site, key):
    site.rate(game("g"))
    site.redis.delete(site.key(key))
    assert f"{key} is gone" in site.cli("status").out
    site.cli("verify", status=1)
    site.send(game("g"), game())
    assert f"{key} is gone" in site.cli("run", "--drain").err
    assert site.standings()["fast", "ana"]["games"] == 2
    assert [change["type"] for change in site.changes()].count("rating.changed") == 4


def test_an_eviction_policy_is_refused_even_without_config():
    settings = "maxmemory-policy allkeys-lru", 'rename-command CONFIG ""'
    with RedisServer(*settings) as server, Site(server) as site:
        site.send(game())
        assert "--allow-eviction" in site.cli("run", "--drain", status=1).err
        assert "redis_unsafe" in site.cli("run", "--drain", "--allow-eviction").err
        assert site.assert_exact().counts == {"rated": 1}


def test_changes_are_trimmed_but_never_past_a_group(site):
    changes = site.key("changes")
    for number in range(1, 6):
        site.redis.xadd(changes, {"type": "old"}, id=f"{number}-0")
    site.redis.xgroup_create(changes, "mailer", "2-0")
    site.redis.xreadgroup("mailer", "one", {changes: ">"}, count=2)
    site.rate(game())
    assert site.redis.xrange(changes)[0][0] == "3-0"
    assert any("'mailer'" in warning for warning in site.status()["warnings"])

    site.redis.xack(changes, "mailer", "3-0", "4-0")
    site.redis.xgroup_setid(changes, "mailer", "5-0")
    site.rate()
    assert site.redis.xlen(changes) == 2
    assert not any("mailer" in warning for warning in site.status()["warnings"])
    site.cli("run", "--drain", "--max-changes", 1)
    assert site.redis.xlen(changes) == 1


def test_keeping_fewer_changes_relieves_a_full_redis(own_site):
    own_site.rate(*games(3000))
    own_site.send(game())
    own_site.redis.config_set("maxmemory", own_site.redis.info()["used_memory"] - 1_000_000)
    assert "out of memory" in own_site.cli("run", "--drain", "--max-changes", 10).err
    assert own_site.status()["counts"]["rated"] == 3001


def test_metrics_and_probes(own_site, monkeypatch):
    address = f"127.0.0.1:{unused_port()}"

    def get(path):
        return httpx.get(f"http://{address}{path}", trust_env=False)

    def metric(name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    with own_site.working() as worker, worker.monitor.serving(address):
        own_site.send(game("g"), game("g"), game(rated=False), {})
        until(lambda: metric("rating_entries_total") == 4)
        assert metric("rating_entries_total", outcome="duplicate") == 1
        assert metric("rating_entries_total", **{"class": "casual"}) == 1
        until(lambda: metric("rating_dead_letters_total") == 1)
        assert metric("rating_batch_seconds_count") >= 1
        until(lambda: metric("rating_lag_entries") == 0 and get("/readyz").status_code == 200)

        own_site.redis.save()
        own_site.server.kill()
        until(lambda: get("/readyz").status_code == 503)
        assert get("/healthz").status_code == 200
        own_site.server.start()
        own_site.realm.server.close()
        until(lambda: get("/readyz").status_code == 200)

        # A pause that never ends holds the loop inside one turn.
        monkeypatch.setattr(monitor, "STUCK_SECONDS", 1)
        own_site.redis.set(own_site.key("pause"), 1)
        until(lambda: get("/healthz").status_code == 503)
        own_site.redis.delete(own_site.key("pause"))
        until(lambda: get("/healthz").status_code == 200)
