import json
import threading
from contextlib import contextmanager

import pytest

from rating_worker import RatingError
from rating_worker.operations.replay import Request, replay
from rating_worker.operations.verify import verify
from rating_worker.rules.loading import load_ruleset
from rating_worker.store.history.staging import Staging
from tests.support.events import Ledger, adopted, annulled, game, games


@contextmanager
def busy(site):
    stop = threading.Event()

    def produce():
        seed = 100
        while not stop.wait(0.01):
            seed += 1
            site.send(*games(5, players=60, seed=seed))

    with site.working():
        producer = threading.Thread(target=produce)
        producer.start()
        try:
            yield
        finally:
            stop.set()
            producer.join()


def folded(site, preset):
    plain = Ledger(preset)
    plain.fold(site.realm.log.read("0-0", 10**6).unread)
    return plain


def test_a_replay_annuls_games_of_earlier_batches_and_of_its_own(site):
    played = games(2100, players=60)
    site.rate(*played, *(annulled(each["game_id"]) for each in played[::100] + played[-2:]))
    result = replay(site.realm, Request())
    assert (result.switched, result.players_changed) == (True, 0)
    site.assert_exact()


def test_replay_and_verify_beside_a_busy_worker_repeat_and_skip_nothing(site):
    site.rate(*games(2000, players=60))
    with busy(site):
        for _ in range(3):
            result = replay(site.realm, Request())
            assert (result.switched, result.players_changed) == (True, 0)
            assert verify(site.realm).differences == []
    site.assert_exact()


def test_a_replay_switches_though_no_round_of_catching_up_is_quick(site, monkeypatch):
    monkeypatch.setattr("rating_worker.operations.rebuilding.rebuild._CLOSE_ENOUGH_SECONDS", 0)
    site.rate(*games(100))
    with busy(site):
        assert replay(site.realm, Request()).switched


def test_new_rules_beside_a_busy_worker_and_readers_see_one_state_or_the_other(site):
    site.rate(*games(2000, players=60))
    seen, done = set(), threading.Event()

    def read():
        while not done.is_set():
            with site.redis.pipeline() as pipe:
                pipe.hlen(site.key("ratings:fast")).zcard(site.key("board:overall"))
                seen.add(tuple(pipe.execute()))
            seen.add(tuple(site.client.player("p1").pools))

    reader = threading.Thread(target=read)
    with busy(site):
        reader.start()
        try:
            assert replay(site.realm, Request(load_ruleset("elo"))).players_changed == 60
        finally:
            done.set()
            reader.join()
    assert {(60, 0), ("fast",)} <= seen <= {(60, 0), (0, 60), ("fast",), ("overall",)}
    plain, changes = folded(site, "elo"), site.changes()
    assert (site.standings(), site.boards()) == (plain.standings, plain.boards)
    (rebuilt,) = [change for change in changes if change["type"] == "ratings.rebuilt"]
    assert rebuilt["players_changed"] == 60
    announced = [(c["game_id"], c["seat"]) for c in changes if c is not rebuilt]
    assert announced == [(c["game_id"], c["seat"]) for c in map(json.loads, plain.bodies)]
    assert not site.redis.exists(site.key("ratings:fast"), site.key("board:fast"))


def test_a_dry_run_lists_the_largest_moves_first_and_changes_nothing(site):
    site.rate(*games(60), ruleset="elo")
    before = site.dump()
    report = site.cli("replay", "--ruleset", "playgridia", "--dry-run", "--json").json
    sizes = [abs(move["delta"]) for move in report["moves"] if move["delta"] is not None]
    assert (report["players_changed"], len(sizes)) == (8, 8)
    assert sizes == sorted(sizes, reverse=True)
    assert "would change" in site.cli("replay", "--ruleset", "playgridia", "--dry-run").out
    assert site.dump() == before


def test_verify_names_each_difference_with_both_values_and_replay_mends_it(site):
    site.rate(game())
    ratings, board = site.key("ratings:fast"), site.key("board:fast")
    site.redis.hset(ratings, "ana", site.redis.hget(ratings, "ana").replace("1220", "1221", 1))
    site.redis.hset(site.key("ratings:stray"), "cy", "junk")
    site.redis.zadd(board, {"ghost": 5})
    site.redis.zrem(board, "ben")
    assert site.cli("verify", "--json", status=1).json["differences"] == 4
    rows = [line.split() for line in site.cli("verify", status=1).out.splitlines()]
    assert ["fast", "ana", "standing", "rating=1221", "rating=1220"] in rows
    assert ["fast", "ben", "board", "none", "1180"] in rows
    assert site.cli("replay", "--json").json["players_changed"] == 2
    assert site.cli("verify", "--json").json["differences"] == 0


