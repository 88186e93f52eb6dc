"""Whatever happens to Redis, a worker brings back the same realm before it rates anything new."""

import json
import threading

import pytest

from rating_schemas import RatingChanged
from rating_worker import Client, RatingError
from rating_worker.errors import StateDamaged
from rating_worker.operations.healing import stream
from rating_worker.operations.rebuilding.refold import Refold
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.state.log import Log
from tests.support.events import adopted, annulled, as_fields, correction, game, games
from tests.support.servers import RedisServer, tear_last_commit, until
from tests.support.site import Site, cli

RANKED = adopted("pawnly", board={"announce_top": 3})


def log_of(site):
    return site.redis.xrange(site.key("events"))


def by_id(changes):
    return {change["event_id"]: change for change in changes}


@pytest.mark.parametrize("running", [False, True])
def test_an_emptied_redis_gets_the_same_rules_order_numbers_and_ids(on_either, running):
    site = on_either
    site.rate(RANKED, *games(700), {}, ruleset="pawnly")
    for event in (*games(3, seed=2), annulled("s1-5")):
        site.rate(event)
    before, log, dead = site.changes(), log_of(site), site.cli("dead", "list").out
    if running:
        with site.working():
            site.redis.flushall()
            site.send(game("new", "p1", "p2"))
    else:
        site.redis.flushall()
        assert "706 entries" in site.warnings("emptied")
        site.rate(game("new", "p1", "p2"))
    assert site.changes()[: len(before)] == before
    assert site.assert_exact("pawnly").counts["rejected"] == 1
    assert (log_of(site)[:-1], site.cli("dead", "list").out) == (log, dead)
    status = site.status()
    assert (status["ruleset"], status["problems"], status["lost"]) == ("pawnly", ["no_worker"], 0)
    assert "Redis was emptied" in status["healed"][0]


@pytest.mark.parametrize("running", [False, True])
def test_a_rollback_costs_only_the_tail_and_announces_it_again(on_either, running, monkeypatch):
    site = on_either
    site.rate(RANKED, *games(30), ruleset="pawnly")
    snapshot = site.snapshot()
    for event in games(5, seed=2):
        site.rate(event | {"answer": True})
    before, log = site.changes(), log_of(site)
    monkeypatch.setattr(Refold, "advance", None)
    if running:
        with site.working():
            site.roll_back(snapshot)
            site.send(game())
    else:
        site.roll_back(snapshot)
        assert site.warnings("rolled_back")
        assert "brought 5 entries back" in site.cli("run", "--drain").err
        site.rate(game())
    assert (site.changes()[: len(before)], log_of(site)[:-1]) == (before, log)
    assert site.redis.xlen(site.key("answers")) == 5
    site.assert_exact("pawnly")
    assert (site.status()["problems"], site.status()["lag"]) == (["no_worker"], 0)


@pytest.mark.parametrize("tail", [5, 300])
def test_a_rollback_past_dropped_history_costs_only_the_tail(on_either, tail, monkeypatch):
    site, dropping = on_either, ("run", "--drain", "--keep-days", 0)
    site.send(*games(100))
    site.cli(*dropping)
    snapshot = site.snapshot()
    site.send(*games(tail, seed=2))
    site.cli(*dropping)
    before, standings = site.changes(), site.standings()
    site.roll_back(snapshot)
    with monkeypatch.context() as patch:
        patch.setattr(Refold, "advance", None)
        assert f"brought {tail} entries back" in site.cli(*dropping).err
    assert (site.changes(), site.standings()) == (before, standings)
    site.cli("verify")


def test_a_long_stream_keeps_its_hole_and_nothing_counts_as_lost(site, monkeypatch):
    monkeypatch.setattr(stream, "_ALWAYS_COPIED", 0)
    site.rate(*games(100))
    snapshot = site.snapshot()
    site.rate(*games(5, seed=2))
    site.roll_back(snapshot)
    site.rate()
    assert "healed" not in site.cli("run", "--drain").err
    site.rate(game())
    assert (len(log_of(site)), site.status()["lost"]) == (101, 0)
    assert site.assert_exact().counts == {"rated": 106}
    site.cli("verify")


@pytest.mark.parametrize("loss", ["emptied", "rolled back", "stream deleted"])
def test_entries_that_got_ids_already_used_follow_in_their_order(site, loss):
    def add(log_id, event):
        site.realm.server.call("XADD", site.key("events"), log_id, *as_fields(event))

    ahead = 4_000_000_000_000
    add(f"{ahead}-0", game("first"))
    site.rate()
    snapshot = site.snapshot()
    site.rate(game("second"), game("third"))
    if loss == "stream deleted":
        site.redis.delete(site.key("events"))
    else:
        site.roll_back(snapshot if loss == "rolled back" else {})
    site.rate(*(game(f"late{n}") for n in range(4)))
    site.rate(game("last"))
    rated = [change["game_id"] for change in site.changes()[::2]]
    assert rated == ["first", "second", "third", "late0", "late1", "late2", "late3", "last"]
    site.assert_exact()
    assert (site.status()["lost"], site.status()["lag"]) == (0, 0)


