"""What the release writes, today's code opens and continues. What that writes, it refuses."""

import json
import threading

import pytest

from tests.support.events import (
    RELEASED_PRESETS,
    Ledger,
    annulled,
    correction,
    game,
    games,
    rating_set,
    side,
    table,
)
from tests.support.release import COMMITS, Release, is_in_history
from tests.support.servers import until
from tests.support.site import cli

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=COMMITS)
def release(request, tmp_path_factory):
    if not is_in_history():
        pytest.skip("This clone lacks the released commit.")
    return Release(tmp_path_factory.mktemp("release"), request.param)


def history_under(preset):
    """Every class and type, with fields that only today's code knows by name."""
    pool = Ledger(preset).state.ruleset.pools.of("chess", 300, 0)[0]
    log = [
        *games(300),
        game(half_moves=0, termination="aborted"),
        game(rated=False, white="casual", white_name="Only casual"),
        game(black_kind="guest", sides=2, white_score="6-4", neutral="Wembley", answer="42"),
        game(black_kind="computer"),
        game(result="nonsense"),
        rating_set("p1", pool, 1900, games=40, name="One"),
        correction("player.hidden", player_id="p2"),
    ]
    if preset != "glicko2":
        log += [last := game(), correction("game.corrected", **last | {"result": "draw"})]
        log += [game("w"), annulled("w"), game(white="cy")]
    return log


@pytest.mark.parametrize("preset", RELEASED_PRESETS)
def test_a_released_realm_and_archive_open_whole_and_go_on(release, site, tmp_path, preset):
    log = history_under(preset)
    site.send(*log)
    release.run("run", "--drain", "--ruleset", preset, *site.where)
    release.run("archive", tmp_path, "--trim", *site.where)
    for question in (["player", "p1"], ["history", "p3", "--limit", 99], ["game", "s1-7"]):
        then = json.loads(release.run(*question, "--json", *site.where))
        assert only_as_in(then, site.cli(*question, "--json").json) == then
    site.cli("verify", "--archive", tmp_path)

    site.rate(
        log[0], table(side(1, "p0", "p1"), side(2, "p3")), annulled("s1-3"), *games(40, seed=2)
    )
    site.assert_exact(preset, tmp_path)
    site.cli("verify", "--archive", tmp_path)
    site.cli("archive", tmp_path, "--trim")
    before = site.dump(), site.standings()
    for command in (["run", "--drain"], ["replay"], ["player", "p1"]):
        assert "format 3" in release.run(*command, *site.where, status=1)
    assert site.dump() == before[0]

    site.start_afresh()
    assert "format 3" in release.run("restore", tmp_path, *site.where, status=1)
    site.cli("restore", tmp_path)
    assert site.standings() == before[1]


def only_as_in(then, now):
    """Without the fields that have been added since, and the wording of explanations."""
    if isinstance(then, dict):
        return {k: v if k == "steps" else only_as_in(v, now[k]) for k, v in then.items()}
    if isinstance(then, list):
        return [only_as_in(*pair) for pair in zip(then, now, strict=True)]
    return now


def test_results_that_were_wrong_differ_until_a_replay(release, site):
    first = game()
    site.send(first, game(), correction("game.corrected", **first))
    release.run("run", "--drain", *site.where)
    assert site.client.player("ana").pools["fast"].rating != 1238
    assert "rating-worker replay" in site.cli("verify", status=1).out
    site.cli("replay")
    site.cli("verify")
    assert site.client.player("ana").pools["fast"].rating == 1238


def test_the_rules_for_the_past_hold_for_what_a_release_stored(release, site):
    first, junk = game(white_name="Then"), game("junk", "cy", "di", game="junk")
    site.send(rating_set("cy", "overall", 900, games=0), first, game(white_name="Now"), junk)
    release.run("run", "--drain", "--ruleset", "playgridia", *site.where)
    site.rate(correction("game.corrected", **first), annulled("junk"))
    assert site.client.player("ana").name == "Now"
    assert {player for pool, player in site.boards() if pool == "overall"} == {"ana", "ben", "cy"}
    assert list(site.status()["pools"]) == ["overall", "chess"]
    site.cli("verify")


def test_an_old_worker_under_load_stops_cleanly_and_damages_nothing(release, site):
    sent, done = [], threading.Event()

    def produce():
        while not done.wait(0.005):
            sent.extend(site.send(*games(20, seed=len(sent))))

    producer = threading.Thread(target=produce)
    with release.start("run", *site.where) as old:
        producer.start()
        try:
            until(lambda: site.realm.head().totals.entries > 1000)
            with site.process("run"):
                last_words = old.communicate(timeout=60)[0]
                upgraded_at = len(sent)
                until(lambda: site.realm.head().totals.entries > upgraded_at + 1000)
        finally:
            done.set()
            producer.join()
            old.kill()
    assert old.returncode == 1
    assert "Upgrade rating-worker" in last_words and "Traceback" not in last_words
    site.rate()
    assert site.assert_exact().counts == {"rated": len(sent)}
    site.cli("verify")


def test_a_released_realm_is_healed_from_its_first_day_with_a_database(release, site):
    site.send(*history_under("pawnly"))
    release.run("run", "--drain", "--ruleset", "pawnly", *site.where)
    site.rate(game())
    before = site.standings()
    site.redis.flushall()
    site.rate()
    assert site.standings() == before
    # The release's corrections may now give other numbers, so no change is published again.
    assert [it["type"] for it in site.changes()] == ["ratings.rebuilt"]


def test_offloaded_tables_open_and_the_cron_lines_go_on(release, on_either, bare, tmp_path):
    if release.version == 1:
        pytest.skip("It had no database.")
    site, folder = on_either, tmp_path / "archive"
    cron = ["archive", folder, "--trim", *bare.where], ["offload", "--older-than", 0, *site.where]
    site.send(*games(100))
    release.run("run", "--drain", *bare.where)
    for line in cron:
        release.run(*line)
    assert "--database" in bare.cli("run", "--drain", status=1).err
    site.rate(annulled("s1-0"), *games(100), *games(40, seed=2))
    assert site.client.game("s1-0").annulled and site.warnings("unarchived")
    with site.working():
        until(lambda: site.status()["workers"])
        site.cli(*cron[0][:2])
        for line in cron:
            cli(*line)
    assert (site.status()["offloaded"], site.warnings("unarchived")) == (128, "")
    before = site.standings()
    site.redis.flushall()
    site.rate()
    assert site.standings() == before
    site.cli("erase", "p1", "--archive", folder)
    site.cli("verify")
