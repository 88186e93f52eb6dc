from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from rating_schemas import RatingChanged, Standing
from tests.support import strategies
from tests.support.events import Ledger, correction, ruleset

quick = settings(max_examples=60)


@quick
@given(strategies.rulesets, strategies.logs, st.integers(1, 7))
def test_the_result_does_not_depend_on_batch_size(preset, log, size):
    whole, cut = Ledger(preset), Ledger(preset)
    announced = [c for at in range(0, len(log), size) for c in cut.apply(*log[at : at + size])]
    assert announced == whole.apply(*log)
    assert cut.boards == whole.boards
    assert cut.state.accounts == whole.state.accounts
    assert cut.state.totals == whole.state.totals


@quick
@given(strategies.rulesets, strategies.logs)
def test_repeats_change_nothing(preset, log):
    ledger, accepted = Ledger(preset), []
    for event in log:
        ledger.apply(event)
        accepted += [] if ledger.errors else [event]
    before = ledger.standings, ledger.boards, ledger.state.ruleset
    assert ledger.apply(*accepted) == []
    assert (ledger.standings, ledger.boards, ledger.state.ruleset) == before


@quick
@given(strategies.rulesets, strategies.logs)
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
@given(strategies.rulesets, strategies.logs)
def test_what_is_written_fits_the_public_models_exactly(preset, log):
    ledger = Ledger(preset)
    changes = ledger.apply(*log)
    assert len({change["event_id"] for change in changes}) == len(changes)
    for model, written in ((RatingChanged, changes), (Standing, ledger.standings.values())):
        for each in written:
            assert model.model_validate(each).model_dump(mode="json", exclude_unset=True) == each


@quick
@given(strategies.rulesets, strategies.logs)
def test_what_an_account_remembers_is_what_the_journal_says(preset, log):
    remembering, forgetful = Ledger(preset), Ledger(preset)
    for event in log:
        assert remembering.apply(event) == forgetful.apply(event)
        assert remembering.boards == forgetful.boards
        for account in forgetful.state.accounts.values():
            account.recent = None


@quick
@given(
    strategies.presets, st.lists(strategies.games() | strategies.tables(), max_size=15), st.data()
)
def test_annulling_every_game_leaves_nothing_of_them(preset, log, data):
    """Whatever was corrected on the way. A floor would keep back some of a loss."""
    ledger = Ledger(replace(ruleset(preset), lowest_rating=None))
    for event in log:
        ledger.apply(event, correction("game.corrected", **event))
    for game_id in data.draw(st.permutations(sorted({event["game_id"] for event in log}))):
        ledger.apply(correction("game.annulled", game_id=game_id))
    left = {(s["rating"], s["games"], s["wins"], s["losses"]) for s in ledger.standings.values()}
    assert left <= {(ledger.state.ruleset.starting_rating, 0, 0, 0)}
