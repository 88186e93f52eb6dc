import random
import time

import pytest
from fastapi.testclient import TestClient

from rating_worker import LocalRatings, RatingError
from rating_worker.web.app import create_app
from tests.support.events import PRESETS, adopted, correction, game, games, rating_set

RATINGS = {"a": 1300, "b": 1300, "c": 1250, "d": 1250, "e": 1190, "f": 900, "shy": 1260}


@pytest.fixture
def club(site):
    events = [rating_set(who, "fast", rating, games=50) for who, rating in RATINGS.items()]
    site.rate(*events, correction("player.hidden", player_id="shy"))
    return site


def ranked(board):
    return [(row.rank, row.player_id) for row in board.rows]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_walkout_costs_what_the_preview_said(site, preset):
    site.rate(*games(30, players=3), ruleset=preset)
    foreseen = site.client.preview("p0", "p1").pools
    site.rate(game("g", "p0", "p1", "black", termination="walkout", ended_at=time.time()))
    for change in site.client.game("g").changes:
        leaver, winner = foreseen[change.pool]
        assert change.delta == (leaver.walkout if change.seat == "white" else winner.win)
        assert leaver.expected_score + winner.expected_score == pytest.approx(1)


def test_expected_scores_of_players_teams_and_a_field(club):
    def expected(*sides):
        stakes = club.client.preview(*sides, pool="fast").pools["fast"]
        return [(each.side, round(each.expected_score, 4)) for each in stakes]

    assert expected("a", "f") == [(1, 0.9091), (2, 0.0909)]
    assert expected(["a", "f"], ["b"]) == [(1, 0.2403), (1, 0.2403), (2, 0.7597)]
    assert expected("a", "b", "f") == [(1, 0.7045), (2, 0.7045), (3, 0.0909)]


@pytest.mark.parametrize(
    "sides", [(["a"], []), (["a", "b"], ["c", "a"]), ("a", None), (range(200), "a"), range(101)]
)
def test_sides_that_no_game_could_have_are_refused(club, sides):
    with pytest.raises(RatingError, match="Give"):
        club.client.preview(*sides)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("teams", [["ab", "cd"], ["a", "bc", "d", "ef"]])
def test_every_figure_for_sides_is_what_such_a_game_then_moves(preset, teams):
    def after_some_games():
        local = LocalRatings(preset)
        for white, black in ["ab", "ab", "ac", "da", "de", "df", "db", "dc"] * 3:
            local.record(white, black, "white")
        return local

    pool = LocalRatings(preset).record("a", "b", "draw")[0].pool
    stakes = after_some_games().preview(*map(list, teams)).pools[pool]
    endings = {"win": (1, 2), "draw": (1, 1), "loss": (2, 1), "walkout": (2, 1)}
    for each in stakes[1:3]:
        for name, (mine, others) in endings.items():
            left = each.player_id * (name == "walkout")
            sides = [
                {
                    "players": [{"id": who, "left": who == left} for who in team],
                    "place": mine if each.player_id in team else others,
                }
                for team in teams
            ]
            changes = after_some_games().record(sides=sides)
            moved = {change.player_id: change.delta for change in changes if change.pool == pool}
            # Under some presets, uneven sides make a casual game.
            assert moved.get(each.player_id, 0) == getattr(each, name)


def test_the_first_seat_has_the_advantage_and_sides_have_none(site):
    site.rate(adopted("elo", first_side_advantage=400), ruleset="elo")
    lineups = [("a", "b"), (["a"], ["b"])]
    chances = [site.client.preview(*each).pools["overall"][0].expected_score for each in lineups]
    assert chances == pytest.approx([10 / 11, 0.5])


