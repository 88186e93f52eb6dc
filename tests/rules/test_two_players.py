from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rating_worker.rules.seats import duel
from rating_worker.rules.standing import Standing
from tests.support.events import ruleset

NOW = datetime(2026, 3, 1, tzinfo=UTC)
ratings = st.integers(0, 3000) | st.sampled_from([-90_000, 90_000])
whole_parts = st.tuples(ratings, *[st.integers(0, 40)] * 4, ratings, st.booleans(), st.just("1-0"))
own_parts = st.tuples(
    st.floats(0, 3000),
    st.floats(1, 900),
    st.floats(1e-7, 0.5),
    st.none() | st.floats(-9, 4000).map(lambda days: NOW - timedelta(days)),
)
standings = st.builds(lambda a, b: Standing(*a, *b), whole_parts, own_parts | st.just(()))
contests = st.builds(duel, st.sampled_from(["white", "black", "draw"]), st.booleans())


@pytest.mark.parametrize("more", [{}, {"first_side_advantage": 40, "walkout_penalty": 5}])
@pytest.mark.parametrize("preset", ["petteia", "pawnly", "elo", "glicko2"])
@settings(max_examples=60)
@given(first=standings, second=standings, contest=contests)
def test_the_short_cut_equals_the_general_rule_to_the_last_bit(
    preset, more, first, second, contest
):
    model = ruleset(preset, **more).model
    general = model.rate([first, second], contest, NOW, "2-0")
    assert [*model.rate_two(first, second, contest, NOW, "2-0")] == general


@pytest.mark.parametrize("preset", ["petteia", "pawnly", "elo"])
def test_points_that_elo_remembers_go_only_to_the_same_k_lead_and_finish(preset):
    model = ruleset(preset).model
    players = [
        Standing(rating, games, 0, 0, 0, rating, False, "1-0")
        for rating in (300, 1100, 1200, 1300, 1999, 2099, 2300, 2400, 2500)
        for games in (0, 100)
    ]
    for first, second, result in product(players, players, ["white", "black", "draw"] * 2):
        game = duel(result), NOW, "2-0"
        assert [*model.rate_two(first, second, *game)] == model.rate([first, second], *game)