def test_a_group_gets_again_only_what_it_had_not_acknowledged(site):
    def received(group):
        reply = site.redis.xreadgroup(group, "one", {changes: ">"})
        return [json.loads(fields["data"]) for _, fields in reply[0][1]] if reply else []

    changes = site.key("changes")
    site.rate(*games(10))
    before = site.changes()
    for group, start in (("behind", "0"), ("done", "$")):
        site.redis.xgroup_create(changes, group, start)
    delivered = site.redis.xreadgroup("behind", "one", {changes: ">"}, count=12)[0][1]
    site.redis.xack(changes, "behind", *(change_id for change_id, _ in delivered[:6]))
    site.rate()
    site.redis.flushall()
    site.rate(game())
    new = site.changes()[20:]
    assert (received("behind"), received("done")) == (before[6:] + new, new)


def test_a_subscriber_that_began_from_now_misses_nothing_of_a_healing(site):
    heard, stop = [], threading.Event()
    site.rate(game())
    options = {"stop": stop, "from_now": True, "types": [RatingChanged]}
    thread = threading.Thread(
        target=site.client.subscribe, args=["n", heard.append], kwargs=options
    )
    thread.start()
    try:
        until(lambda: site.redis.xinfo_groups(site.key("changes"))[0:1])
        site.rate(game("a"))
        until(lambda: heard)
        site.redis.flushall()
        site.rate(game("b"))
        until(lambda: {change.game_id for change in heard} >= {"a", "b"})
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("loss", ["emptied", "rolled back"])
def test_no_event_id_comes_with_other_numbers_after_a_replay(site, loss):
    site.rate(*games(20))
    snapshot = site.snapshot()
    site.rate(*games(5, seed=2))
    site.cli("replay", "--ruleset", "elo", "--map-pool", "fast=overall")
    site.rate(*games(5, seed=3))
    before, standings = by_id(site.changes()), site.standings()
    site.roll_back(snapshot if loss == "rolled back" else {})
    site.rate()
    changes = site.changes()
    assert (site.standings(), site.status()["ruleset"]) == (standings, "elo")
    assert all(it == before[it["event_id"]] for it in changes if it["type"] == "rating.changed")
    assert [it["type"] for it in changes[-11:]] == ["ratings.rebuilt", *["rating.changed"] * 10]


def test_a_replay_first_finishes_a_healing_under_the_rules_of_the_time(site):
    site.rate(*games(20))
    before = site.changes()
    site.redis.flushall()
    site.cli("replay", "--ruleset", "elo")
    site.rate()
    assert site.changes()[:-1] == before
    assert site.status()["ruleset"] == "elo"
    site.cli("verify")


def test_half_a_commit_that_redis_loads_later_is_noticed():
    settings = "appendonly yes", "appendfsync always", "aof-load-truncated yes"
    with RedisServer(*settings) as server, Site(server) as site:
        site.rate(*games(5))
        until(lambda: not server.redis.info("persistence")["aof_rewrite_in_progress"])
        site.rate(*games(5, seed=2))
        server.kill()
        tear_last_commit(server.directory, b"rating.changed")
        server.start()
        site.rate(*games(5, seed=3))
        server.kill()
        server.start()
        site.rate(game())
        standings, changes = site.standings(), site.changes()
        assert len(by_id(changes)) == len({json.dumps(it) for it in changes}) == 32
        assert (site.cli("replay").status, site.standings()) == (0, standings)
        assert site.status()["counts"]["rated"] == 16


def test_unreadable_state_is_built_again(site):
    site.rate(game())
    site.redis.hset(site.key("ratings:fast"), "ana", "junk")
    site.rate(game())
    assert site.assert_exact().counts == {"rated": 2}


@pytest.mark.parametrize("key", ["board:fast", "names"])
@pytest.mark.parametrize("worker", ["stopped", "idle", "busy"])
def test_a_lost_board_or_index_is_not_taken_for_an_empty_one(site, key, worker):
    site.rate(*games(30))
    loop, members = site.commit_loop(), site.redis.zcard(site.key(key))
    site.redis.delete(site.key(key))
    assert key in site.warnings("state_damaged")
    site.send(*[game()] * (worker == "busy"))
    if worker != "stopped":
        with pytest.raises(StateDamaged, match=key):
            loop.step(0)
    site.rate()
    assert site.redis.zcard(site.key(key)) == members + 2 * (worker == "busy")
    site.cli("verify")


