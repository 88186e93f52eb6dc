"""The worker processes and the game server of a storm."""

import random
import re
import subprocess
import threading
from http.client import HTTPConnection

from rating_worker import RatingError
from rating_worker.store.embedded import free_port
from rating_worker.store.realm import Realm
from tests.support.events import as_fields, games
from tests.support.servers import COMMAND

_WISHES = [{"answer": True}, {}, {}]


class WorkerProcess:
    def __init__(self, url, log):
        self._url, self._log = url, log
        self.start()

    def start(self):
        self._port = free_port()
        command = [*COMMAND, "run", "--redis", self._url, "--http", f"127.0.0.1:{self._port}"]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def last_words(self):
        return self._log.read_text()[-2000:]

    def metric(self, name):
        assert self.process.poll() is None, self.last_words()
        connection = HTTPConnection("127.0.0.1", self._port, timeout=10)
        try:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        finally:
            connection.close()
        return float(re.search(rf"^rating_{name}\S* (\S+)", text, re.M)[1])


class Producer(threading.Thread):
    """Sends about 1,000 new games a second. It resends after any error, and now and then anyway."""

    def __init__(self, url, seed):
        super().__init__(daemon=True)
        self.stop = threading.Event()
        self.batches = []
        self.last_id = None
        self.slow_motion = 1
        self._realm = Realm(url)
        self._dice = random.Random(seed)

    @property
    def games(self):
        return sum(map(len, self.batches))

    def run(self):
        dice = self._dice
        while not self.stop.wait(0.05 * self.slow_motion):
            # A burst makes the worker fold one batch while it commits another.
            size = 1200 if dice.random() < 0.02 else dice.randint(1, 60)
            played = games(size, 2000, seed=dice.getrandbits(64))
            batch = [as_fields(game | dice.choice(_WISHES)) for game in played]
            self.batches.append(batch)
            self.send(batch)
            if dice.random() < 0.1:
                self.send([*dice.choice(self.batches[-20:]), [b"data", b"{", b"answer", b"1"]])

    def send(self, batch):
        while True:
            try:
                self.last_id = self._realm.log.append(batch)[-1]
                return
            except RatingError:
                threading.Event().wait(0.05)
