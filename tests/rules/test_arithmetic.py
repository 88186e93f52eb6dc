import csv
from dataclasses import replace
from pathlib import Path

import pytest

from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.models.base import whole
from tests.support.events import Ledger, game, rating_set


def seated(ruleset, white, black, **white_extra):
    """Two players, each given as (rating, games), in the pool that a five-minute game moves."""
    ledger = Ledger(ruleset)
    for pool in ledger.state.ruleset.pools.of("chess", 300, 0):
        ledger.apply(
            rating_set("ana", pool, white[0], games=white[1], **white_extra),
            rating_set("ben", pool, black[0], games=black[1]),
        )
    return ledger


def test_every_worked_example():
    """`published` rows are from the sites' own help pages; `derived` ones follow from the rules."""
    with Path(__file__).with_name("worked-examples.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 23
    for row in rows:
        seats = [(int(row[f"{s}_rating"]), int(row[f"{s}_games"])) for s in ("white", "black")]
        played = game(result=row["result"], termination=row["termination"])
        deltas = seated(row["ruleset"], *seats).deltas(played)
        assert deltas[:2] == [int(row["white_delta"]), int(row["black_delta"])], row


@pytest.mark.parametrize(
    ("ruleset", "white", "black", "result", "deltas"),
    [
        pytest.param("petteia", (1200, 14), (1200, 15), "white", [20, -10], id="K by games"),
        pytest.param("petteia", (2000, 50), (1999, 50), "white", [5, -10], id="K by rating"),
        pytest.param("petteia", (2100, 3), (2100, 50), "white", [20, -5], id="first tier wins"),
        pytest.param("petteia", (1550, 50), (1500, 50), "draw", [-1, 1], id="no bonus at 50"),
        pytest.param("petteia", (1551, 50), (1500, 50), "white", [9, -9], id="bonus at 51"),
        pytest.param("petteia", (1590, 50), (1500, 50), "white", [8, -7], id="rounded once"),
        pytest.param("petteia", (1800, 50), (1200, 50), "white", [5, -1], id="bonus at most 4"),
        pytest.param("petteia", (1500, 50), (1300, 50), "draw", [-3, 5], id="bonus for a draw"),
        pytest.param("petteia", (1500, 50), (1300, 50), "black", [-15, 15], id="none for a loss"),
        pytest.param("pawnly", (1200, 29), (1200, 30), "white", [20, -10], id="K after 30"),
        pytest.param("pawnly", (2400, 50), (2399, 50), "white", [5, -10], id="K at 2400"),
        pytest.param("elo", (-(10**6), 50), (10**6, 50), "white", [20, -10], id="widest gap"),
    ],
)
def test_boundaries(ruleset, white, black, result, deltas):
    assert seated(ruleset, white, black).deltas(game(result=result)) == deltas


def test_k_stays_low_once_the_peak_has_reached_2400():
    assert seated("elo", (2300, 50), (2300, 50), peak=2400).deltas(game()) == [5, -10]
    assert seated("elo", (2300, 50), (2300, 50), peak=2399).deltas(game()) == [10, -10]


def test_petteias_k_rises_again_under_2000():
    assert seated("petteia", (1990, 50), (1990, 50), peak=2200).deltas(game()) == [10, -10]


@pytest.mark.parametrize(
    ("points", "rounded"), [(0.5, 1), (-0.5, -1), (2.5, 3), (-2.5, -3), (0.499, 0), (-1.499, -1)]
)
def test_halves_round_away_from_zero(points, rounded):
    assert whole(points) == rounded


def test_the_cap_applies_and_then_the_floor():
    rules = replace(load_ruleset("elo"), largest_change=12, lowest_rating=1495)
    assert Ledger(rules).deltas(game()) == [12, -5]


def test_a_walkout_costs_more_only_under_playgridia():
    assert Ledger("playgridia").deltas(game(termination="walkout")) == [20, -35, 20, -35]
    assert Ledger("petteia").deltas(game(termination="walkout")) == [20, -20]
    near_floor = seated("playgridia", (800, 0), (10, 50))
    assert near_floor.deltas(game(termination="walkout")) == [20, -10, 20, -10]


@pytest.mark.parametrize(
    ("ruleset", "clock", "increment", "pool"),
    [
        ("petteia", 600, 0, "fast"),
        ("petteia", 600.5, 0, "slow"),
        ("petteia", 200, 10, "fast"),
        ("petteia", 201, 10, "slow"),
        ("petteia", 0, 1, "fast"),
        ("petteia", 0, 0, "slow"),
        ("glicko2", 179, 0, "bullet"),
        ("glicko2", 140, 1, "blitz"),
        ("glicko2", 479, 0, "blitz"),
        ("glicko2", 480, 0, "rapid"),
        ("glicko2", 1500, 0, "classical"),
        ("glicko2", 21_599, 0, "classical"),
        ("glicko2", 21_600, 0, "correspondence"),
        ("glicko2", 0, 0, "correspondence"),
    ],
)
def test_pools_by_speed(ruleset, clock, increment, pool):
    changes = Ledger(ruleset).apply(game(clock_seconds=clock, increment_seconds=increment))
    assert [change["pool"] for change in changes] == [pool, pool]


def test_each_pool_has_its_own_count_and_rating():
    ledger = seated("petteia", (1900, 50), (1900, 50))
    assert ledger.deltas(game(clock_seconds=1800)) == [20, -20]
    assert ledger.standing("ana", "slow").games == 1
    assert ledger.standing("ana", "fast").rating == 1900


def test_playgridia_moves_overall_and_the_games_own_pool():
    ledger = Ledger("playgridia")
    ledger.apply(game(game="Go"), game())
    ratings = {pool: s["rating"] for (pool, who), s in ledger.standings.items() if who == "ana"}
    assert ratings == {"overall": 840, "go": 820, "chess": 820}


@pytest.mark.parametrize(("ruleset", "games"), [("petteia", 15), ("pawnly", 30), ("elo", 30)])
def test_a_rating_is_established_by_the_last_game_of_the_first_tier(ruleset, games):
    white, black = seated(ruleset, (1200, games - 1), (1200, games - 2)).apply(game())
    assert (white["was_provisional"], white["provisional"]) == (True, False)
    assert (black["was_provisional"], black["provisional"]) == (True, True)


def test_the_starting_rating_counts_toward_the_peak():
    ledger = Ledger("playgridia")
    ledger.apply(game())
    loser = ledger.standing("ben", "overall")
    assert (loser.rating, loser.peak, loser.losses, loser.provisional) == (780, 800, 1, False)


@pytest.mark.parametrize("rating", [-5000, 19, 20, 3979, 3980, 5000])
def test_only_the_difference_in_ratings_matters(rating):
    changes = seated("petteia", (rating, 0), (rating, 0)).apply(game())
    assert [change["new_rating"] for change in changes] == [rating + 20, rating - 20]
