"""`python -m tests.benchmarks.search`: the search index's memory and speed among many players."""

import argparse
import json
import random
import statistics
import time
from itertools import islice

from rating_worker.queries.reader import look
from rating_worker.queries.search import search
from rating_worker.store.state.realm import Realm
from tests.benchmarks.workload import start_afresh
from tests.support.servers import RedisServer
from tests.support.site import cli

SYLLABLES = [first + vowel for first in "bcdfghklmnprstvz" for vowel in "aeiou"]


def word(dice):
    return "".join(dice.choices(SYLLABLES, k=dice.randint(2, 4))).capitalize()


def names(count):
    """A third each: a first and a last name, a handle of two words, and a handle of one."""
    dice = random.Random(1)
    for number in range(count):
        first, second = word(dice), word(dice)
        yield (f"{first} {second}", f"{first}{second}_{number % 100}", first.lower())[number % 3]


def entry(number, name):
    player = {"player_id": f"player{number:06}", "name": name, "rating": 1200, "games": 1}
    event = {"type": "rating.set", "event_id": str(number), "pool": "fast", **player}
    return [b"data", json.dumps(event).encode()]


def milliseconds(realm, text):
    started = time.perf_counter()
    look(realm, lambda reader: search(reader, text, 20))
    return 1000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, nargs="+", default=[10_000, 1_000_000])
    for players in parser.parse_args().players:
        with RedisServer() as server, Realm(server.url) as realm:
            start_afresh(server)
            entries = (entry(*pair) for pair in enumerate(names(players)))
            while batch := list(islice(entries, 1000)):
                realm.log.append(batch)
            cli("run", "--drain", "--redis", server.url)
            size = server.redis.memory_usage(realm.keys.names, samples=0)
            print(f"{players:,} players: {size / players:.0f} bytes each in the index")
            dice = random.Random(2)
            kinds = {
                "two letters": lambda dice=dice: dice.choice(SYLLABLES),
                "a word": lambda dice=dice: word(dice),
                "two short words": lambda dice=dice: " ".join(dice.choices(SYLLABLES, k=2)),
            }
            for kind, typed in kinds.items():
                times = [milliseconds(realm, typed()) for _ in range(101)]
                print(f"  {kind}: {statistics.median(times):.1f} ms")


if __name__ == "__main__":
    main()
