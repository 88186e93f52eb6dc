"""One realm on a real server, as its three users see it."""

import io
import json
import subprocess
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from rating_worker import Client
from rating_worker.cli.main import invoke
from rating_worker.store.history.full_log import FullLog, open_archive
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Realm
from rating_worker.worker.consume import Settings, Worker
from tests.support.events import Ledger, as_fields
from tests.support.servers import COMMAND, until


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments, status=0):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = invoke([str(argument) for argument in arguments])
    assert code == status, out.getvalue() + err.getvalue()
    return Ran(code, out.getvalue(), err.getvalue())


class Site:
    def __init__(self, server, url=None, realm="default"):
        self.server, self.redis, self.url = server, server.redis, url or server.url
        self.realm, self.client = Realm(self.url, realm), Client(self.url, realm)
        self.where = ["--redis", self.url, "--realm", realm]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.realm.server.close()
        self.client.close()

    def key(self, name):
        return self.realm.keys.prefix + name

    def send(self, *events):
        return self.realm.log.append([as_fields(event) for event in events])

    def cli(self, *arguments, status=0):
        return cli(*arguments, *self.where, status=status)

    def rate(self, *events, ruleset=None):
        log_ids = self.send(*events)
        self.cli("run", "--drain", *(["--ruleset", ruleset] if ruleset else []))
        return log_ids

    def status(self):
        return self.cli("status", "--json").json

    def caught_up(self):
        live = self.realm.head()
        return live.origin and not self.realm.log.view(live.position).unread

    @contextmanager
    def working(self, **settings):
        """A worker in a thread, which has caught up by the time that the block is left."""
        with Realm(self.url, self.realm.name) as realm:
            worker = Worker(realm, Settings(**settings))
            thread = threading.Thread(target=worker.run)
            thread.start()
            try:
                until(self.caught_up)
                yield worker
                until(self.caught_up)
            finally:
                worker.stop.set()
                thread.join()

    @contextmanager
    def process(self, *arguments):
        command = [*COMMAND, *map(str, arguments), *self.where]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def bodies(self, stream=None):
        start = "-"
        while page := self.realm.server.call(
            "XRANGE", stream or self.realm.changes, start, "+", "COUNT", 999
        ):
            yield from (fields[3].decode() for _, fields in page)
            start = b"(" + page[-1][0]

    def changes(self):
        return [json.loads(body) for body in self.bodies()]

    def _table(self, name, command, *arguments):
        found = {}
        for pool in self.realm.head().totals.pools:
            reply = self.realm.server.call(command, self.key(f"{name}:{pool}"), *arguments)
            found |= {(pool, k.decode()): v for k, v in zip(reply[::2], reply[1::2], strict=True)}
        return found

    def standings(self):
        return {key: json.loads(value) for key, value in self._table("ratings", "HGETALL").items()}

    def boards(self):
        rows = self._table("board", "ZRANGE", 0, -1, "WITHSCORES")
        return {key: int(score) for key, score in rows.items()}

    def totals(self):
        """Pool -> its players and the sum of their ratings."""
        totals = {}
        for (pool, _), standing in self.standings().items():
            players, points = totals.get(pool, (0, 0))
            totals[pool] = players + 1, points + standing["rating"]
        return totals

    def dump(self):
        """Every key's content. Not by DUMP, whose order changes when Redis rehashes."""
        call = self.realm.server.call
        readers = {
            b"string": lambda key: call("GET", key),
            b"hash": lambda key: {field: call("HGET", key, field) for field in call("HKEYS", key)},
            b"set": lambda key: set(call("SMEMBERS", key)),
            b"zset": lambda key: call("ZRANGE", key, 0, -1, "WITHSCORES"),
            b"stream": lambda key: (call("XRANGE", key, "-", "+"), call("XINFO", "GROUPS", key)),
        }
        return {key: readers[call("TYPE", key)](key) for key in call("KEYS", "*")}

    def assert_exact(self, ruleset="petteia", archive=None):
        """State is a plain fold of the log, and `changes` holds just its announcements."""
        plain = Ledger(ruleset)
        # Changes of rank depend on how entries fell into commits.
        published = (b for b in self.bodies() if not b.startswith('{"type":"rank.changed"'))
        for entries in FullLog(self.realm, open_archive(self.realm, archive)).through(
            LAST_POSSIBLE_ID
        ):
            plain.fold(entries)
            assert list(islice(published, len(plain.bodies))) == plain.bodies
        assert next(published, None) is None
        assert self.standings() == plain.standings
        assert self.boards() == plain.boards
        assert replace(self.realm.head().totals, sets_are_unnoted=False) == plain.state.totals
        return plain