def test_a_board_that_everybody_has_left_is_no_damage(site):
    site.rate(game())
    site.rate(*(correction("player.hidden", player_id=it, hidden=True) for it in ("ana", "ben")))
    assert not site.redis.exists(site.key("board:fast"), site.key("names"))
    site.rate(game(white="cy", black="di"))
    assert (site.status()["healed"], site.status()["problems"]) == ([], ["no_worker"])


def test_lost_state_beside_whole_streams_is_not_announced_again(site):
    site.rate(*games(30), ruleset="elo")
    site.redis.delete(*set(site.redis.keys()) - {site.key("events"), site.key("changes")})
    site.rate(game())
    assert site.assert_exact("elo").counts == {"rated": 31}


def test_streams_with_other_names_come_back(site):
    site.redis.xadd("{games}", {"data": json.dumps(game())})
    site.cli("run", "--drain", "--in-stream", "{games}", "--out-stream", "{news}")
    site.redis.flushall()
    site.redis.xadd("{games}", {"data": json.dumps(game())})
    site.cli("run", "--drain")
    assert (site.redis.xlen("{games}"), site.redis.xlen("{news}")) == (2, 4)


def test_other_rules_are_refused_for_an_emptied_realm_too(site):
    site.rate(game(), ruleset="pawnly")
    site.redis.flushall()
    assert "realm delete" in site.cli("run", "--drain", "--ruleset", "elo", status=1).err


def test_an_import_into_the_emptied_realm_does_not_change_its_rules(site, tmp_path):
    site.rate(game(), ruleset="pawnly")
    site.redis.flushall()
    (file := tmp_path / "games.jsonl").write_text(json.dumps(game(white="cy")))
    site.cli("import", file, "--ruleset", "elo")
    site.rate()
    assert site.assert_exact("pawnly").counts == {"rated": 2}


def test_progress_shows_and_look_ups_wait_while_it_heals(site, monkeypatch):
    site.rate(*games(10))
    site.cli("replay", "--ruleset", "pawnly")
    site.redis.flushall()
    seen, advance = [], Refold.advance

    def watching(*given):
        advance(*given)
        seen.append(site.warnings("healing"))
        with pytest.raises(RatingError, match="not back from its database"):
            site.client.leaderboard("overall")

    monkeypatch.setattr(Refold, "advance", watching)
    site.cli("run", "--drain")
    assert "healing Redis" in seen[0]


@pytest.mark.parametrize("dies_in", ["skip_in_log", "save_accounts", "unpark_groups"])
def test_a_healing_that_is_killed_is_begun_again(site, monkeypatch, dies_in):
    def die(*_):
        raise KeyboardInterrupt

    site.rate(*games(10))
    site.redis.xgroup_create(site.key("changes"), "mailer", "0")
    site.rate()
    site.redis.flushall()
    owner = {
        "skip_in_log": "store.state.claim.Claim",
        "save_accounts": "store.history.staging.Staging",
        "unpark_groups": "worker.housekeeping",
    }[dies_in]
    with monkeypatch.context() as patch:
        patch.setattr(f"rating_worker.{owner}.{dies_in}", die)
        site.rate(game())
    site.rate()
    site.assert_exact()
    assert len(site.redis.xreadgroup("mailer", "one", {site.key("changes"): ">"})[0][1]) == 22


def test_nothing_is_announced_before_the_database_has_it(site, monkeypatch):
    append = SavedLog.append

    def checking(saved, chunks, **fields):
        assert site.redis.xlen(site.key("changes")) <= 2 * saved.head.entries
        append(saved, chunks, **fields)
        calls.append(sum(map(len, chunks)))

    calls = []
    site.rate()
    monkeypatch.setattr(SavedLog, "append", checking)
    site.rate(*games(5000))
    assert calls == [4000, 1000]


def test_a_new_redis_at_another_address_is_healed_once_the_old_one_is_gone(
    own_site, site, tmp_path
):
    database = "--database", f"sqlite:///{tmp_path}/ratings.db"
    own_site.send(game())
    own_site.cli("run", "--drain", *database)
    site.send(game(white="cy"))
    assert "another realm" in site.cli("run", "--drain", *database, status=1).err
    own_site.server.kill()
    cli("run", "--drain", *site.where, *database)
    with Client(site.url) as client:
        assert client.player("ben").pools["fast"].games == 2


@pytest.mark.parametrize("is_trimmed", [False, True])
def test_a_worker_does_not_read_its_backlog_just_to_count_it(site, monkeypatch, is_trimmed):
    played = games(700)
    if is_trimmed:
        site.rate(*played[:100])
        site.redis.xtrim(site.realm.log.key, 0, approximate=False)
    site.send(*played[100:])
    counted, count = [], Log.count
    monkeypatch.setattr(Log, "count", lambda *span: counted.append(count(*span)) or counted[-1])
    site.rate()
    assert sum(counted) == 0
    assert site.assert_exact().counts == {"rated": 700 if is_trimmed else 600}
