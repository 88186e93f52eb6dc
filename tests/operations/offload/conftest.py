import pytest

from rating_worker.operations import offload
from rating_worker.store.history import diversion as staged
from rating_worker.store.history import mover


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    for module in (offload, mover, staged):
        monkeypatch.setattr(module, "PAGES_A_STEP", 3)
        monkeypatch.setattr(module, "EVENT_IDS_KEPT", 4)
