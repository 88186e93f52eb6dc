import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.databases import Postgres, PostgresServer, SiteWithDatabase, Sqlite
from tests.support.events import restart_the_clock
from tests.support.servers import ROOT, RedisServer
from tests.support.site import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, and child processes inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, tmp_path_factory):
    # Where each realm's default database goes.
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    for name in ("RATING_REDIS_URL", "RATING_REALM", "RATING_RULESET", "RATING_ARCHIVE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("RATING_READ_TOKEN", "RATING_WRITE_TOKEN", "RATING_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    for name in ("RATING_STAFF", "RATING_VISITORS", "RATING_ALLOW_HOST", "RATING_ACTOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def games_begin_at_noon():
    restart_the_clock()


@pytest.fixture(scope="session")
def server():
    with RedisServer() as running:
        yield running


@pytest.fixture
def site(server):
    """An empty Redis. Any key left outside a realm, or left half-built, fails the test."""
    server.redis.flushall()
    with Site(server) as site:
        yield site
    strays = [key for key in server.redis.scan_iter() if "{" not in key or ":staged:" in key]
    assert not strays


@pytest.fixture
def own_site():
    """For a test that changes the server itself."""
    with RedisServer() as running, Site(running) as site:
        yield site


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The real games are not beside this checkout.")
    return folder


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
