"""The fold against the plain reference. tests/operations/test_any_order.py adds a real Redis."""

import pytest

from tests.support.events import Ledger, comparable, moves_in
from tests.support.reference import Reference
from tests.support.stories import RULESETS, Story


def assert_alike(ledger, reference):
    assert comparable(ledger.standings) == comparable(reference.standings)
    assert ledger.boards == reference.boards
    assert {id_: it.name for id_, it in ledger.state.accounts.items() if it.name} == reference.names
    assert set(ledger.state.totals.pools_in_use) == reference.pools


@pytest.mark.parametrize("seed", range(5 * len(RULESETS)))
def test_the_fold_follows_the_rules(seed):
    rules = RULESETS[seed % len(RULESETS)]
    ledger, reference, story = Ledger(rules), Reference(rules), Story(seed, rules)
    for number, event in enumerate(story.events(100), 1):
        announced = moves_in(ledger.apply(event))
        assert announced == sorted(reference.apply(ledger.entries[-1][0], event), key=str)
        assert_alike(ledger, reference)
        if number == 60:
            ledger = ledger.recomputed()
            reference.recompute()
            assert_alike(ledger, reference)
