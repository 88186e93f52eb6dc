"""A healing repeats each `rank.changed` exactly, however far a relisting had got at the time."""

import json
import random
import time

import pytest

from rating_worker.operations.replay import Request, replay
from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.ruleset import Ruleset
from rating_worker.worker import relisting
from tests.support.events import adopted, annulled, correction, game, games

DAY = 86_400
IDLE = {"inactive_after_days": 30}
TOP = {"announce_top": 3}


def start(site, board):
    site.realm.start(Ruleset.from_definition(load_ruleset("elo").definition() | {"board": board}))


def ranks(site):
    return [each for each in site.changes() if each["type"] == "rank.changed"]


def assert_chained_to_the_board(site):
    known = {}
    for each in ranks(site):
        assert known.get(each["player_id"], each["old_rank"]) == each["old_rank"]
        known[each["player_id"]] = each["new_rank"]
    board = {player: rating for (_, player), rating in site.boards().items()}
    for player, rank in known.items():
        if rank:
            assert rank == 1 + sum(rating > board[player] for rating in board.values())


def assert_repeated_after(site, snapshot):
    before = ranks(site)
    site.roll_back(snapshot)
    site.rate()
    assert ranks(site) == before
    assert_chained_to_the_board(site)


@pytest.mark.parametrize("is_emptied", [False, True])
@pytest.mark.parametrize(
    ("board", "adopting"),
    [(IDLE | TOP, None), (TOP, TOP | {"minimum_games": 2}), (IDLE, IDLE | TOP)],
)
def test_players_who_had_left_the_board_get_no_rank_again(site, board, adopting, is_emptied):
    start(site, board)
    now = time.time()
    site.rate(game("first", "ana", "ben", ended_at=now))
    snapshot = {} if is_emptied else site.snapshot()
    site.rate(*(game(f"old{n}", "old", f"other{n}", ended_at=now - 99 * DAY) for n in range(3)))
    if adopting:
        site.rate(adopted("elo", board=adopting))
    for number in range(4):
        site.rate(game(f"new{number}", "ben", "ana", ended_at=now))
    assert ranks(site)
    assert_repeated_after(site, snapshot)


@pytest.mark.parametrize("seed", range(3))
def test_entries_go_on_during_a_relisting_and_see_the_same_top(site, monkeypatch, seed):
    monkeypatch.setattr(relisting, "BATCH", 4)
    monkeypatch.setattr(relisting, "_SPARE_ROWS", 2)
    start(site, IDLE | TOP)
    dice, now, loop = random.Random(seed), time.time(), site.commit_loop()

    def tick(days):
        site.send({"type": "clock.ticked", "at": now - days * DAY})

    tick(99)
    site.send(*(it | {"ended_at": now - dice.randrange(90) * DAY} for it in games(400, 300, seed)))
    while site.realm.head().totals.entries < 401:
        loop.step(0)
    overlapped = 0
    for number in range(45):
        if number % 15 == 0:
            tick(40 - number // 15 * 15)
        # The leader leaves the board, so lower rows keep rising to the top.
        (leader,) = site.redis.zrevrange(site.key("board:overall"), 0, 0)
        site.send(correction("player.hidden", player_id=leader, hidden=True))
        while site.status()["lag"]:
            loop.step(0)
        overlapped += site.realm.head().is_relisting
    site.rate()
    assert overlapped
    assert_repeated_after(site, {})


def test_rules_that_announce_ranks_may_be_adopted_within_a_joined_row(site):
    start(site, {})
    loop = site.commit_loop()
    for event in [*games(5), adopted("elo", board=TOP), *games(30, seed=2)]:
        site.send(event)
        while loop.step(0):
            pass
    site.rate()
    assert_repeated_after(site, {})


def test_the_ranks_that_a_replay_moved_are_not_announced_anew(site):
    start(site, TOP)
    site.rate(*games(40), *(annulled(f"s1-{number}") for number in range(20)))
    replay(site.realm, Request(ruleset=None, recompute=True))
    for event in games(10, seed=2):
        site.rate(event)
    heard = {json.dumps(each) for each in ranks(site)}
    assert_chained_to_the_board(site)
    site.redis.flushall()
    site.rate()
    assert ranks(site) and {json.dumps(each) for each in ranks(site)} <= heard


@pytest.mark.parametrize("replays", [1, 2])
@pytest.mark.parametrize("games_between", [0, 20])
def test_a_rollback_to_before_a_replay_announces_no_old_move_anew(site, games_between, replays):
    start(site, TOP)
    site.rate(*games(40), *(annulled(f"s1-{number}") for number in range(20)))
    snapshot = site.snapshot()
    site.rate(*games(games_between, seed=2))
    for _ in range(replays):
        replay(site.realm, Request(ruleset=None, recompute=True))
        site.rate()
    for number in range(10):
        site.rate(game(f"won{number}", "newcomer", f"loser{number}"))
    heard = ranks(site)
    site.roll_back(snapshot)
    site.rate()
    assert ranks(site)[-1] == heard[-1]
    assert all(each in heard for each in ranks(site))


@pytest.mark.parametrize("kept", [20, 50, 80])
def test_the_oldest_change_that_redis_kept_may_be_from_the_middle_of_a_batch(site, kept):
    start(site, TOP)
    site.rate(*games(50))
    site.rate(*games(50, seed=2))
    heard = ranks(site)
    site.redis.xtrim(site.key("changes"), kept, approximate=False)
    site.rate(game())
    heard, before = heard + ranks(site), site.changes()
    site.redis.flushall()
    site.rate()
    assert site.changes()[-len(before) :] == before
    assert all(each in heard for each in ranks(site))
