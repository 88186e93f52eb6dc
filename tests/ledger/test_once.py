from dataclasses import replace

import pytest

from rating_worker.rules.loading import load_ruleset
from tests.support.events import NOON, Ledger, correction, game, rating_set


def test_a_repeat_changes_nothing_however_it_is_spelled():
    ledger = Ledger()
    ledger.apply(game("1"))
    before = ledger.standings
    assert ledger.apply(game(1, result="1-0", rated="yes", half_moves=None, clock_seconds=9)) == []
    assert (ledger.standings, ledger.counts) == (before, {"rated": 1, "duplicate": 1})


@pytest.mark.parametrize(
    "other",
    [
        {"white": "cy"},
        {"result": "draw"},
        {"rated": False},
        {"termination": "timeout"},
        {"result": None},
    ],
)
def test_a_repeat_that_differs_is_a_conflict_and_the_first_stands(other):
    ledger = Ledger()
    ledger.apply(game("g"))
    assert "game.corrected" in ledger.error(game("g", **other))
    assert ledger.standing("ana", "fast").rating == 1220


def test_an_unrated_game_uses_up_its_id_but_a_rejected_one_does_not():
    ledger = Ledger()
    assert ledger.deltas(game("a", rated=None), game("a")) == [20, -20]
    assert ledger.apply(game("b", half_moves=2), game("b")) == []


def test_form_is_checked_before_repeats():
    ledger = Ledger()
    ledger.apply(game("g"))
    assert ledger.error(game("g", half_moves="many")).startswith("half_moves")


def test_an_event_id_counts_once_across_types():
    ledger = Ledger()
    ledger.apply(
        rating_set("ana", "fast", 1500, games=3, event_id="e"),
        correction("player.hidden", player_id="ana", event_id="e"),
    )
    assert (ledger.boards, ledger.counts["duplicate"]) == ({("fast", "ana"): 1500}, 1)


def test_a_listed_type_is_ignored():
    ledger = Ledger(replace(load_ruleset("elo"), ignore_event_types=("chat.sent",)))
    ledger.apply({"type": "Chat.Sent"}, [b"type", b"chat.sent", b"data", b"hi"], {"type": "other"})
    assert ledger.counts == {"ignored": 2, "rejected": 1}


def test_a_realm_has_at_most_100_pools():
    ledger = Ledger("playgridia")
    ledger.apply(*(game(game=f"game{number}") for number in range(99)))
    assert "at most 100 pools" in ledger.error(game(game="one-more"))
    assert "at most 100 pools" in ledger.error(rating_set("ana", "one-more", 900, games=1))
    assert len(ledger.apply(game(game="game7"))) == 4


def test_the_whole_announcement():
    ledger = Ledger()
    ledger.now = NOON
    assert ledger.apply(game("g:1", result="draw", ended_at=None))[1] == {
        "type": "rating.changed",
        "event_id": "game:fast:black:g:1",
        "player_id": "ben",
        "pool": "fast",
        "guest": False,
        "old_rating": 1200,
        "new_rating": 1200,
        "delta": 0,
        "games": 1,
        "provisional": True,
        "old_peak": 1200,
        "was_provisional": True,
        "cause": "game",
        "game_id": "g:1",
        "seat": "black",
        "opponent_id": "ana",
        "score": 0.5,
        "occurred_at": "2026-03-25T12:00:00Z",
        "log_id": f"{NOON}000-1",
    }
