import json

import pytest


@pytest.fixture
def load(site, tmp_path):
    """Imports text as a file, and returns the events that it appended, or else the complaint."""

    def loading(name, text, *flags, status=0):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        before = site.redis.xlen(site.key("events"))
        ran = site.cli("import", tmp_path / name, *flags, status=status)
        appended = site.redis.xrange(site.key("events"))[before:]
        assert not (status and appended)
        return ran.err if status else [json.loads(fields["data"]) for _, fields in appended]

    return loading
