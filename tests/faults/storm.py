"""Workers, a producer and a consumer on real servers, one fault after another, then the proof."""

import json
import random
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from rating_worker import RatingError
from rating_worker.operations.archive import archive_log
from rating_worker.operations.replay import Request, replay
from rating_worker.operations.verify import verify
from rating_worker.rules.loading import load_ruleset
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from tests.faults.actors import SEASONS, Consumer, Producer, WorkerProcess, moves_of
from tests.faults.faults import FAULTS, POSTGRESQL_FAULTS
from tests.faults.history_faults import GAMES_OF_A_LEAVER, LEAVER
from tests.faults.proxy import Proxy
from tests.support.databases import Postgres, PostgresServer, SiteWithDatabase, Sqlite
from tests.support.events import Ledger
from tests.support.servers import RedisServer, documented_users, until
from tests.support.site import cli
from tests.support.topologies import Cluster, Sentinels

TOP = 10
PERSISTENCE = {
    "stock": ["save 3600 1 300 100 60 10000"],
    "none": [],
    # With Redis's defaults for it, under which a torn write is applied at the start after next.
    "append-only": ["appendonly yes", "aof-load-truncated yes"],
}


class Storm(ExitStack):
    def __init__(self, kind, database, seed):
        """`kind` is one of `FAULTS`."""
        super().__init__()
        self.kind, self.database_kind = kind, database
        self.seed, self.dice = seed, random.Random(seed)
        self.faults, self.takeovers = Counter(), []
        self.leavers, self.servers = [], []
        # How long each command last took, so that it can be killed at any of its steps.
        self.seconds = {}

    @property
    def possible_faults(self):
        return FAULTS[self.kind] + (POSTGRESQL_FAULTS if self.database_kind == "postgresql" else [])

    def run(self, faults):
        with self:
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
            try:
                self._begin()
                for fault in islice(self._faults(), faults):
                    time.sleep(self.dice.uniform(0, 0.1))
                    self.faults[fault.__name__] += 1
                    fault(self)
                    self.wait_for_progress()
                self._prove()
            except Exception as error:
                error.add_note(
                    f"Seed {self.seed} on {self.kind} and {self.database_kind}, in fault "
                    f"{self.faults.total()}. Its files are in {self._keep_files()}"
                )
                raise

    def _keep_files(self):
        """Timing differs from run to run, so these may be all that a failure leaves to go on."""
        kept = Path(tempfile.mkdtemp(prefix=f"storm-{self.seed}-"))
        folders = {f"redis-{server.port}": server.directory for server in self.servers}
        for name, folder in {"site": self.folder, **folders}.items():
            # A running server may delete a file meanwhile. The others are still copied.
            with suppress(shutil.Error):
                shutil.copytree(folder, kept / name)
        return kept

    def _faults(self):
        while True:
            yield from self.dice.sample(self.possible_faults, len(self.possible_faults))

    def _begin(self):
        folder = self.folder
        if self.kind in ("sentinel", "cluster"):
            topology = Sentinels() if self.kind == "sentinel" else Cluster(replicas=True)
            self.topology, self.servers = self.enter_context(topology), topology.nodes
            server, url, worker_url = topology.nodes[0], topology.url, topology.url
        else:
            server = RedisServer(
                *PERSISTENCE.get(self.kind, PERSISTENCE["stock"]), *documented_users()
            )
            self.redis_server, self.proxy = self.enter_context(server), Proxy(server.port)
            self.callback(self.proxy.close)
            self.servers = [server]
            url, worker_url = server.url, f"redis://worker:worker@127.0.0.1:{self.proxy.port}"
        if self.database_kind == "postgresql":
            self.postgres = self.enter_context(PostgresServer())
        database = Sqlite(folder) if self.database_kind == "sqlite" else Postgres(self.postgres)
        self.site = self.enter_context(SiteWithDatabase(server, database, url))
        self.ruleset, self.archive = folder / "ruleset.toml", folder / "archive"
        self.ruleset.write_text(
            f"{cli('ruleset', 'show', 'petteia').out}[board]\nannounce_top = {TOP}\n"
            f"[seasons]\nfirst = {SEASONS['first']}\nmonths = {SEASONS['months']}"
        )
        where = ["--redis", worker_url, "--database", database.url, "--ruleset", self.ruleset]
        # Every other storm keeps next to nothing in Redis.
        where += ["--keep-days", "0"] * (self.seed % 2)
        self.workers = [WorkerProcess(where, folder / f"{n}.log") for n in range(3)]
        for worker in self.workers:
            self.callback(worker.kill)
        self.producer, self.consumer = Producer(url, self.seed), Consumer(url)
        for actor in (self.producer, self.consumer):
            self.callback(actor.stop.set)
            actor.start()
        self.wait_for_progress()
        archive_log(self.site.realm, self.archive)

    def _prove(self):
        site, producer, consumer = self.site, self.producer, self.consumer
        if self.kind in ("sentinel", "cluster"):
            # One failover can bring on another, which would roll Redis back under the comparison.
            self.settled()
            self.wait_for_progress()
        producer.makes_games = False
        self._wait(lambda: not producer.unanswered)
        producer.stop.set()
        producer.join()
        self._wait(site.caught_up)
        plain, announced = Ledger(load_ruleset(self.ruleset)), []
        for entries in FullLog(site.realm).through(LAST_POSSIBLE_ID):
            assert LEAVER not in repr(entries)
            plain.fold(entries)
            announced += map(json.loads, plain.bodies)
        assert (site.standings(), site.boards()) == (plain.standings, plain.boards)
        assert site.realm.head().totals == plain.state.totals
        assert verify(site.realm).differences == []
        self._prove_answers(announced)
        self._prove_changes(announced)
        assert plain.counts["rated"] == producer.games + GAMES_OF_A_LEAVER * len(self.leavers)
        assert producer.contradictions == consumer.contradictions == []
        # This also clears what the killed ones left.
        rebuilt = replay(site.realm, Request())
        assert (rebuilt.switched, rebuilt.players_changed) == (True, 0)
        assert not site.realm.server.call("KEYS", "*:staged:*")

    def _prove_answers(self, announced):
        by_game = defaultdict(list)
        for change in announced:
            by_game[change["game_id"]] += [change] * (change["cause"] == "game")
        assert len(self.producer.answered) == self.producer.games
        for game_id, moves in self.producer.answered.items():
            assert moves == moves_of(by_game[game_id]), game_id

    def _prove_changes(self, announced):
        """The consumer has heard each, with the numbers of a plain fold of the log."""
        heard = self.consumer.heard
        due = {it["event_id"]: it for it in announced if it["player_id"].startswith("p")}
        self._wait(lambda: heard.keys() >= due.keys())
        for event_id, change in heard.copy().items():
            if change["type"] == "rating.changed" and change["player_id"].startswith("p"):
                assert moves_of([change]) == moves_of([due[event_id]])
                assert change["log_id"] == due[event_id]["log_id"]
        erased = [it["player_id"] for it in heard.copy().values() if it["type"] == "player.erased"]
        assert erased == self.leavers

    def wait_for_progress(self):
        """Until a game that was made after this call began has been answered."""
        made = self.producer.games
        self._wait(lambda: f"g{made + 1}" in self.producer.answered)

    def _wait(self, condition):
        def holds():
            for worker in self.workers:
                status = worker.process.poll()
                assert status is None or status < 0, worker.last_words()
            with suppress(RatingError):
                return condition()

        until(holds, 120, "the workers")

    def active_worker(self):
        def one_works_and_two_stand_by():
            active = [worker for worker in self.workers if worker.metric("active")]
            return len(active) == 1 and all(w.metric("ready") for w in self.workers) and active[0]

        return until(one_works_and_two_stand_by)

    def time_takeover(self):
        started = time.monotonic()
        time.sleep(0.1)  # for a commit that was already on its way
        position = self.site.realm.head().position

        def is_over():
            if self.site.realm.head().position != position:
                self.takeovers.append(time.monotonic() - started)
                return True
            # Nobody can write to a SQLite file that a frozen process has locked.
            return "locked" in self.site.warnings("waiting_for_database")

        until(is_over, what="a standby")

    def failures(self):
        counts = (lambda w=worker: [w.metric("redis_failures_total")] for worker in self.workers)
        return sum(until(count)[0] for count in counts)

    def settled(self):
        return self.topology.settled(self.site.realm.server.slot)

    def rejoin(self, node, primary):
        node.start(*(["--replicaof", "127.0.0.1", primary.port] if self.kind == "sentinel" else []))
