import json
import signal
import threading

import pytest

from rating_schemas import DeadLetter
from rating_worker.store.streams import dead
from rating_worker.worker import consume
from tests.support import arena
from tests.support.events import adopted, game, games
from tests.support.servers import until
from tests.support.site import Site


def logged(text):
    return [json.loads(line)["event"] for line in text.splitlines()]


@pytest.mark.parametrize("preset", arena.TOTALS)
def test_real_games_give_the_known_totals_and_count_once(site, data, preset):
    site.cli("import", data / "arena-games.jsonl")
    site.rate(ruleset=preset)
    arena.assert_totals(site, preset)
    before = site.standings(), site.redis.xlen(site.key("changes"))
    site.cli("import", data / "arena-games.jsonl")
    site.rate()
    assert (site.standings(), site.redis.xlen(site.key("changes"))) == before
    assert site.status()["counts"]["duplicate"] == 11_640


def test_the_public_keys(site):
    entry = "game_id g1 white ana black ben result white rated true half_moves 41 clock_seconds 300"
    log_id = site.redis.execute_command("XADD", "rating:{default}:events", "*", *entry.split())
    site.rate()
    assert json.loads(site.redis.hget("rating:{default}:ratings:fast", "ana")) == {
        "rating": 1220,
        "games": 1,
        "wins": 1,
        "draws": 0,
        "losses": 0,
        "peak": 1220,
        "provisional": True,
        "log_id": log_id,
    }
    assert site.redis.zscore("rating:{default}:board:fast", "ben") == 1180
    assert json.loads(site.redis.get("rating:{default}:ruleset"))["starting_rating"] == 1200
    (_, first), _ = site.redis.xrange("rating:{default}:changes")
    assert list(first) == ["type", "data"]
    assert first["type"] == json.loads(first["data"])["type"] == "rating.changed"


def test_repeats_across_overlapping_batches_and_restarts(site):
    played = games(700)
    site.rate(*played, *played[300:], *games(700, seed=2))
    site.rate(*played[:5], game())
    assert site.assert_exact().counts == {"rated": 1401, "duplicate": 405}


def test_no_entry_stops_the_worker_or_vanishes(site):
    bad = [
        [b"\xff\x00", b"\xfe"],
        [b"game_id", b"g", b"result", b"\xed\xa0\x80"],
        [b"data", b'{"game_id": "\\ud800"}'],
        [b"moves", b"e4" * 500_000],
        [str(number).encode() for number in range(20_000)],
    ]
    log_ids = site.rate(*bad, game("g"))
    letters = [DeadLetter(**fields) for _, fields in site.redis.xrange(site.key("dead"))]
    assert [letter.log_id for letter in letters] == log_ids[:-1]
    assert [letter.game_id for letter in letters[:2]] == [None, "g"]
    assert all(len(letter.entry) < 2000 and json.loads(letter.entry) for letter in letters)
    assert site.assert_exact().counts == {"rated": 1, "rejected": 5}


def test_dead_keeps_the_newest(site, monkeypatch):
    monkeypatch.setattr(dead, "KEPT", 3)
    log_ids = site.rate(*[{"type": "?"}] * 5)
    assert [fields["log_id"] for _, fields in site.redis.xrange(site.key("dead"))] == log_ids[2:]


def test_ids_that_are_no_times(site):
    for log_id in ("0-1", f"{2**64 - 1}-{2**64 - 1}"):
        site.redis.xadd(site.key("events"), {"data": json.dumps(game(ended_at=None))}, id=log_id)
    site.rate()
    assert site.assert_exact().counts == {"rated": 2}


def test_a_guest_is_in_no_key_but_the_streams(site):
    guest = {"white": "visitor-id", "white_name": "Visitor Name", "white_kind": "guest"}
    site.rate(game("g", **guest), game("h", rated=False, **guest), ruleset="pawnly")
    assert site.changes()[0]["player_id"] == "visitor-id"
    site.redis.delete(site.key("events"), site.key("changes"))
    assert "isitor" not in repr(site.dump())
    # The journal is compressed, so ask it.
    assert "isitor" not in site.client.game("g").model_dump_json()
    assert site.client.game("h").white is None


