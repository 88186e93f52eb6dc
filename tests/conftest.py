import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in ("RATING_REDIS_URL", "RATING_REALM", "RATING_RULESET", "RATING_ARCHIVE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("RATING_READ_TOKEN", "RATING_WRITE_TOKEN", "RATING_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)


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
