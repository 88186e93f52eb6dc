import csv
import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.models.glicko2_maths import Skill, update, weigh
from rating_worker.rules.seats import duel
from tests.support.events import NOON, Ledger, correction, game, rating_set

DAY = 86_400


def test_glickmans_example():
    results = [(Skill(1400, 30, 0.06), 1), (Skill(1550, 100, 0.06), 0), (Skill(1700, 300, 0.06), 0)]
    rating, deviation, _ = update(Skill(1500, 200, 0.06), weigh(1500, results), tau=0.5, periods=1)
    assert (round(rating, 2), round(deviation, 2)) == (1464.05, 151.52)


def test_every_vector_through_the_whole_fold():
    """The figures are from the tests of lichess-org/scalachess (MIT)."""
    with Path(__file__).with_name("glicko2-vectors.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 18
    for row in rows:
        ledger = Ledger("glicko2")
        mine = {"deviation": row["rd"], "volatility": row["volatility"]}
        result = {"1": "white", "0": "black", "0.5": "draw"}[row["score"]]
        change, _ = ledger.apply(
            rating_set("ana", "blitz", row["rating"], games=9, **mine),
            rating_set("ben", "blitz", row["opp_rating"], games=9, deviation=row["opp_rd"]),
            game(result=result),
        )
        fields = {"exact_rating": "rating", "deviation": "rd", "volatility": "volatility"}
        for ours, theirs in fields.items():
            expected, tolerance = float(row[f"new_{theirs}"]), float(row[f"tol_{theirs}"])
            assert change[ours] == pytest.approx(expected, abs=tolerance), row
        assert change["new_rating"] == round(change["exact_rating"])


def established(idle_seconds):
    ledger = Ledger("glicko2")
    ledger.apply(*(rating_set(p, "blitz", 1500, games=99, deviation=60) for p in ("ana", "ben")))
    ledger.apply(game(result="draw", ended_at=NOON))
    before = ledger.standing("ana", "blitz")
    ledger.apply(game(result="draw", ended_at=NOON + idle_seconds))
    return before, ledger.standing("ana", "blitz"), ledger


def test_deviation_grows_only_with_the_time_between_games():
    before, at_once, _ = established(0)
    assert at_once.deviation < before.deviation
    assert established(-30 * DAY)[1].deviation == at_once.deviation

    before, after, _ = established(100 * DAY)
    grown = math.sqrt(before.deviation**2 + 21.436 * (before.volatility * 173.7178) ** 2)
    idle = Skill(1500, grown, before.volatility)
    _, deviation, _ = update(idle, weigh(1500, [(idle, 0.5)]), tau=0.75)
    assert after.deviation == pytest.approx(deviation)


def test_a_provisional_rating_is_off_the_board():
    ledger = Ledger("glicko2")
    ledger.apply(
        rating_set("sure", "blitz", 1500, games=1, deviation=109.99),
        rating_set("unsure", "blitz", 1500, games=99, deviation=110),
    )
    assert ledger.boards == {("blitz", "sure"): 1500}
    assert ("blitz", "ana") not in established(900 * DAY)[2].boards


def test_the_cap_and_the_floor():
    ledger = Ledger("glicko2")
    ledger.apply(
        rating_set("ana", "blitz", 500, games=0),
        rating_set("ben", "blitz", 3000, games=0),
        rating_set("cy", "blitz", 410, games=0),
        rating_set("di", "blitz", 400, games=0),
    )
    assert ledger.deltas(game()) == [700, -700]
    assert ledger.deltas(game(white="di", black="cy"))[1] == -10


def test_250_000_games_between_two_players_stay_finite():
    rules, dice = load_ruleset("glicko2"), random.Random(1)
    model, results = rules.model, {1: "white", 0.5: "draw", 0: "black"}
    a = b = model.start()
    at = datetime(2026, 1, 1, tzinfo=UTC)
    for number in range(250_000):
        # Long streaks, then reversals, are what drives the volatility up.
        score = dice.choice([0, 0.5, 1]) if number % 3000 < 1000 else number // 3000 % 2
        at += timedelta(minutes=dice.choice([0, 5, 600]))
        a, b = model.rate([a, b], duel(results[score]), at, "")
        assert 400 <= a.exact_rating < 100_000
        assert 45 <= a.deviation <= 500
        assert 0 < a.volatility <= 0.1


@pytest.mark.parametrize("ended_at", ["2062-03-25T12:00:00Z", NOON + DAY + 1])
def test_a_game_dated_in_the_future_has_its_entrys_time(ended_at):
    def after_a_pause(first):
        ledger = Ledger("glicko2")
        ledger.now = NOON
        ledger.apply(first)
        ledger.now = NOON + 100 * DAY
        ledger.apply(correction("game.corrected", **first), game(ended_at=ledger.now))
        return ledger.standings

    assert after_a_pause(game(ended_at=ended_at)) == after_a_pause(game(ended_at=NOON))
    assert after_a_pause(game(ended_at=NOON + DAY)) != after_a_pause(game(ended_at=NOON))


def test_a_correction_without_an_end_keeps_its_games_time():
    ledger, first = Ledger("glicko2"), game(ended_at=NOON)
    ledger.apply(first, correction("game.corrected", **first | {"ended_at": None}))
    assert ledger.standing("ana", "blitz").played_at == datetime.fromtimestamp(NOON, UTC)
