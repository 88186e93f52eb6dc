"""Rated petteia games between random players, as JSON entries with 32-character game ids."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import islice

from rating_worker.store.realm import Realm

LOG = "rating:{default}:events"
CHANGES = "rating:{default}:changes"
_START = datetime(2026, 1, 1, tzinfo=UTC)


def games(count, players, seed=1):
    dice = random.Random(seed)
    for number in range(count):
        white, black = dice.sample(range(players), 2)
        ended_at = _START + timedelta(seconds=number)
        game = {
            "game_id": f"{dice.getrandbits(128):032x}",
            "white": f"player{white:06}",
            "black": f"player{black:06}",
            "result": dice.choices(["white", "black", "draw"], [48, 45, 7])[0],
            "rated": True,
            "termination": dice.choice(["checkmate", "resignation", "timeout"]),
            "half_moves": dice.randint(10, 140),
            "clock_seconds": 300,
            "increment_seconds": 2,
            "ended_at": ended_at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        yield json.dumps(game, separators=(",", ":"))


def fill(server, count, players):
    server.redis.flushall()
    lines = games(count, players)
    with Realm(server.url) as realm:
        log = realm.log
        while batch := list(islice(lines, 500)):
            log.append([[b"data", line.encode()] for line in batch])
