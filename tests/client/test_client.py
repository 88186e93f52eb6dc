import json
import threading

import pytest

from rating_schemas import GameEnded, RatingChanged
from rating_worker import LocalRatings, NotFound, RatingError
from tests.support.events import PRESETS, Ledger, adopted, annulled, game, games, rating_set
from tests.support.servers import until


def receive(site, count, **options):
    received, stop = [], threading.Event()

    def handle(change):
        received.append(change)
        if len(received) == count:
            stop.set()

    watchdog = threading.Timer(30, stop.set)
    watchdog.start()
    site.client.subscribe("mailer", handle, stop=stop, **options)
    watchdog.cancel()
    return received


def test_an_emitted_game_comes_back_as_changes_which_are_then_acknowledged(site):
    log_id = site.client.emit(GameEnded(**game()))
    site.rate()
    assert [(c.player_id, c.delta, c.log_id) for c in receive(site, 2)] == [
        ("ana", 20, log_id),
        ("ben", -20, log_id),
    ]
    assert site.redis.xpending(site.key("changes"), "mailer")["pending"] == 0


@pytest.mark.parametrize("successor", [{"consumer": "first"}, {"reclaim_seconds": 0}])
def test_a_change_whose_handler_failed_comes_again(site, successor):
    site.rate(game())
    with pytest.raises(ZeroDivisionError):
        site.client.subscribe("mailer", lambda change: 1 / 0, consumer="first")
    assert [change.player_id for change in receive(site, 2, **successor)] == ["ana", "ben"]


def test_unknown_types_fields_and_causes_are_skipped(site):
    site.rate(game())
    known = site.changes()[0]
    site.redis.delete(site.key("changes"))
    site.redis.xadd(site.key("changes"), {"type": "badge.won", "data": "{}"})
    for change in (known | {"cause": "decay"}, known | {"new_field": 1}):
        site.redis.xadd(site.key("changes"), {"type": change["type"], "data": json.dumps(change)})
    assert receive(site, 1) == [RatingChanged(**known)]


def test_a_subscriber_outlasts_a_restart_of_redis(own_site):
    received = []
    listener = threading.Thread(target=lambda: received.extend(receive(own_site, 2)))
    listener.start()
    until(lambda: own_site.redis.xinfo_groups(own_site.key("changes")))
    own_site.server.kill()
    own_site.server.start()
    own_site.rate(game())
    listener.join()
    assert len(received) == 2


def test_equal_ratings_share_a_rank_on_any_page(site):
    ratings = {"a": 1300, "b": 1300, "c": 1250, "d": 1250, "e": 1250, "f": 900}
    site.rate(*(rating_set(who, "fast", rating, games=1) for who, rating in ratings.items()))
    whole = site.client.leaderboard("fast").rows
    assert [row.rank for row in whole] == [1, 1, 3, 3, 3, 6]
    for offset in range(7):
        assert site.client.leaderboard("fast", limit=2, offset=offset).rows == whole[offset:][:2]
    assert site.client.leaderboard("fast", limit=3, around="d").rows == whole[2:5]
    assert site.client.player("c").ranks == {"fast": 3}


def test_the_latest_name_from_a_rated_game_is_shown(site):
    site.rate(game(white_name="One"), game(white_name="Two"), game(white_name="X", rated=False))
    site.rate(game())
    assert [row.name for row in site.client.leaderboard("fast").rows] == ["Two", "ben"]


def test_history_has_a_row_for_each_pool_and_pages_of_any_size_agree(site):
    site.rate(game("g"), game(rated=False), game(termination="aborted"), ruleset="playgridia")
    site.rate(adopted("playgridia"), annulled("g"), rating_set("ana", "overall", 900))
    whole = site.client.history("ana").rows
    assert [(row.class_, row.pool, row.delta) for row in whole] == [
        ("set", "overall", 100),
        ("annulment", "overall", -20),
        ("annulment", "chess", -20),
        ("ruleset", None, 0),
        ("casual", None, 0),
        ("rated", "overall", 20),
        ("rated", "chess", 20),
    ]
    for size in (1, 2, 3):
        page = site.client.history("ana", limit=size)
        rows = page.rows
        while page.next_cursor:
            page = site.client.history("ana", limit=size, cursor=page.next_cursor)
            rows = rows + page.rows
        assert rows == whole


