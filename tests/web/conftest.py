from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from rating_worker.web.app import create_app
from rating_worker.web.logins import Tokens


@pytest.fixture
def web(site):
    return TestClient(create_app(site.realm, public=False))


@pytest.fixture
def serve(site):
    @contextmanager
    def serving(*flags):
        with site.process("serve", "--port", 0, *flags) as process:
            yield process.stderr.readline().split()[1]

    return serving


@pytest.fixture
def reader(site):
    """With the read token, so that it is shown reasons."""
    app = create_app(site.realm, False, tokens=Tokens(read="read-me"))
    return TestClient(app, headers={"Authorization": "Bearer read-me"})