def test_other_rules_override_earlier_adoptions_but_not_later_ones(site):
    site.rate(game(), adopted("playgridia"), game(), ruleset="elo")
    site.cli("verify")
    site.cli("replay", "--ruleset", "pawnly")
    site.rate(game(), adopted("playgridia"), game())
    site.cli("verify")
    assert site.cli("replay", "--json").json["players_changed"] == 0
    assert site.standings()["overall", "ana"]["rating"] == 1200 + 20 + 18 + 16 + 20
    assert json.loads(site.redis.get(site.key("ruleset")))["name"] == "playgridia"


def test_entries_newly_rejected_or_accepted_are_listed_and_need_force(site):
    site.rate(game("no-clock", clock_seconds=None), game("no-time", ended_at=None))
    site.rate(game())
    before = site.standings()
    refused = site.cli("replay", "--ruleset", "pawnly", status=1)
    assert "no-clock" in refused.out
    assert "ended_at: required" in refused.out
    assert "--force" in refused.err
    assert site.standings() == before
    site.cli("replay", "--ruleset", "pawnly", "--force")
    assert site.client.game("no-clock").class_ == "rated"
    assert "ended_at: required" in site.cli("game", "no-time", status=1).err


def test_a_log_without_its_start_is_refused_unless_forced(site):
    site.rate(*games(10))
    site.redis.xtrim(site.key("events"), maxlen=4, approximate=False)
    site.cli("verify")
    site.lose_database()
    site.rate()
    assert "--archive" in site.cli("replay", status=1).err
    assert "--archive" in site.cli("verify", status=1).err
    assert "6 entries" in site.cli("replay", "--force").err
    assert site.status()["counts"]["rated"] == 4
    site.cli("verify")


def test_force_does_not_pass_over_an_archive(site, tmp_path):
    site.rate(*games(10))
    site.cli("archive", tmp_path, "--trim")
    site.as_released()
    assert "--archive DIR" in site.cli("replay", "--force", status=1).err
    site.cli("replay", "--force", "--archive-lost")
    assert site.status()["counts"]["rated"] == 1


def test_a_hole_in_the_log_is_noticed(site):
    site.redis.xdel(site.key("events"), site.rate(*games(10))[5])
    site.as_released()
    assert "of the entries" in site.cli("replay", status=1).err


def test_a_second_replay_is_refused(site):
    site.rate(game())
    with Staging(site.realm):
        assert "Another replay" in site.cli("replay", status=1).err


def test_a_failed_replay_leaves_live_state_untouched(site):
    site.rate(*games(1500))
    before = site.dump()

    def fail(stage, done, total):
        if stage == "Comparing players":
            raise RatingError

    with pytest.raises(RatingError):
        replay(site.realm, Request(load_ruleset("elo")), fail)
    assert site.dump() == before


def test_free_memory_is_checked_first(own_site):
    own_site.rate(*games(5000))
    own_site.redis.config_set("maxmemory", own_site.redis.info()["used_memory"] + 500_000)
    assert "MiB is free" in own_site.cli("replay", status=1).err


@pytest.mark.parametrize("group_too", [False, True])
def test_lost_state_is_rebuilt_and_nothing_is_announced_again(site, group_too):
    site.rate(*games(30), ruleset="elo")
    site.send(*games(5, seed=2))
    streams = {site.key("events"), site.key("changes")}
    site.as_released()
    site.redis.delete(*set(site.redis.keys()) - streams)
    if group_too:
        site.redis.xgroup_destroy(site.key("events"), "rating-worker:default")
    assert "replay --ruleset elo" in site.cli("run", "--ruleset", "elo", status=1).err
    assert "replay --ruleset" in site.cli("replay", status=1).err
    site.cli("replay", "--ruleset", "elo")
    site.rate()
    plain = folded(site, "elo")
    assert site.standings() == plain.standings
    assert [body for body in site.bodies() if "rebuilt" not in body] == plain.bodies


def test_lost_state_does_not_hide_that_the_log_was_trimmed(site):
    site.rate(game())
    site.rate(game())
    site.as_released()
    site.redis.xtrim(site.key("events"), maxlen=1, approximate=False)
    site.redis.delete(site.key("realm"))
    assert "--archive" in site.cli("replay", "--ruleset", "petteia", status=1).err


def test_losing_only_the_record_keeps_the_guard_against_new_rejections(site):
    site.rate(game(ended_at=None))
    site.redis.delete(site.key("realm"))
    assert "newly rejected" in site.cli("replay", "--ruleset", "pawnly", status=1).err


def test_an_archive_knows_the_rules_and_streams_of_lost_state(site, tmp_path):
    site.redis.xadd("{games}", {"data": json.dumps(game())})
    site.cli("run", "--drain", "--ruleset", "elo", "--in-stream", "{games}", "--out-stream", "{o}")
    site.cli("archive", tmp_path)
    site.as_released()
    site.redis.delete(*site.redis.keys("rating:*"))
    assert "--in-stream" in site.cli("replay", "--ruleset", "elo", status=1).err
    site.cli("replay", "--archive", tmp_path)
    site.rate(game())
    assert (site.boards()["overall", "ana"], site.redis.xlen("{games}")) == (1538, 2)
