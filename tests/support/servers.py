"""Real servers on free loopback ports. RATING_TEST_SERVER picks the program."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import redis

from rating_worker.store.connection.embedded import server_program
from rating_worker.store.connection.torn_writes import SERVER_LOG, drop_torn_write
from tests.support.ports import unused_port

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "rating_worker"]


def program():
    found = os.environ.get("RATING_TEST_SERVER") or server_program()
    assert found, "No redis-server or valkey-server is on PATH. `make test` installs one."
    return found


def until(condition, seconds=30, what=None):
    """Waits for a condition and returns its value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except (redis.RedisError, OSError):
            pass
        assert time.monotonic() < deadline, f"Gave up waiting for {what or condition}"
        time.sleep(0.02)


def documented_users(file=ROOT / "deploy" / "users.acl"):
    """Each one's password is its name. `default` stays on, for the test itself."""
    lines = [line for line in file.read_text().splitlines() if line.split()[1] != "default"]
    return [line.replace(">CHANGE-ME", f">{line.split()[1]}") for line in lines]


def tear_last_commit(directory, at):
    """Cuts a stopped server's append-only file at the last such bytes, as a crash can."""
    file = max(directory.glob("appendonlydir/*.incr.aof"))
    written = file.read_bytes()
    file.write_bytes(written[: written.rindex(at)])


class RedisServer:
    def __init__(self, *settings, sentinel=False, password=None):
        # A child that rewrites the append-only file outlives a killed server, and may still write.
        self._directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.directory = Path(self._directory.name)
        self.port = unused_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        lines = [f"port {self.port}", "bind 127.0.0.1", f"logfile {SERVER_LOG}"]
        lines += [] if sentinel else ['save ""', "aof-load-truncated no"]
        lines += settings
        lines += [f'requirepass "{password}"'] if password else []
        (self.directory / "server.conf").write_text("\n".join(lines) + "\n")
        self._arguments = [program(), "server.conf", *["--sentinel"] * sentinel]
        self.redis = redis.Redis.from_url(
            self.url, password=password, protocol=2, decode_responses=True, socket_timeout=30
        )
        self.start()

    def start(self, *arguments):
        self.process = subprocess.Popen(
            [*self._arguments, *map(str, arguments)], cwd=self.directory, stdout=subprocess.DEVNULL
        )
        until(lambda: self.process.poll() is not None or self.redis.ping(), 120, "Redis to start")
        if self.process.poll() is not None and drop_torn_write(self.directory):
            self.start(*arguments)
        assert self.process.poll() is None, (self.directory / SERVER_LOG).read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.redis.close()
        self.kill()
        self._directory.cleanup()
