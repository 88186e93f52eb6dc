"""One realm on a real server, as its three users see it."""

import io
import json
import subprocess
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import islice

import zstandard
from msgspec.structs import replace

from rating_worker import Client
from rating_worker.cli.main import invoke
from rating_worker.store.database.saved_log import SavedLog
from rating_worker.store.history.attaching import attach
from rating_worker.store.history.handing_over import whole_history
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.store.state.realm import Realm
from rating_worker.worker.consume import Worker
from rating_worker.worker.loop import CommitLoop
from rating_worker.worker.monitor import Monitor
from rating_worker.worker.settings import Settings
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


def _unpacked(value):
    if not isinstance(value, bytes):
        return str(value).encode()
    return zstandard.decompress(value) if value.startswith(zstandard.FRAME_HEADER) else value


class Site:
    database_url = None

    def __init__(self, server, url=None, realm="default"):
        self.server, self.redis, self.url = server, server.redis, url or server.url
        self.realm, self.client = Realm(self.url, realm), Client(self.url, realm)
        self.where = ["--redis", self.url, "--realm", realm]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.realm.close()
        self.client.close()

    def start_afresh(self):
        """An emptied Redis alone would be healed."""
        self.lose_database()
        self.redis.flushall()

    def lose_database(self):
        self.realm.head()
        self.realm.database.remove_file()
        self.realm.databases.remembered = None

    def forget_database(self):
        self.redis.hdel(self.key("realm"), "database")
        self.realm.databases.signpost.unlink(missing_ok=True)

    def as_released(self):
        """As a version without a database would have left it."""
        self.lose_database()
        self.forget_database()
        self.redis.hdel(self.key("realm"), "revision")
        self.realm.databases.remembered = None

    def database_bytes(self):
        """By name: each of its files as it is, and each of its tables with every row unpacked."""
        self.realm.head()
        database, found = self.realm.database, {}
        if file := database.location.file:
            # In another process, since closing a file here would drop SQLite's locks on it.
            paths = file.parent.glob(f"{file.name}*")
            found = {it.name: subprocess.check_output(["cat", it]) for it in paths}
        for table in database.ask(lambda connection: connection.tables_starting("rating_")):
            values = [value for row in database.read(f"SELECT * FROM {table}") for value in row]
            found[table] = b" ".join(map(_unpacked, values))
        return found

    def snapshot(self):
        call = self.realm.server.call
        return {key: call("DUMP", key) for key in call("KEYS", "*")}

    def roll_back(self, snapshot):
        """In one step, as a restart would."""
        keys = [("RESTORE", key, 0, value) for key, value in snapshot.items()]
        self.realm.server.transaction([("FLUSHALL",), *keys])

    def warnings(self, kind):
        status = self.status()
        found = zip(status["problems"], status["warnings"], strict=True)
        return " ".join(text for each, text in found if each == kind)

    def commit_loop(self):
        saved = attach(self.realm)
        return CommitLoop(self.realm, self.realm.head(), saved, Monitor(self.realm.name))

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
        saved = live.origin and SavedLog.open(self.realm.database)
        return (
            saved
            and saved.head.last_id == live.position
            and not self.realm.log.view(live.position).unread
        )

    @contextmanager
    def working(self, **settings):
        """A worker in a thread, which has caught up by the time that the block is left."""
        with Realm(self.url, self.realm.name, database=self.database_url) as realm:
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
        for entries in whole_history(self.realm, archive).through(LAST_POSSIBLE_ID):
            plain.fold(entries)
            assert list(islice(published, len(plain.bodies))) == plain.bodies
        assert next(published, None) is None
        assert self.standings() == plain.standings
        assert self.boards() == plain.boards
        assert replace(self.realm.head().totals, sets_are_unnoted=False) == plain.state.totals
        return plain
