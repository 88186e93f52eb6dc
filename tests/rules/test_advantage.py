import pytest

from tests.support.events import Ledger, correction, game, ruleset, side, table


def home_and_margin():
    elo = ruleset("elo").definition()["elo"] | {"margin_weight": 0.6}
    return Ledger(ruleset("elo", first_side_advantage=60, elo=elo))


@pytest.mark.parametrize(
    ("fields", "delta"),
    [
        ({}, 17),  # 40 x (1 - 0.5855)
        ({"result": "black"}, -23),
        ({"neutral": "TRUE"}, 20),
        ({"white_score": 1, "black_score": 0}, 17),
        ({"white_score": 0, "black_score": 0, "result": "draw"}, -3),
        ({"white_score": "4", "black_score": 0}, 30),  # times 1 + 0.6 x ln 4
        ({"white_score": -6, "black_score": -2, "neutral": True}, 37),
    ],
)
def test_advantage_and_margin_under_elo(fields, delta):
    assert home_and_margin().deltas(game(**fields)) == [delta, -delta]


def test_neither_applies_to_sides():
    event = table(side(1, "ana"), side(2, "ben"), white_score=9, black_score=0)
    assert home_and_margin().deltas(event) == [20, -20]


@pytest.mark.parametrize(
    "fields",
    [{"white_score": "6-4", "black_score": 1}, {"black_score": 2}, {"neutral": "Wembley"}],
)
def test_only_a_ruleset_that_reads_a_field_refuses_a_bad_value(fields):
    assert home_and_margin().error(game(**fields)).startswith(("white_score: ", "neutral: "))
    assert Ledger("elo").deltas(game(**fields)) == [20, -20]


def test_under_glicko2_the_advantage_counts_as_rating_and_outlasts_a_correction():
    ledger, first = Ledger(ruleset("glicko2", first_side_advantage=100)), game(result="draw")
    home, away = ledger.deltas(first)
    assert home == -away < 0
    assert ledger.deltas(correction("game.corrected", **first | {"neutral": True})) == [away, home]
