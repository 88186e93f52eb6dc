import pytest

from rating_worker.operations import offload
from rating_worker.store.history import diversion as staged
from rating_worker.store.history import mover
from tests.support.databases import Postgres, PostgresServer, SiteWithDatabase, Sqlite


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    for module in (offload, mover, staged):
        monkeypatch.setattr(module, "PAGES_A_STEP", 3)
        monkeypatch.setattr(module, "EVENT_IDS_KEPT", 4)


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer("fsync=off") as running:
        yield running


@pytest.fixture
def bare(site):
    """The same realm, to one who does not give the database."""
    return site


@pytest.fixture
def on_sqlite(bare, tmp_path):
    with SiteWithDatabase(bare.server, Sqlite(tmp_path)) as site:
        yield site


@pytest.fixture
def on_postgres(bare, postgres):
    with SiteWithDatabase(bare.server, Postgres(postgres)) as site:
        yield site


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def on_either(request):
    return request.getfixturevalue(f"on_{request.param}")