@pytest.mark.parametrize("preset", PRESETS)
def test_every_explanation_ends_in_what_was_announced_even_after_new_rules(site, preset):
    site.rate(*games(80, players=4), adopted(preset, largest_change=1), ruleset=preset)
    for change in site.changes():
        (seat,) = [
            each
            for each in site.client.game(change["game_id"]).changes
            if (each.seat, each.pool) == (change["seat"], change["pool"])
        ]
        delta = f"{change['delta']:+}" if change["delta"] else "0"
        ending = f"{change['old_rating']} to {change['new_rating']} ({delta})."
        assert seat.steps[-1].endswith(ending)


def test_a_preview_is_what_then_happens(site):
    site.rate(*games(60, players=3))
    mine, theirs = site.client.preview("p0", "new").pools["fast"]
    site.rate(game(white="p0", black="new"))
    assert [change["delta"] for change in site.changes()[-2:]] == [mine.win, theirs.loss]


def test_nothing_is_at_stake_against_a_computer(site):
    site.rate(rating_set("bot", "fast", 2500, kind="computer"))
    mine, _ = site.client.preview("ana", "bot").pools["fast"]
    assert (mine.win, mine.draw, mine.loss) == (0, 0, 0)


def test_what_is_unknown_is_not_found(site):
    with pytest.raises(NotFound, match="no ratings yet"):
        site.client.player("ana")
    site.rate(game())
    for look_up in (site.client.player, site.client.game, site.client.leaderboard):
        with pytest.raises(NotFound):
            look_up("Ana")


@pytest.mark.parametrize("preset", ["petteia", "pawnly", "playgridia", "elo"])
def test_pass_and_play_has_the_workers_arithmetic(preset):
    local, played = LocalRatings(preset), games(100, players=3)
    changes = [c for g in played for c in local.record(g["white"], g["black"], g["result"])]
    assert [change.delta for change in changes] == Ledger(preset).deltas(*played)
    last = [change for change in changes if change.pool == changes[0].pool][-1]
    assert local.standing(last.player_id).rating == last.new_rating
    with pytest.raises(RatingError, match="send white, black or draw"):
        local.record("ana", "ben", "ana")


async def coroutine_handler(change):
    pass


def generator_handler(change):
    yield


class CoroutineObject:
    async def __call__(self, change):
        pass


@pytest.mark.parametrize(
    "handler",
    [coroutine_handler, generator_handler, CoroutineObject(), lambda c: coroutine_handler(c)],
)
def test_a_handler_that_would_never_run_is_refused_and_costs_no_change(site, handler):
    site.rate(game())
    with pytest.raises(TypeError, match="handler"):
        site.client.subscribe("mailer", handler, consumer="one")
    assert [change.player_id for change in receive(site, 2, consumer="one")] == ["ana", "ben"]


def test_an_integer_is_the_same_id_as_its_digits_in_every_look_up(site):
    client = site.client
    client.emit(GameEnded(**game(1, white=7, black=8)))
    site.rate()
    for look_up in (client.player, client.history, lambda id_: client.preview(id_, 8)):
        assert look_up(7) == look_up("7")
    assert client.game(1).white == "7"
    assert client.leaderboard("fast", around=8, limit=1).rows[0].player_id == "8"
    assert client.standings("fast", [7, 9]) == {7: client.player(7).pools["fast"], 9: None}
    for mistake in (lambda: client.player(None), lambda: client.standings("fast", 7)):
        with pytest.raises(RatingError, match="Give a"):
            mistake()
