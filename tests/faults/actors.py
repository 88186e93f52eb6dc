"""The worker processes, the game server and the notification service of a storm."""

import json
import random
import re
import subprocess
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection

from rating_worker import Client, RatingError
from rating_worker.store.state.realm import Realm
from tests.support.events import annulled, as_fields, game, side, table
from tests.support.ports import unused_port
from tests.support.servers import COMMAND

_PLAYERS = [f"p{number}" for number in range(2000)]
# All of 2020. Its last quarter has seasons.
_DATES = range(1_577_836_800, 1_609_459_200)
_PATIENCE = 2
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
    """Sends about 300 new games a second, and corrects old ones.

    It resends only the games that got no answer, so one that is lost after its answer stays lost.
    """

    def __init__(self, url, seed):
        super().__init__(daemon=True)
        self.stop, self.makes_games = threading.Event(), True
        self.games = self.corrections = 0
        # Game id -> the game and when it was last sent, and game id -> the moves that were
        # answered.
        self.unanswered, self.answered = {}, {}
        self.contradictions = []
        self._realm = Realm(url)
        self._dice = random.Random(seed)
        self._correctable = []
        self._heard_through = b"0"

    def run(self):
        dice = self._dice
        while not self.stop.wait(0.05):
            # A burst makes the worker fold one batch while it commits another.
            size = 1200 if dice.random() < 0.003 else dice.randint(1, 20)
            events = [self._new_game() for _ in range(size * self._has_room())]
            if events and self._correctable and dice.random() < 0.3:
                events.append(self._correction())
            if events and dice.random() < 0.05:
                events.append([b"data", b"{"])
            with suppress(RatingError):
                self._listen()
                self._send([*self._overdue(), *events])

    def _has_room(self):
        """Or a long outage would leave a backlog that outgrows the storm."""
        return self.makes_games and len(self.unanswered) < 1500

    def _send(self, events):
        if events:
            self._realm.log.append(list(map(as_fields, events)))

    def _new_game(self):
        self.games += 1
        event = self._game(f"g{self.games}") | {"answer": True}
        self.unanswered[event["game_id"]] = event, time.monotonic()
        return event

    def _overdue(self):
        now = time.monotonic()
        overdue = [it for it, sent_at in self.unanswered.values() if now - sent_at > _PATIENCE]
        self.unanswered |= {event["game_id"]: (event, now) for event in overdue}
        return overdue

    def _listen(self):
        key = self._realm.keys.answers
        while page := self._realm.server.call(
            "XRANGE", key, self._heard_through, "+", "COUNT", 999
        ):
            self._heard_through = b"(" + page[-1][0]
            for answer in (json.loads(fields[3]) for _, fields in page):
                game_id, moves = answer["game_id"], moves_of(answer["changes"])
                if self.unanswered.pop(game_id, None):
                    self._correctable.append(game_id)
                if self.answered.setdefault(game_id, moves) != moves:
                    self.contradictions.append(answer)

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


class Consumer(threading.Thread):
    def __init__(self, url):
        super().__init__(daemon=True)
        self.stop, self.heard, self.contradictions = threading.Event(), {}, []
        self._url = url

    def run(self):
        with Client(self._url) as client:
            while not self.stop.is_set():
                # A fault may give `changes` the wrong type for a moment.
                with suppress(RatingError):
                    client.subscribe("notifier", self._hear, stop=self.stop, consumer="one")

    def _hear(self, change):
        change = json.loads(change.model_dump_json(by_alias=True))
        if self.heard.setdefault(change["event_id"], change) != change:
            self.contradictions.append(change)


def moves_of(changes):
    return [(it["player_id"], it["pool"], it["new_rating"], it["delta"]) for it in changes]
