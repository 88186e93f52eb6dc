"""One odd entry must not tax the rest. Cost is counted in commits and records read, never timed."""

import json
import time
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from rating_worker.ledger.journal import Journal
from rating_worker.worker import loop
from tests.support.events import (
    NOON,
    Ledger,
    annulled,
    correction,
    game,
    games,
    rating_set,
    ruleset,
    side,
    table,
)

DAY = 86_400


def calls(owner, name, work):
    with mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as spy:
        work()
    return spy.call_count


def crowd(**fields):
    return table(*(side(n + 1, f"a{n}", f"b{n}") for n in range(100)), **fields)


def test_a_large_game_shrinks_only_the_batches_that_touch_it(site):
    large = [crowd(game_id=f"large{n}") for n in range(10)]
    site.rate(*large, *games(400))
    sets = [rating_set(f"p{n}", "fast", 1500, games=1) for n in range(500)]
    assert calls(loop, "fold", lambda: site.rate(*sets)) == 1
    assert calls(loop, "fold", lambda: site.rate(*(annulled(f"s1-{n}") for n in range(300)))) == 1
    assert calls(loop, "fold", lambda: site.rate(*(annulled(it["game_id"]) for it in large))) == 2
    site.assert_exact()


@pytest.mark.parametrize(
    "more", [{}, {"games_per_pair_per_day": 9, "board": {"inactive_after_days": 9}}]
)
def test_each_correction_of_one_game_costs_the_same(more):
    ledger, first = Ledger(ruleset("elo", **more)), game()
    ledger.apply(first)

    def correct(how_many):
        for number in range(how_many):
            ledger.apply(
                correction("game.corrected", **first | {"black": f"p{number % 70}"}), first
            )

    correct(500)
    assert calls(Journal, "__getitem__", lambda: correct(100)) < 100 * 10


@pytest.mark.parametrize("days", [[0], range(1, 300)])
def test_games_from_a_wrong_clock_do_not_each_read_all_history(days):
    ledger = Ledger(ruleset("elo", games_per_pair_per_day=2))
    ledger.now = NOON + 30 * DAY
    ledger.apply(*games(2000, players=4))

    def play():
        for number, each in enumerate(games(600, players=4, seed=2)):
            old = 1 + days[number * 7 % len(days)] * DAY
            ledger.apply(each | {"ended_at": old if number % 2 else ledger.now})

    # The test's own ledger reads each new record once.
    assert calls(Journal, "__getitem__", play) <= (600 if len(days) == 1 else 60_000)


@pytest.mark.parametrize("per_second", [10**6, 10**9])
def test_games_after_an_id_that_is_no_time_get_a_credible_one(site, per_second):
    site.rate(game())
    site.redis.xadd(
        site.key("events"), {"data": json.dumps(game())}, id=f"{int(time.time()) * per_second}-0"
    )
    site.rate(game("later", ended_at=None), rating_set("ana", "fast", 1000))
    for row in site.client.history("ana", limit=2).rows:
        assert abs(row.occurred_at - datetime.now(UTC)) < timedelta(hours=1)
    assert any("microseconds" in warning for warning in site.status()["warnings"])
    site.cli("verify")
    site.cli("acknowledge")
    assert "ids_ahead" not in site.status()["problems"]


@pytest.mark.parametrize("milliseconds", [3 * 10**12, 99 * 10**12, 3 * 10**15, 2**63])
def test_the_worker_tells_the_time_while_ids_cannot(site, milliseconds):
    site.redis.xadd(site.key("events"), {"data": json.dumps(game())}, id=f"{milliseconds}-0")
    site.rate()
    site.rate(game("later", ended_at=None))
    assert abs(site.client.game("later").occurred_at - datetime.now(UTC)) < timedelta(hours=1)
    assert site.status()["counts"]["tick"] == 1
    assert "ids_ahead" in site.status()["problems"]
    site.assert_exact()


def test_annulling_junk_games_frees_their_pools(site):
    junk = [game(f"junk{n}", game=f"junk{n}") for n in range(99)]
    site.rate(*junk, game("refused"), ruleset="playgridia")
    assert "pools_full" in site.status()["problems"]
    assert "at most 100 pools" in site.cli("game", "refused", status=1).err
    site.rate(*(annulled(each["game_id"]) for each in junk), game("refused"))
    assert "pools_full" not in site.status()["problems"]
    for _ in range(2):
        assert (
            [each.pool for each in site.client.pools()]
            == [*site.status()["pools"]]
            == ["overall", "chess"]
        )
        site.cli("verify")
        site.cli("replay", "--recompute")
