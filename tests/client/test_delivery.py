import threading
from itertools import count

import pytest

from rating_worker.client import webhook
from rating_worker.queries import survey
from tests.support.events import game, games
from tests.support.receiver import SECRET, Receiver
from tests.support.servers import RedisServer, documented_users, until
from tests.support.site import Site, cli


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("RATING_WEBHOOK_SECRET", SECRET)


def by_player(events):
    """Without repeats, which a receiver drops."""
    found = {}
    for event in {event["event_id"]: event for event in events}.values():
        found.setdefault(event.get("player_id"), []).append(event)
    return found


def test_each_players_events_come_in_order_though_some_are_refused(site):
    site.rate(*games(60), game(white="d/é ü"))
    site.cli("replay", "--ruleset", "elo")
    numbers = count()
    with Receiver(lambda _: 500 if next(numbers) % 30 == 0 else 200) as receiver:
        site.cli("deliver", receiver.url, "--drain")
        site.cli("deliver", receiver.url, "--drain")
    assert by_player(receiver.taken) == by_player(site.changes())
    assert len(receiver.taken) == len(site.changes()) < len(receiver.requests)
    assert receiver.taken[-1]["type"] == "ratings.rebuilt"
    # A retry has the same webhook-id, and no other event has.
    assert len(set(receiver.requests)) == len({it[1] for it in receiver.requests}) == 123


def test_it_survives_its_own_kill_and_an_emptied_redis(site):
    site.rate(*games(100))
    is_up = threading.Event()
    with Receiver(lambda _: 200 if len(receiver.taken) < 50 or is_up.is_set() else 503) as receiver:
        with site.process("deliver", receiver.url):
            until(lambda: len(receiver.taken) >= 50)
        is_up.set()
        with site.process("deliver", receiver.url):
            until(lambda: by_player(receiver.taken) == by_player(site.changes()))
            site.redis.flushall()
            site.rate(game())
            until(lambda: by_player(receiver.taken) == by_player(site.changes()))
    assert len(by_player(receiver.taken)["ana"]) == 1


def test_a_redirect_is_a_failure_that_shows_and_no_secret_does(site):
    site.rate(game())
    with Receiver(lambda _: 307) as receiver:
        url = receiver.url.replace("//", "//name:hunter2@") + "?key=hunter3"
        with site.process("deliver", url) as process:
            until(lambda: "no redirect is followed" in site.warnings("delivery"))
            warning = site.warnings("delivery")
            site.rate(game())
            receiver.answer = lambda _: 200
            until(lambda: len(receiver.taken) == 4 and not site.warnings("delivery"))
            process.kill()
            told = warning + process.stderr.read()
    assert {path for path, *_ in receiver.requests} == {"/hook?key=hunter3"}
    assert "delivery_failed" in told and "hunter" not in told and SECRET[6:20] not in told


def test_a_request_has_a_time_limit(site, monkeypatch):
    monkeypatch.setattr(webhook, "SECONDS_A_REQUEST", 0.3)
    site.rate(game())
    numbers, never = count(), threading.Event()
    with Receiver(lambda _: 200 if next(numbers) else never.wait(60) and 500) as receiver:
        site.cli("deliver", receiver.url, "--drain")
        never.set()
    assert by_player(receiver.taken) == by_player(site.changes())


@pytest.mark.parametrize(
    ("url", "given", "cure"),
    [
        ("http://127.0.0.1:1/", "", "RATING_WEBHOOK_SECRET"),
        ("http://127.0.0.1:1/", "not base64!", "base64"),
        ("ftp://name:hunter2@127.0.0.1/", SECRET, "https://HOST/PATH"),
    ],
)
def test_a_wrong_setting_names_its_cure(site, monkeypatch, url, given, cure):
    monkeypatch.setenv("RATING_WEBHOOK_SECRET", given)
    told = site.cli("deliver", url, "--drain", status=2).err
    assert cure in told and "hunter2" not in told


def test_its_own_redis_user_may_do_all_that_it_needs():
    with RedisServer(*documented_users()) as server, Site(server) as site:
        site.rate(game())
        numbers, url = count(), server.url.replace("//", "//deliver:deliver@")
        with Receiver(lambda _: 200 if next(numbers) > 2 else 500) as receiver:
            cli("deliver", receiver.url, "--drain", "--redis", url)
        assert len(receiver.taken) == 2
        assert server.redis.acl_log() == []


def test_status_tells_when_changes_wait_and_nobody_delivers(site, monkeypatch):
    site.rate(game())
    site.redis.xgroup_create(site.key("changes"), "notifier", "0")
    with Receiver() as receiver:
        site.cli("deliver", receiver.url, "--drain")
    monkeypatch.setattr(survey, "WEBHOOK_BEHIND_SECONDS", 0)
    assert not site.warnings("delivery")
    site.rate(game())
    until(lambda: "no `rating-worker deliver` is running" in site.warnings("delivery"))
    assert "notifier" not in site.warnings("delivery")
