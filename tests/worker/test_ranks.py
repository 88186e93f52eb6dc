import json

from rating_schemas import RankChanged
from tests.support.events import adopted, as_fields, correction, game, games, rating_set


def announcing(top):
    return adopted("elo", board={"announce_top": top})


def listed(**ratings):
    return [rating_set(who, "overall", rating, games=9) for who, rating in ratings.items()]


def rank_changes(site):
    found = [change for change in site.changes() if change["type"] == "rank.changed"]
    assert all(RankChanged(**each).model_dump() == each for each in found)
    return found


def moves(site, *events):
    before = len(rank_changes(site))
    site.rate(*events)
    return [(c["player_id"], c["old_rank"], c["new_rank"]) for c in rank_changes(site)[before:]]


def test_those_who_are_passed_hear_of_it(site):
    site.rate(*listed(a=1900, b=1800, c=1700, d=1600), ruleset="elo")
    assert moves(site, announcing(3)) == []
    assert moves(site, *listed(d=1850)) == [("d", None, 2), ("b", 2, 3), ("c", 3, None)]
    assert moves(site, *listed(d=1860)) == []
    assert moves(site, *listed(b=2000), *listed(b=1800)) == []
    hidden = correction("player.hidden", player_id="a")
    assert moves(site, hidden) == [("d", 2, 1), ("b", 3, 2), ("c", None, 3), ("a", 1, None)]


def test_a_tied_group_shares_a_rank_unless_it_is_too_large(site):
    site.rate(announcing(2), *listed(a=1900), ruleset="elo")
    assert {*moves(site, *listed(b=1500, c=1500, d=1500))} == {(who, None, 2) for who in "bcd"}
    assert {*moves(site, *listed(e=1500))} == {(who, 2, None) for who in "bcd"}


def test_each_players_events_chain_and_end_at_the_board_even_across_a_replay(site):
    site.rate(announcing(4), game(white='d/"é\\'), ruleset="elo")
    log = games(1300, players=12)
    site.rate(*log[:1200])
    site.redis.zadd(site.key("board:overall"), {"p1": 9000})
    site.rate(*log[1200:1201])
    site.cli("replay")
    for at in range(1201, 1300, 33):
        site.rate(*log[at : at + 33])
    ranks, changes = {}, rank_changes(site)
    for change in changes:
        assert change["old_rank"] == ranks.get(change["player_id"]) != change["new_rank"]
        ranks[change["player_id"]] = change["new_rank"]
    top = {r.player_id: r.rank for r in site.client.leaderboard("overall").rows if r.rank <= 4}
    assert {who: rank for who, rank in ranks.items() if rank} == top
    assert len({change["event_id"] for change in changes}) == len(changes) > 10


def test_a_quiet_import_announces_no_rank(site):
    site.rate(announcing(10), ruleset="elo")
    site.rate(*([*as_fields(each), b"quiet_import", b"1"] for each in games(50)))
    assert site.changes() == []
    assert moves(site, *listed(newcomer=100)) == [("newcomer", None, 9)]
    assert json.loads(site.redis.get(site.key("ruleset")))["board"]["announce_top"] == 10
