"""Each pair of commands at once: the right result, or a refusal that names the other."""

import itertools
import time
from contextlib import contextmanager, nullcontext

import pytest

from rating_worker import RatingError
from rating_worker.operations import adoption
from rating_worker.operations.archive import archive_log
from rating_worker.operations.erase import command as erasing
from rating_worker.operations.replay import Request, replay
from rating_worker.operations.restore import restore
from rating_worker.operations.verify import verify
from rating_worker.progress import unwatched
from rating_worker.rules.loading import load_ruleset
from rating_worker.store.history.segments import Archive
from rating_worker.store.state import claim
from rating_worker.store.state.claim import Claim, ClaimLost
from tests.support.events import adopted, game, games

CLAIMING = ["replay", "archive", "restore", "ruleset adopt", "erase"]


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(claim, "_BEAT_SECONDS", 0.02)
    monkeypatch.setattr(adoption, "_LEAST_PATIENCE_SECONDS", 0.05)


@contextmanager
def once(action):
    """A progress callback that acts in the middle of a command, and fails if it never does."""
    pending = [action]
    yield lambda *_: pending and pending.pop()()
    assert not pending, "The command ended before anything ran beside it."


def run_with(site, command, folder, meanwhile, monkeypatch):
    with once(meanwhile) as midway:
        if command == "replay":
            assert replay(site.realm, Request(archive_dir=folder), midway).switched
        elif command == "archive":
            archive_log(site.realm, folder, trim_log=True, progress=midway)
        elif command == "restore":
            site.cli("archive", folder)
            site.start_afresh()
            restore(site.realm, Archive.open(folder), progress=midway)
        elif command == "ruleset adopt":
            monkeypatch.setattr(adoption, "check_carry_over", lambda *_, **__: midway())
            site.cli("ruleset", "adopt", "petteia", "--wait", 0)
        elif command == "erase":
            assert erasing.erase(site.realm, erasing.Request(["p0"], folder), midway).switched
        elif command == "verify":
            assert verify(site.realm, folder, midway).differences == []
        else:
            request = Request(archive_dir=folder, dry_run=True)
            assert replay(site.realm, request, midway).players_changed == 0


def arguments(command, folder):
    return {
        "replay": ["replay", "--archive", folder, "--force"],
        "archive": ["archive", folder, "--trim"],
        "restore": ["restore", folder],
        "ruleset adopt": ["ruleset", "adopt", "petteia", "--wait", 0],
        "erase": ["erase", "p0", "--archive", folder],
        "verify": ["verify", "--archive", folder],
    }[command]


def with_an_archive_behind(site, folder, count=20):
    site.rate(*games(10))
    site.cli("archive", folder, "--trim")
    site.rate(*games(count, seed=2))


@pytest.mark.parametrize(("first", "second"), list(itertools.product(CLAIMING, CLAIMING)))
def test_of_two_that_change_the_realm_the_second_is_refused(
    site, tmp_path, monkeypatch, first, second
):
    with_an_archive_behind(site, tmp_path)
    before, errors = site.standings(), []

    def meanwhile():
        errors.append(site.cli(*arguments(second, tmp_path), status=1).err)

    run_with(site, first, tmp_path, meanwhile, monkeypatch)
    assert f"Another {first} is running" in errors[0]
    assert sorted(map(repr, site.standings().values())) == sorted(map(repr, before.values()))
    assert site.cli("verify", "--archive", tmp_path, "--json").json["entries"] == 30


@pytest.mark.parametrize("other", ["replay", "archive", "ruleset adopt", "erase"])
@pytest.mark.parametrize("reader", ["verify", "dry run"])
def test_a_command_that_only_reads_is_right_whatever_runs_meanwhile(
    site, tmp_path, monkeypatch, reader, other
):
    with_an_archive_behind(site, tmp_path)
    run_with(site, reader, tmp_path, lambda: site.cli(*arguments(other, tmp_path)), monkeypatch)


@pytest.mark.parametrize("other", ["replay", "archive", "ruleset adopt", "erase"])
def test_verify_runs_beside_each_of_them(site, tmp_path, monkeypatch, other):
    with_an_archive_behind(site, tmp_path)
    run_with(site, other, tmp_path, lambda: site.cli(*arguments("verify", tmp_path)), monkeypatch)


