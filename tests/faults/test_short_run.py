import os

import pytest

from tests.faults.storm import Storm

SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("kind", "database"),
    [
        ("stock", "sqlite"),
        ("sentinel", "sqlite"),
        pytest.param("none", "postgresql", marks=SLOW),
        pytest.param("append-only", "sqlite", marks=SLOW),
        pytest.param("commands", "postgresql", marks=SLOW),
        pytest.param("cluster", "sqlite", marks=SLOW),
    ],
)
def test_each_fault_once_loses_and_doubles_nothing(kind, database):
    storm = Storm(kind, database, int(os.environ.get("RATING_TEST_SEED", "1")))
    storm.run(faults=len(storm.possible_faults))
    assert set(storm.faults) == {fault.__name__ for fault in storm.possible_faults}
