"""Verify covers history and the guard against repeats, not only standings."""

import pytest
import zstandard

from rating_worker.operations.verify import verify
from rating_worker.store import formats
from tests.support.events import annulled, game, games, rating_set


def raw(site, *command):
    name, key, *arguments = command
    return site.realm.server.call(name, site.key(key), *arguments)


def change_a_record(site):
    page = formats.decode_page(1, raw(site, "HGET", "journal", 1))
    page[3].verdict.moves["fast"][0].delta += 1
    raw(site, "HSET", "journal", 1, formats.encode_pages({1: page})[1])


def drop_the_last_record(site):
    page = formats.decode_page(2, raw(site, "HGET", "journal", 2))
    raw(site, "HSET", "journal", 2, formats.encode_pages({2: page[:-1]})[2])


def cut_a_history_short(site):
    account, pools = formats.decode_account(raw(site, "HGET", "accounts", "p1"))
    account.latest_record, account.standings = 1, dict.fromkeys(pools)
    raw(site, "HSET", "accounts", "p1", formats.encode_accounts([account]))


DAMAGE = {
    "page gone": (("HDEL", "journal", 0), "history"),
    "page unreadable": (("HSET", "journal", 1, "junk"), "history"),
    "record changed": (change_a_record, "history"),
    "record gone": (drop_the_last_record, "history"),
    "history cut short": (cut_a_history_short, "account"),
    "account gone": (("HDEL", "accounts", "p1"), "account"),
    "game id gone": (("HDEL", "games", "s1-7"), "game id"),
    "game id astray": (("HSET", "games", "s1-7", 9999), "game id"),
    "game id too many": (("HSET", "games", "never played", 1), "total"),
    "event id gone": (("SREM", "event-ids", "first"), "event id"),
    "event id too many": (("SADD", "event-ids", "never sent"), "total"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_named_and_a_replay_mends_it(site, name):
    sets = (rating_set("cy", "fast", 1500, games=3, event_id=id_) for id_ in ("first", "second"))
    site.rate(*games(70), *sets, annulled("s1-3"))
    damage, what = DAMAGE[name]
    damage(site) if callable(damage) else raw(site, *damage)
    assert [d["what"] for d in site.cli("verify", "--json", status=1).json["details"]] == [what]
    advice = site.cli("verify", status=1).out
    assert all(words in advice for words in (what, "replay"))
    site.cli("replay")
    site.cli("verify")


def test_the_same_records_in_other_bytes_are_no_difference(site):
    site.rate(*games(40))
    plain = zstandard.decompress(raw(site, "HGET", "journal", 0))
    raw(site, "HSET", "journal", 0, zstandard.compress(plain, 19))
    site.cli("verify")


def test_what_is_applied_while_it_compares_is_no_difference(site):
    site.rate(*games(40))

    def go_on(stage, *_):
        if stage == "Comparing history":
            site.rate(game(), annulled("s1-3"))

    assert verify(site.realm, progress=go_on).differences == []