def test_every_look_up_takes_the_current_season(site):
    seasons = {"first": "2020-01-01", "months": 12, "carry_over": 0.5}
    site.rate(adopted("elo", seasons=seasons), game(ended_at="2020-06-01T00:00:00Z"), ruleset="elo")
    client, current = site.client, "overall@current"
    ((season, (ana, _)),) = client.preview("ana", "ben", pool=current).pools.items()
    site.rate(game(ended_at=time.time()))
    assert (ana.rating, client.standings(current, ["ana"])["ana"].rating) == (1510, 1510 + ana.win)
    assert [each.pool for each in client.pools()] == ["overall", season, "overall@2020-01"]
    assert client.friends(current, ["ana"]).pool == client.nearby(current, 1500).pool == season
    web = TestClient(create_app(site.realm, public=False))
    query = {"id": "ana", "rating": 1500, "first": "ana", "second": "ben"}
    for route in ("leaderboard", "standings", "friends", "nearby", "preview"):
        now, named = (
            web.get(f"/v1/{route}", params=query | {"pool": p}) for p in (current, season)
        )
        assert (now.status_code, now.json()) == (200, named.json())
    for command in (["friends", current, "ana"], ["nearby", current, 1500]):
        assert str(1510 + ana.win) in site.cli(*command).out


def test_a_head_to_head_by_the_client_and_the_api(site):
    site.rate(game(black=7), game(black=7, termination="aborted"), game())
    found = site.client.history("ana", opponent=7, all_classes=True)
    assert [row.class_ for row in found.rows] == ["aborted", "rated"]
    assert found.head_to_head.wins == 1
    web = TestClient(create_app(site.realm, public=False))
    answer = web.get("/v1/history?id=ana&opponent=7&all_classes=true").json()
    assert answer == found.model_dump(mode="json")


def test_pass_and_play_foresees_its_own_games():
    local = LocalRatings("elo")
    local.record("ana", "ben", "white")
    ana, ben = local.preview("ana", "ben").pools["overall"]
    assert [change.delta for change in local.record("ana", "ben", "black")] == [ana.loss, ben.win]


def test_friends_are_ranked_among_themselves(club):
    board = club.client.friends("fast", ["f", "c", "nobody", "d", "shy", "c"])
    assert (ranked(board), board.players) == ([(1, "d"), (1, "c"), (3, "f")], 3)
    assert club.client.friends("fast", []).rows == []


def test_nearby_gives_the_closest_with_their_ranks_on_the_board(club):
    board = club.client.nearby("fast", 1240, within=50)
    assert (ranked(board), board.players) == ([(3, "d"), (3, "c"), (5, "e")], 3)
    whole, dice = club.client.leaderboard("fast").rows, random.Random(1)
    for _ in range(60):
        rating, within, limit = dice.randrange(850, 1400, 10), dice.randrange(0, 400, 10), 3
        board = club.client.nearby("fast", rating, within=within, limit=limit)
        gaps = sorted(gap for row in whole if (gap := abs(row.rating - rating)) <= within)
        assert sorted(abs(row.rating - rating) for row in board.rows) == gaps[:limit]
        assert board.players == len(gaps)
        assert [row.rank for row in board.rows] == [
            row.rank for row in whole[board.offset :][: len(board.rows)]
        ]


def test_the_client_the_api_and_the_commands_agree(club):
    web, client = TestClient(create_app(club.realm, public=False)), club.client
    for found, route, command in [
        (client.friends("fast", ["a", "e"]), "friends?pool=fast&id=a&id=e", "friends fast a e"),
        (client.nearby("fast", 1200), "nearby?pool=fast&rating=1200", "nearby fast 1200"),
        (client.preview(["a", 7], ["c"]), 'preview?sides=[["a",7],["c"]]', "preview a 7 vs c"),
        (client.preview("a", "b", "c"), 'preview?sides=[["a"],["b"],["c"]]', "preview a b c"),
        (client.preview("a", "c"), "preview?first=a&second=c", "preview a VS c"),
    ]:
        expected = found.model_dump(mode="json")
        assert web.get(f"/v1/{route}").json() == expected
        assert club.cli(*command.split(), "--json").json == expected.get("rows", expected)
        assert "Rating" in club.cli(*command.split()).out
    pools = [{"pool": "fast", "players": 6}, {"pool": "slow", "players": 0}]
    assert [pool.model_dump() for pool in client.pools()] == pools
    assert web.get("/v1/pools").json() == club.cli("pools", "--json").json == pools
    assert "each side" in club.cli("preview", "a", "b", "vs", status=2).err
    for query in ("first=a", "sides=a,b", 'first=a&sides=[["b"],["c"]]', "sides=" + "[" * 5000):
        assert web.get(f"/v1/preview?{query}").status_code == 422
