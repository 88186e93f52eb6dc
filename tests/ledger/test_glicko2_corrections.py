import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.events import Ledger, annulled, correction, game, games, rating_set

RESULTS = ["white", "black", "draw"]


def corrected(event, **changes):
    return correction("game.corrected", **event | changes)


def numbers(ledger):
    return {key: standing | {"log_id": None} for key, standing in ledger.standings.items()}


def after(*events):
    ledger = Ledger("glicko2")
    ledger.apply(*events)
    assert not ledger.errors
    return ledger


def test_identical_corrections_leave_a_newcomer_as_they_were():
    first = game()
    ledger = after(first)
    before = ledger.standings
    for _ in range(5):
        assert ledger.deltas(corrected(first)) == []
    assert ledger.standings == before
    ana = ledger.standing("ana", "blitz")
    assert (ana.rating, round(ana.deviation)) == (1741, 397)


@settings(max_examples=20)
@given(st.integers(0, 99), st.sampled_from(RESULTS), st.booleans())
def test_a_corrected_latest_game_is_as_if_it_had_been_right(seed, result, annul_first):
    *earlier, last = games(12, players=3, seed=seed)
    annulment = [annulled(last["game_id"])] * annul_first
    mended = after(*earlier, last, *annulment, corrected(last, result=result))
    assert numbers(mended) == numbers(after(*earlier, last | {"result": result}))


@settings(max_examples=20)
@given(st.integers(0, 99))
def test_annulling_the_latest_games_restores_everything(seed):
    log = games(15, players=2, seed=seed)
    undone = after(*log, *(annulled(each["game_id"]) for each in log[:9:-1]))
    assert numbers(undone) == numbers(after(*log[:10]))


def test_correcting_an_older_game_moves_only_points():
    first = game()
    ledger = after(first, game(result="black"), game(result="draw"))
    before = ledger.standings
    ledger.apply(corrected(first))
    assert ledger.standings == before

    assert ledger.deltas(corrected(first, result="black")) == [-482, 482]
    was, now = before["blitz", "ana"], ledger.standings["blitz", "ana"]
    assert (now["deviation"], now["volatility"]) == (was["deviation"], was["volatility"])
    assert (now["games"], now["wins"], now["losses"]) == (3, 0, 2)


@pytest.mark.parametrize("order", [1, -1])
def test_a_player_whose_games_are_all_annulled_is_provisional_again(order):
    log = games(60, players=2)
    ledger = after(*log)
    assert ledger.boards
    ledger.apply(*(annulled(each["game_id"]) for each in log[::order]))
    assert not ledger.boards
    for standing in ledger.standings.values():
        assert (standing["rating"], standing["deviation"], standing["games"]) == (1500, 500, 0)
        assert standing["provisional"]


def test_undoing_a_game_keeps_a_rating_that_was_set_since():
    ledger = after(game("g"), rating_set("ana", "blitz", 2000))
    ledger.apply(annulled("g"))
    assert ledger.standing("ana", "blitz").rating == 2000 - 241