def test_racing_workers_apply_each_game_once(site):
    site.send(*games(3000))
    realms = [Site(site.server).realm for _ in range(4)]
    workers = [consume.Worker(realm, consume.Settings(drain=True)) for realm in realms]
    threads = [threading.Thread(target=worker.run) for worker in workers]
    for thread in threads:
        thread.start()
    for thread, realm in zip(threads, realms, strict=True):
        thread.join()
        realm.server.close()
    assert site.assert_exact().counts == {"rated": 3000}


def test_a_realm_remembers_its_streams_and_ruleset(site):
    site.redis.xadd("{games}", {"data": json.dumps(game())})
    site.cli("run", "--drain", "--ruleset", "elo", "--in-stream", "{games}", "--out-stream", "{o}")
    with Site(site.server) as later:
        later.rate(game())
        assert (later.redis.xlen("{o}"), list(later.totals())) == (4, ["overall"])
    assert "uses the stream" in site.cli("run", "--in-stream", "other", status=2).err


def test_realms_are_apart(site):
    with Site(site.server, realm="club") as club:
        club.rate(game("g"), ruleset="elo")
        site.rate(game("g", result="draw"))
        assert (club.totals(), site.totals()) == ({"overall": (2, 3000)}, {"fast": (2, 2400)})


def test_a_ruleset_never_had_is_refused_and_an_earlier_one_warns(site):
    site.rate(game(), adopted("pawnly"), ruleset="elo")
    refusal = site.cli("run", "--drain", "--ruleset", "petteia", status=1).err
    assert "ruleset adopt" in refusal
    assert "replay --ruleset" in refusal
    assert "ruleset_outdated" in logged(site.cli("run", "--drain", "--ruleset", "elo").err)
    site.cli("replay", "--ruleset", "playgridia")
    assert "ruleset_outdated" in logged(site.cli("run", "--drain", "--ruleset", "pawnly").err)


def test_a_newer_format_is_refused(site):
    site.rate(game())
    site.redis.hset(site.key("realm"), "format", 99)
    assert "Upgrade" in site.cli("run", "--drain", status=1).err


def test_there_is_no_line_for_each_game(site):
    site.send(*games(50))
    events = logged(site.cli("run", "--drain").err)
    assert events == ["worker_started", "worker_stopped"]


def test_it_waits_for_redis_at_the_start_and_later_and_ends_on_sigterm(own_site):
    own_site.server.kill()
    with own_site.process("run") as worker:
        assert logged(worker.stderr.readline()) == ["redis_failed"]
        own_site.server.start()
        own_site.send(game())
        until(own_site.changes)
        own_site.redis.client_kill_filter(_type="normal", skipme=True)
        own_site.realm.server.close()
        own_site.send(game())
        until(lambda: len(own_site.changes()) == 4)
        worker.terminate()
        assert worker.wait(10) == 0
        assert logged(worker.stderr.read())[-1] == "worker_stopped"


def test_sigterm_does_not_wait_for_a_redis_that_hangs(own_site):
    with own_site.process("run", "--redis", own_site.url) as worker:
        until(own_site.caught_up)
        own_site.server.process.send_signal(signal.SIGSTOP)
        worker.terminate()
        assert worker.wait(10) == 0
        assert "redis_failed" not in logged(worker.stderr.read())


def test_drain_fails_if_redis_stays_away(own_site, monkeypatch):
    monkeypatch.setattr(consume, "_DRAIN_PATIENCE_SECONDS", 0.1)
    own_site.server.kill()
    assert "Cannot reach" in own_site.cli("run", "--drain", status=1).err.splitlines()[-1]
