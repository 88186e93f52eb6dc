"""Three workers and a producer on real servers, one fault after another, then the proof."""

import json
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from rating_worker import RatingError
from rating_worker.operations.archive import archive_log
from rating_worker.operations.replay import Request, replay
from rating_worker.operations.verify import verify
from rating_worker.store.history.full_log import FullLog
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.log import LAST_POSSIBLE_ID
from rating_worker.wire.ids import id_order
from tests.faults.actors import SEASONS, Producer, WorkerProcess
from tests.faults.announced import TOP, prove_each_once
from tests.faults.faults import FAULTS
from tests.faults.history_faults import GAMES_OF_A_LEAVER, LEAVER
from tests.faults.proxy import Proxy
from tests.support.databases import Postgres, PostgresServer, SiteWithDatabase, Sqlite
from tests.support.events import Ledger, adopted
from tests.support.servers import RedisServer, documented_users, until
from tests.support.site import Site, cli
from tests.support.topologies import Cluster, Sentinels


class Storm(ExitStack):
    def __init__(self, kind, seed):
        super().__init__()
        self.kind, self.seed, self.dice = kind, seed, random.Random(seed)
        self.faults, self.takeovers = Counter(), []
        self.leavers, self.servers = [], []
        # How long each command last took, so that it can be killed at any of its steps.
        self.seconds = {}

    def run(self, faults, games=0):
        """Until it has had both that many faults and that many games."""
        with self:
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
            try:
                self._begin()
                self._inflict(faults, games)
                self._prove()
            except Exception as error:
                error.add_note(
                    f"Seed {self.seed} on {self.kind}, after {self.faults.total()} faults. "
                    f"Its files are in {self._keep_files()}"
                )
                raise

    def _inflict(self, faults, games):
        for fault in islice(self._faults(), faults):
            time.sleep(self.dice.uniform(0, 0.1))
            fault(self)
            self.faults[fault.__name__] += 1
            self.wait_for_progress()
            if games:
                # Or a slow machine would have more games to prove, and be slower still.
                is_ahead = self.producer.games / games > self.faults.total() / faults
                self.producer.slow_motion = 3 if is_ahead else 1
        self.producer.slow_motion = 1
        until(lambda: self.producer.games >= games, games / 100 + 30)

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
            yield from self.dice.sample(FAULTS[self.kind], len(FAULTS[self.kind]))

    def _begin(self):
        folder = self.folder
        standalone = self.kind not in ("sentinel", "cluster")
        if standalone:
            persistence = "appendonly no" if self.kind == "rollbacks" else "appendonly yes"
            # Under `everysec` a kill can lose acknowledged games, which the producer won't resend.
            server = RedisServer(persistence, "appendfsync always", *documented_users())
            self.redis_server, self.proxy = self.enter_context(server), Proxy(server.port)
            self.callback(self.proxy.close)
            self.servers = [server]
            url, worker_url = server.url, f"redis://worker:worker@127.0.0.1:{self.proxy.port}"
        else:
            topology = Sentinels() if self.kind == "sentinel" else Cluster(replicas=True)
            self.topology, self.servers = self.enter_context(topology), topology.nodes
            server, url, worker_url = topology.nodes[0], topology.url, topology.url
        where = ["--redis", worker_url]
        if self.kind in ("postgresql", "sqlite"):
            if self.kind == "postgresql":
                self.postgres = self.enter_context(PostgresServer())
            database = Sqlite(folder) if self.kind == "sqlite" else Postgres(self.postgres)
            self.site = self.enter_context(SiteWithDatabase(server, database))
            where += ["--database", database.url]
        else:
            self.site = self.enter_context(Site(server, url))
        # The first entry, so that every rank is announced from the start.
        self.site.send(adopted("petteia", board={"announce_top": TOP}, seasons=SEASONS))
        self.ruleset = folder / "ruleset.toml"
        self.ruleset.write_text(
            f"{cli('ruleset', 'show', 'petteia').out}[board]\nannounce_top = {TOP}\n"
            f"[seasons]\nfirst = {SEASONS['first']}\nmonths = {SEASONS['months']}"
        )
        self.workers = [WorkerProcess(where, folder / f"{n}.log") for n in range(3)]
        for worker in self.workers:
            self.callback(worker.kill)
        self.producer = Producer(url, self.seed)
        self.callback(self.producer.stop.set)
        # Each of these faults folds the whole log, which must not outgrow them on a slow machine.
        self.producer.slow_motion = 1 if self.kind in ("standalone", "sentinel", "cluster") else 8
        self.producer.start()
        self.wait_for_progress()
        self.archive = folder / "archive" if standalone else None
        if self.archive:
            archive_log(self.site.realm, self.archive)

    def _prove(self):
        self.producer.stop.set()
        self.producer.join()
        if not self.archive:
            self.settled()
        if not self.archive or self.kind == "rollbacks":
            # Games that were acknowledged are lost, so the producer is unsure of them all.
            for batch in self.producer.batches:
                self.producer.send(batch)
        self._wait_for_position(lambda: self.producer.last_id)
        if self.kind == "rollbacks":
            plain = self._fold()[0]
            assert max(Counter(change["event_id"] for change in self.site.changes()).values()) == 1
        elif self.leavers:
            plain = self._prove_erased()
        else:
            plain = self.site.assert_exact(archive=self.archive)
        prove_each_once(self.site, self.archive, none_lost=self.kind != "rollbacks")
        assert verify(self.site.realm, self.archive).differences == []
        assert self.site.status()["lost"] == 0
        made = self.producer.games + GAMES_OF_A_LEAVER * len(self.leavers)
        # A game whose annulment has overtaken it counts as casual.
        assert plain.counts["rated"] + plain.counts.get("casual", 0) == made, (
            f"{made} games made, but the log has {plain.counts}"
        )
        # One is the adoption at the start, and a storm of overlaps has more.
        corrections = plain.counts["correction"] - 1 - self.producer.corrections
        assert corrections >= 0 if self.kind == "overlaps" else corrections == 0
        # This also clears what the killed ones left.
        rebuilt = replay(self.site.realm, Request(archive_dir=self.archive))
        assert (rebuilt.switched, rebuilt.players_changed) == (True, 0)
        assert not self.site.realm.server.call("KEYS", "*:staged:*")

    def _fold(self):
        """State is a plain fold of the log. Returns that fold, and what it announces."""
        site, plain, announced = self.site, Ledger(), []
        for entries in FullLog(site.realm, Archive.open(self.archive)).through(LAST_POSSIBLE_ID):
            assert LEAVER not in repr(entries)
            plain.fold(entries)
            announced += plain.bodies
        assert (site.standings(), site.boards()) == (plain.standings, plain.boards)
        assert site.realm.head().totals == plain.state.totals
        return plain, announced

    def _prove_erased(self):
        """What was announced has the leavers' ids, where the log now has their aliases."""

        def of_those_who_stay(changes):
            fields = "log_id", "pool", "player_id", "old_rating", "new_rating"
            return [
                [change[field] for field in fields]
                for change in changes
                if change["type"] == "rating.changed" and change["player_id"].startswith("p")
            ]

        plain, announced = self._fold()
        published = self.site.changes()
        assert of_those_who_stay(published) == of_those_who_stay(map(json.loads, announced))
        erased = [each["player_id"] for each in published if each["type"] == "player.erased"]
        assert erased == self.leavers
        return plain

    def wait_for_progress(self):
        """Returns the id of a game that was sent after this call began, once it is applied."""
        sent = len(self.producer.batches)
        until(lambda: len(self.producer.batches) > sent + 1, 120, "the producer")
        log_id = self.producer.last_id
        self._wait_for_position(lambda: log_id)
        return log_id

    def _wait_for_position(self, log_id):
        def reached():
            for worker in self.workers:
                status = worker.process.poll()
                assert status is None or status < 0, worker.last_words()
            with suppress(RatingError):
                return id_order(self.site.realm.head().position) >= id_order(log_id())

        until(reached, 120, "the workers")

    def active_worker(self):
        def one_works_and_two_stand_by():
            active = [worker for worker in self.workers if worker.metric("active")]
            return len(active) == 1 and all(w.metric("ready") for w in self.workers) and active[0]

        return until(one_works_and_two_stand_by)

    def time_takeover(self):
        started = time.monotonic()
        time.sleep(0.1)  # for a commit that was already on its way
        position = self.site.realm.head().position
        until(lambda: self.site.realm.head().position != position, what="a standby")
        self.takeovers.append(time.monotonic() - started)

    def failures(self):
        counts = (lambda w=worker: [w.metric("redis_failures_total")] for worker in self.workers)
        return sum(until(count)[0] for count in counts)

    def settled(self):
        return self.topology.settled(self.site.realm.server.slot)

    def rejoin(self, node, primary):
        node.start(*(["--replicaof", "127.0.0.1", primary.port] if self.kind == "sentinel" else []))
