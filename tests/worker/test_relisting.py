import json
import time

from rating_worker.rules.loading import ruleset_text
from rating_worker.store.state.commit import Commit
from tests.support.events import adopted, annulled, correction, game, rating_set
from tests.support.servers import until

DAY = 86_400
IDLE_90 = adopted("elo", board={"inactive_after_days": 90})


def days_ago(days, white, black, **other):
    return game(white=white, black=black, ended_at=time.time() - days * DAY, **other)


def listed(site, pool="overall"):
    return set(site.redis.zrange(site.key(f"board:{pool}"), 0, -1))


def types_in_the_log(site):
    entries = site.redis.xrange(site.key("events"))
    return [json.loads(fields["data"]).get("type", "game.ended") for _, fields in entries]


def test_an_idle_player_leaves_the_board_and_a_game_lists_them_again(site):
    computer = rating_set("bot", "overall", 1000, kind="computer")
    brought_in = rating_set("imported", "overall", 1500, games=9)
    old, recent = days_ago(91, "ana", "ben"), days_ago(89, "ben", "cy")
    site.rate(IDLE_90, recent, old, computer, brought_in, ruleset="elo")
    assert listed(site) == {"ben", "cy", "bot", "imported"}
    ana = site.client.player("ana")
    assert (ana.pools["overall"].games, ana.unlisted) == (1, {"overall": "inactive"})

    site.rate(days_ago(0, "ana", "di", rated=False), days_ago(100, "ana", "di"))
    assert "ana" not in listed(site)
    site.rate(days_ago(0, "ana", "ben", game_id="back"))
    assert "ana" in listed(site)
    site.rate(annulled("back"))
    assert "ana" not in listed(site)

    assert types_in_the_log(site).count("clock.ticked") == 1
    site.cli("verify")
    site.cli("replay")
    site.cli("verify")
    assert listed(site) == {"ben", "cy", "bot", "imported"}


def test_the_log_holds_only_the_servers_events_unless_somebody_is_due(site):
    site.rate(days_ago(999, "ana", "ben"), ruleset="elo")
    site.rate(adopted("elo", board={"inactive_after_days": 1000, "minimum_games": 1}))
    assert types_in_the_log(site) == ["game.ended", "ruleset.adopted"]


def test_a_quiet_realm_is_seen_to(site, monkeypatch):
    monkeypatch.setattr("rating_worker.worker.relisting._LEAST_SECONDS_BETWEEN_LOOKS", 0)
    rules = adopted("elo", board={"inactive_after_days": 1, "announce_top": 5})
    site.rate(rules, days_ago(1 - 2 / DAY, "ana", "ben"), days_ago(0, "cy", "di"), ruleset="elo")
    with site.working():
        until(lambda: listed(site) == {"cy", "di"})
    left = [c["player_id"] for c in site.changes() if c.get("new_rank", 0) is None]
    assert sorted(left) == ["ana", "ben"]


def test_a_running_realm_adopts_board_rules_seasons_and_divisions(site, tmp_path):
    many = [days_ago(200 if n % 2 else 1, f"a{n}", f"b{n}") for n in range(700)]
    site.rate(*many, rating_set("vet", "overall", 1700, games=99), ruleset="elo")
    (rules := tmp_path / "rules.toml").write_text(
        ruleset_text("elo")
        + "[board]\nminimum_games = 1\ninactive_after_days = 90\n[seasons]\nfirst = 2020-01-01\n"
        + "[[divisions]]\nname = 'Gold'\nfrom_rating = 1600\n"
    )
    site.cli("ruleset", "adopt", rules, "--wait", 0)
    site.rate(days_ago(0, "vet", "a0"))
    assert len(listed(site)) == 701
    stored = site.standings()
    assert (stored["overall", "vet"]["division"], stored["overall", "a1"]["division"]) == (
        "Gold",
        None,
    )
    board = site.client.leaderboard("Overall@current")
    assert [(row.player_id, row.games) for row in board.rows] == [("vet", 1), ("a0", 1)]
    site.cli("verify")

    site.rate(adopted("elo", board={"minimum_games": 2}))
    assert listed(site) == {"vet", "a0"}
    assert site.client.player("a1").unlisted == {"overall": "too_few_games"}
    site.rate(adopted("elo"))
    assert len(listed(site)) == 1401
    assert "division" not in site.standings()["overall", "vet"]


def test_verify_passes_midway_and_the_next_worker_finishes(site, monkeypatch):
    site.rate(days_ago(91, "ana", "ben"), IDLE_90, ruleset="elo")
    site.redis.zadd(site.key("board:overall"), {"ana": 1520})
    site.cli("verify", status=1)
    site.redis.hset(site.key("realm"), "relisted", "something earlier")
    site.cli("verify")
    site.rate()
    assert listed(site) == set()


def test_no_commit_is_large_however_many_players_it_concerns(site, monkeypatch):
    sizes, seal = [], Commit.seal

    def measuring(commit):
        seal(commit)
        sizes.append(len(commit._packed))

    monkeypatch.setattr(Commit, "seal", measuring)
    sides = [{"players": [f"p{n}", f"q{n}"], "place": n + 1} for n in range(100)]
    races = [{"game_id": n, "sides": sides, "rated": True} for n in range(30)]
    site.rate(*races, ruleset="elo")
    site.rate(*(correction("game.annulled", game_id=n) for n in range(30)))
    assert len(site.changes()) == 12_000
    assert max(sizes) < 700_000


def test_500_seasons_through_replay_verify_and_restore(site, tmp_path):
    monthly = adopted("elo", seasons={"first": "1980-01-01", "months": 1})
    times = (f"{1980 + n // 12}-{n % 12 + 1:02}-15T00:00:00Z" for n in range(500))
    site.rate(monthly, *(game(ended_at=time) for time in times), ruleset="elo")
    before = site.standings()
    assert len(before) == 2 * 501
    site.cli("replay")
    site.cli("archive", tmp_path)
    site.start_afresh()
    site.cli("restore", tmp_path)
    site.cli("verify")
    assert site.standings() == before
    assert "500 season pools" in site.cli("status").out
