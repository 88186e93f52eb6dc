from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from rating_worker.web.app import create_app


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
