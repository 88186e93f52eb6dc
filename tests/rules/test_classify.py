import pytest

from tests.support.events import NOON, Ledger, game


@pytest.mark.parametrize(
    ("fields", "game_class", "reason"),
    [
        ({"mode": "offline", "white_kind": "computer"}, "offline", "offline"),
        ({"mode": "Pass-and play", "white": None, "black": None}, "offline", "pass_and_play"),
        (
            {"black_kind": "computer", "black": None, "termination": "aborted"},
            "computer",
            "computer_seat",
        ),
        ({"termination": "abandoned", "result": "*", "half_moves": 0}, "abandoned", "abandoned"),
        ({"termination": "abandoned", "result": "draw"}, "abandoned", "abandoned"),
        ({"termination": "timeout takeover"}, "abandoned", "timeout_takeover"),
        ({"termination": "aborted", "result": None, "rated": None}, "aborted", "aborted"),
        ({"half_moves": 6, "termination": "resignation"}, "aborted", "too_few_moves"),
        ({"half_moves": 6, "rated": False}, "aborted", "too_few_moves"),
        ({"rated": "no", "white_kind": "guest", "half_moves": None}, "casual", "not_rated"),
        ({"white_kind": "guest", "white": None, "clock_seconds": None}, "casual", "guest"),
        ({"half_moves": 7, "termination": "timeout"}, "rated", "rated"),
    ],
)
def test_the_first_matching_row_decides(fields, game_class, reason):
    ledger = Ledger()
    assert ledger.verdict(game(**fields)) == (game_class, reason)
    assert bool(ledger.standings) == (game_class == "rated")


@pytest.mark.parametrize(
    ("ruleset", "half_moves", "game_class"),
    [
        ("playgridia", 0, "aborted"),
        ("playgridia", 1, "rated"),
        ("glicko2", 1, "aborted"),
        ("glicko2", 2, "rated"),
        ("elo", 0, "rated"),
        ("pawnly", None, "rated"),
    ],
)
def test_each_presets_minimum(ruleset, half_moves, game_class):
    assert Ledger(ruleset).verdict(game(half_moves=half_moves))[0] == game_class


@pytest.mark.parametrize(
    ("ruleset", "field"),
    [
        ("elo", "white"),
        ("elo", "black"),
        ("elo", "result"),
        ("elo", "rated"),
        ("petteia", "half_moves"),
        ("petteia", "clock_seconds"),
        ("pawnly", "ended_at"),
    ],
)
def test_what_a_rated_game_requires_is_never_guessed(ruleset, field):
    error = Ledger(ruleset).error(game(**{field: ""}))
    assert error.startswith(f"{field}: required")
    assert "send" in error


def test_nobody_plays_themselves():
    assert "same id" in Ledger().error(game(white=" 7", black=7))


@pytest.mark.parametrize(
    ("seconds", "reason"),
    [(59.999, "rate_limited"), (60, "rated"), (-59, "rate_limited"), (-60, "rated")],
)
def test_the_interval_reaches_both_ways(seconds, reason):
    ledger = Ledger("pawnly")
    ledger.apply(game(ended_at=NOON))
    assert ledger.verdict(game(white="cy", black="ana", ended_at=NOON + seconds))[1] == reason


def test_a_rate_limited_game_counts_for_neither_seat_and_starts_no_interval():
    ledger = Ledger("pawnly")
    ledger.apply(game(ended_at=NOON), game(black="cy", ended_at=NOON + 30))
    assert ("overall", "cy") not in ledger.standings
    assert ledger.verdict(game(black="cy", ended_at=NOON + 60))[0] == "rated"


def test_a_guest_is_rated_from_the_event_and_has_no_interval():
    ledger = Ledger("pawnly")
    guest = {"white_kind": "guest", "white_rating": 1400, "white_games": 30, "ended_at": NOON}
    white, black = ledger.apply(game(white=None, black_rating="ignored", **guest))
    assert (white["player_id"], white["guest"], white["new_rating"]) == (None, True, 1405)
    assert (black["opponent_id"], black["guest"], black["delta"]) == (None, False, -10)
    named = [game(white="visitor", black=account, **guest) for account in ("cy", "di")]
    assert ledger.deltas(*named) == [5, -10, 5, -10]
    assert "visitor" not in ledger.state.accounts
