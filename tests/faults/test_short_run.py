import os

import pytest

from tests.faults.faults import FAULTS
from tests.faults.storm import Storm

SLOW = ("overlaps", "rollbacks", "postgresql", "sqlite")


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind in SLOW)) for kind in FAULTS]
)
def test_each_fault_once_loses_and_doubles_nothing(kind):
    storm = Storm(kind, int(os.environ.get("RATING_TEST_SEED", "1")))
    storm.run(faults=len(FAULTS[kind]))
    assert set(storm.faults) == {fault.__name__ for fault in FAULTS[kind]}
