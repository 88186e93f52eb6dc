"""The commit lands whole, or not at all."""

from itertools import pairwise
from unittest import mock

import pytest

from rating_worker.errors import Overtaken, RedisFailure
from rating_worker.ledger.state import Account, Changes
from rating_worker.store.formats import encode_accounts
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.writing import write_accounts
from tests.support.events import Ledger, correction, game, games


def next_loop(site):
    return site.commit_loop()


def test_a_worker_that_slept_through_another_commit_lands_nothing(site):
    site.send(*games(600))
    sleeper = next_loop(site)
    sleeper.step(0)  # folds a full batch, and holds its commit back for the next step
    site.rate()
    with pytest.raises(Overtaken):
        sleeper._commit_and_report(sleeper._waiting)
    site.assert_exact()


def test_a_batch_whose_last_entry_was_rolled_back_does_not_land(site):
    log_ids = site.send(*games(600))
    loop = next_loop(site)
    loop.step(0)
    site.redis.xdel(site.key("events"), log_ids[499])
    with pytest.raises(Overtaken):
        loop.step(0)
    assert site.changes() == []


@pytest.mark.parametrize("key", ["changes", "dead", "board:fast", "names", "rejected"])
def test_a_key_of_the_wrong_type_is_found_before_the_first_write(site, key):
    loop = next_loop(site)
    site.send(game(), {})
    site.redis.set(site.key(key), "oops")
    before = site.dump()
    with pytest.raises(RedisFailure, match=f"{key} is a string"):
        loop.step(0)
    assert site.dump() == before


def test_a_failure_that_slips_through_is_exposed(site):
    site.rate(game())
    commit = Commit(site.key("realm"), site.realm.head().token)
    commit.write("INCR", site.key("ruleset"))
    with pytest.raises(RedisFailure):
        commit.run(site.realm.server)
    assert "half a commit" in site.cli("status").out
    assert "half a commit" in site.cli("run", "--drain").err
    site.rate(game())
    site.assert_exact()


def test_columns_longer_than_lua_can_unpack_land_whole(site):
    ids = [f"player {number}" for number in range(4001)]
    commit = Commit(site.key("realm"), "")
    values = "\n".join(reversed(ids)) + "\n"
    commit.write_pairs("HSET", site.key("table"), "\n".join(ids), values, b"\n")
    assert commit.run(site.realm.server)
    assert site.redis.hgetall(site.key("table")) == dict(zip(ids, reversed(ids), strict=True))


def test_more_lines_than_lua_can_unpack_land_whole(site):
    ids = [f"player {number}" for number in range(8001)]
    site.redis.zadd(site.key("board"), dict.fromkeys([*ids, "stays"], 1))
    commit = Commit(site.key("realm"), "")
    commit.write_lines("ZREM", site.key("board"), "\n".join(ids))
    assert commit.run(site.realm.server)
    assert site.redis.zrange(site.key("board"), 0, -1) == ["stays"]


def test_accounts_whose_bytes_look_like_a_separator_land_whole(site):
    numbers = [0x0A, 0xC1, 0xC10A, 0xC1C1C10A, 0xC1C1C1C1C1C1C10A, 0xC1C1C1C1C1C1C1C1]
    accounts = {
        f"p{number}": Account("a\nb", latest_record=number, banned=True, dropped_at={"\n": number})
        for number in numbers
    }
    commit, keys = Commit(site.key("realm"), ""), site.realm.keys
    write_accounts(commit, keys, Changes(accounts), Ledger().state)
    assert commit.run(site.realm.server)
    rows = site.realm.server.call("HMGET", keys.accounts, *accounts)
    assert rows == [encode_accounts([account]) for account in accounts.values()]


def test_a_batch_reads_the_records_of_one_that_has_not_landed(site):
    played = [game(f"g{number}") for number in range(100)]
    site.send(*played, *games(400), *played, *games(1000, seed=2))
    loop = next_loop(site)
    with mock.patch.object(loop._state.journal, "_load_page", side_effect=AssertionError):
        while loop.step(0):
            pass
    assert site.realm.head().totals.counts["duplicate"] == 100


def test_ids_that_look_like_separators_keep_their_own_values(site):
    ids = ["a\\nb", "a\u2028b", "a b", '"', "é", "%s", "0", "1e3"]
    site.rate(*(game(white, white, black) for white, black in pairwise(ids)))
    site.assert_exact()
    assert [site.client.game(id_).white for id_ in ids[:-1]] == ids[:-1]


def test_a_player_who_is_only_named_is_not_stored(site):
    site.rate(
        game(),
        game(black="visitor", black_kind="guest"),
        game(white="cy", black="di", termination="aborted"),
        game(white="eve", black="eve"),
    )
    assert sorted(site.redis.hkeys(site.key("accounts"))) == ["ana", "ben"]


@pytest.mark.parametrize(
    ("command", "event"),
    [
        # Between known players, so that the board is all that needs ZADD.
        ("ZADD", game("later")),
        ("ZREM", correction("player.banned", player_id="ana")),
    ],
)
def test_a_denied_command_is_found_before_the_first_write(own_site, command, event):
    own_site.rate(game())
    loop = next_loop(own_site)
    own_site.send(event)
    own_site.redis.execute_command("ACL", "SETUSER", "default", f"-{command}")
    before = own_site.dump()
    with pytest.raises(RedisFailure, match=f"needs {command}"):
        loop.step(0)
    assert own_site.dump() == before


def test_correcting_a_casual_game_reaches_its_former_players_after_a_restart(site):
    site.rate(game("g", rated=False))
    site.rate(correction("game.corrected", **game("g", "cy", "di")))
    assert [row.class_ for row in site.client.history("ana").rows] == ["correction", "casual"]
