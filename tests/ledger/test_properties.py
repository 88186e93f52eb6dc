from hypothesis import given, settings
from hypothesis import strategies as st

from rating_schemas import RatingChanged, Standing
from tests.support import strategies
from tests.support.events import Ledger

quick = settings(max_examples=60)


@quick
@given(strategies.presets, strategies.logs, st.integers(1, 7))
def test_the_result_does_not_depend_on_batch_size(preset, log, size):
    whole, cut = Ledger(preset), Ledger(preset)
    announced = [c for at in range(0, len(log), size) for c in cut.apply(*log[at : at + size])]
    assert announced == whole.apply(*log)
    assert cut.state.accounts == whole.state.accounts
    assert cut.state.totals == whole.state.totals


@quick
@given(strategies.presets, strategies.logs)
def test_repeats_change_nothing(preset, log):
    ledger, accepted = Ledger(preset), []
    for event in log:
        ledger.apply(event)
        accepted += [] if ledger.errors else [event]
    before = ledger.standings, ledger.boards, ledger.state.ruleset
    assert ledger.apply(*accepted) == []
    assert (ledger.standings, ledger.boards, ledger.state.ruleset) == before


@quick
@given(strategies.presets, strategies.logs)
def test_each_players_deltas_add_up_to_their_rating(preset, log):
    ledger, ratings = Ledger(preset), {}
    for event in log:
        for change in ledger.apply(event):
            if not change["guest"]:
                key = change["pool"], change["player_id"]
                ratings[key] = ratings.get(key, change["old_rating"]) + change["delta"]
                assert ratings[key] == change["new_rating"]
        for key, standing in ledger.standings.items():
            assert ratings.setdefault(key, standing["rating"]) == standing["rating"]
            assert standing["peak"] >= standing["rating"]


@quick
@given(strategies.presets, strategies.logs)
def test_what_is_written_fits_the_public_models_exactly(preset, log):
    ledger = Ledger(preset)
    changes = ledger.apply(*log)
    assert len({change["event_id"] for change in changes}) == len(changes)
    for model, written in ((RatingChanged, changes), (Standing, ledger.standings.values())):
        for each in written:
            assert model.model_validate(each).model_dump(mode="json", exclude_unset=True) == each
