"""Rated petteia games between random players, as JSON entries with 32-character game ids."""

import argparse
import json
import os
import random
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import islice

from rating_worker.store.state.realm import Realm

LOG = "rating:{default}:events"
CHANGES = "rating:{default}:changes"
_START = datetime(2026, 1, 1, tzinfo=UTC)
_DATABASES = tempfile.TemporaryDirectory()


def size_asked_for(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--games", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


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


def as_json(game):
    return [b"data", json.dumps(game, separators=(",", ":")).encode()]


def as_flat(game):
    return [str(part).encode() for pair in (game | {"rated": "true"}).items() for part in pair]


def with_unknown_field(game):
    return as_json(game | {"opening": "Sicilian Defence"})


def as_doubles(game):
    first, second = game.pop("white"), game.pop("black")
    places = {"white": (1, 2), "black": (2, 1), "draw": (1, 1)}[game.pop("result")]
    # Fixed partners, so that a game has four players whatever the draw.
    teams = ([player, f"{player}b"] for player in (first, second))
    sides = [{"players": team, "place": place} for team, place in zip(teams, places, strict=True)]
    return as_json(game | {"sides": sides})


def asking_for_an_answer(game):
    return as_json(game | {"answer": True})


def with_a_guest(game):
    return as_json(game | {"black_kind": "guest", "black_rating": 1250, "black_games": 3})


def start_afresh(server):
    """Without its database too, from which a worker would heal an emptied Redis."""
    shutil.rmtree(_DATABASES.name, ignore_errors=True)
    os.environ["XDG_DATA_HOME"] = _DATABASES.name
    server.redis.flushall()


def fill(server, count, players, form=None):
    start_afresh(server)
    lines = games(count, players)
    with Realm(server.url) as realm:
        log = realm.log
        while batch := list(islice(lines, 500)):
            log.append([form(json.loads(e)) if form else [b"data", e.encode()] for e in batch])
