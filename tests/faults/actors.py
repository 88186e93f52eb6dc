"""The worker processes and the game server of a storm."""

import random
import re
import subprocess
import threading
from http.client import HTTPConnection

from rating_worker import RatingError
from rating_worker.store.state.realm import Realm
from tests.support.events import annulled, as_fields, game, side, table
from tests.support.ports import unused_port
from tests.support.servers import COMMAND

_PLAYERS = [f"p{number}" for number in range(2000)]
# All of 2020. Its last quarter has seasons.
_DATES = range(1_577_836_800, 1_609_459_200)
SEASONS = {"first": "2020-10-01", "months": 1}


class WorkerProcess:
    def __init__(self, where, log):
        self._where, self._log = where, log
        self.start()

    def start(self):
        self._port = unused_port()
        command = [*COMMAND, "run", *self._where, "--http", f"127.0.0.1:{self._port}"]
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
    """Sends about 1,000 new games a second, and corrects old ones.

    It resends after any error, and now and then anyway.
    """

    def __init__(self, url, seed):
        super().__init__(daemon=True)
        self.stop = threading.Event()
        self.batches = []
        self.games = self.corrections = 0
        self.last_id = None
        self.slow_motion = 1
        self._realm = Realm(url)
        self._dice = random.Random(seed)
        self._correctable = []

    def run(self):
        dice = self._dice
        while not self.stop.wait(0.05 * self.slow_motion):
            # A burst makes the worker fold one batch while it commits another.
            size = 1200 if dice.random() < 0.02 else dice.randint(1, 60)
            events = [self._new_game() for _ in range(size)]
            if self._correctable and dice.random() < 0.5:
                events.append(self._correction())
            batch = list(map(as_fields, events))
            self.batches.append(batch)
            self.send(batch)
            if dice.random() < 0.1:
                self.send([*dice.choice(self.batches[-20:]), [b"data", b"{", b"answer", b"1"]])
            if dice.random() < 0.1:
                self.send(dice.choice(self.batches)[:3])

    def _new_game(self):
        self.games += 1
        event = self._game(f"g{self.games}")
        if self._dice.random() < 1 / 3:
            return event | {"answer": True}
        self._correctable.append(event["game_id"])
        return event

    def _game(self, game_id):
        dice, shape = self._dice, self._dice.random()
        known = {"game_id": game_id, "ended_at": dice.choice(_DATES)}
        if shape < 0.9:
            result = dice.choice(["white", "black", "draw"])
            return game(None, *dice.sample(_PLAYERS, 2), result) | known
        four = dice.sample(_PLAYERS, 4)
        teams = [four[:2], four[2:]] if shape < 0.95 else [[each] for each in four]
        return table(*(side(dice.randint(1, len(teams)), *team) for team in teams), **known)

    def _correction(self):
        self.corrections += 1
        game_id = self._correctable.pop(self._dice.randrange(len(self._correctable)))
        corrected = self._game(game_id) | {"type": "game.corrected"}
        event_id = {"event_id": f"c{self.corrections}"}
        return self._dice.choice([annulled(game_id), corrected]) | event_id

    def send(self, batch):
        while True:
            try:
                self.last_id = self._realm.log.append(batch)[-1]
                return
            except RatingError:
                threading.Event().wait(0.05)