def test_verify_follows_entries_into_the_archive_halfway_through_the_log(site, tmp_path):
    with_an_archive_behind(site, tmp_path, count=3500)
    with once(lambda: site.cli("archive", tmp_path, "--trim")) as trim:
        result = verify(site.realm, tmp_path, lambda _, done, __: done > 10 and trim())
    assert (result.entries, result.differences, site.redis.xlen(site.key("events"))) == (
        3510,
        [],
        1,
    )


@pytest.mark.parametrize("stalled", CLAIMING)
def test_a_command_that_stalls_and_is_displaced_changes_nothing(
    site, tmp_path, monkeypatch, stalled
):
    with_an_archive_behind(site, tmp_path)
    seen = []

    def displace():
        site.redis.delete(site.key("claim"))
        with Claim(site.realm, "replay"):
            seen.append((site.realm.head(), site.redis.xlen(site.key("events"))))

    with pytest.raises((ClaimLost, AssertionError), match="took the realm over"):
        run_with(site, stalled, tmp_path, displace, monkeypatch)
    assert seen == [(site.realm.head(), site.redis.xlen(site.key("events")))]


def test_a_killed_holder_is_waited_out(site, monkeypatch):
    monkeypatch.setattr(claim, "_PRESUMED_DEAD_MILLISECONDS", 200)
    site.rate(game())
    site.redis.hset(
        site.key("claim"),
        mapping={"token": "t", "command": "replay", "beat": int(time.time() * 1000)},
    )
    assert site.cli("replay", "--json").json["switched"]


@pytest.mark.parametrize("when", ["waiting before", "waiting since", "applied since"])
def test_a_replay_to_other_rules_refuses_an_adoption_that_was_meant_for_the_old(site, when):
    site.rate(*games(20))
    event = adopted("petteia", minimum_half_moves=3)
    if when == "waiting before":
        site.send(event)
    meanwhile = site.send if when == "waiting since" else site.rate
    acting = nullcontext(unwatched) if when == "waiting before" else once(lambda: meanwhile(event))
    with acting as midway, pytest.raises(RatingError, match="adopts a ruleset"):
        replay(site.realm, Request(load_ruleset("elo")), midway)
    assert site.realm.head().totals.pools == ["fast"]


@pytest.mark.parametrize("ruleset", ["glicko2", "elo"])
def test_an_adoption_waits_for_unread_games_that_may_not_fit_it(site, ruleset):
    site.rate()
    site.send(game())
    assert "Let a worker" in site.cli("ruleset", "adopt", ruleset, "--wait", 0, status=1).err
    assert "queued" in site.cli("ruleset", "adopt", "petteia", "--wait", 0).out
    site.rate()
    assert "cannot carry over" in site.cli("ruleset", "adopt", ruleset, status=1).err


def test_a_first_game_cannot_slip_in_between_the_check_and_the_adoption(site, monkeypatch):
    site.rate()
    append = Claim.append
    with once(lambda: site.rate(game())) as first_game:
        monkeypatch.setattr(Claim, "append", lambda *given: (first_game(), append(*given))[1])
        assert "cannot carry over" in site.cli("ruleset", "adopt", "glicko2", status=1).err


def test_a_trim_in_a_full_redis_is_recorded(own_site, tmp_path):
    own_site.rate(*games(300))
    own_site.redis.config_set("maxmemory", 1)
    assert own_site.cli("archive", tmp_path, "--trim", "--json").json["trimmed"] == 299
    own_site.redis.config_set("maxmemory", 0)
    own_site.as_released()
    for force in ([], ["--force"]):
        error = own_site.cli("replay", *force, status=1).err
        assert ("--archive DIR" in error, "--force" in error) == (True, False)
    assert own_site.status()["counts"]["rated"] == 300


def test_an_outdated_copy_of_the_archive_is_not_forced_through(site, tmp_path):
    site.rate(*games(5))
    site.cli("archive", tmp_path / "old")
    site.rate(*games(5, seed=2))
    site.cli("archive", tmp_path / "new", "--trim")
    site.as_released()
    for command in (["replay", "--force", "--archive"], ["verify", "--archive"], ["archive"]):
        error = site.cli(*command, tmp_path / "old", status=1).err
        assert ("newe" in error, "--force" in error) == (True, False)
