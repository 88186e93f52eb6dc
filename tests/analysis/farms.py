"""Plants farms of several shapes among real games."""

import json
import random
from collections import Counter

SHORT, LONG = (4, 14), (40, 110)


class Planter:
    def __init__(self, file, seed):
        self.games = [json.loads(line) for line in file.read_text().splitlines()]
        counts = Counter(game[seat] for game in self.games for seat in ("white", "black"))
        self.real = set(counts)
        self._dice = random.Random(seed)
        self._regulars = sorted(player for player, games in counts.items() if games >= 8)
        self._dice.shuffle(self._regulars)
        self._planted = []
        # Each farm's shape, the accounts of which a finding must name one, and all in it.
        self.farms = []

    def plant(self, shape):
        self._name = f"{shape.__name__}{len(self.farms)}"
        self._games, self._accounts = [], []
        key_accounts = shape(self)
        self._dice.shuffle(self._games)
        start = self._dice.randrange(len(self.games) - 3000)
        places = sorted(self._dice.sample(range(start, start + 3000), len(self._games)))
        self._planted += zip(places, self._games, strict=True)
        self.farms.append((shape.__name__, set(key_accounts), set(self._accounts)))

    def events(self):
        planted = [
            (place, {**self.games[place], **game, "clock_seconds": 60, "termination": "normal"})
            for place, game in self._planted
        ]
        return [game for _, game in sorted([*enumerate(self.games), *planted], key=lambda p: p[0])]

    def fresh(self):
        self._accounts.append(f"{self._name}-{len(self._accounts)}")
        return self._accounts[-1]

    def anybody(self):
        """A new account, or a real player who has turned to farming."""
        if self._dice.random() < 0.5:
            return self.fresh()
        self._accounts.append(self._regulars.pop())
        return self._accounts[-1]

    def some(self, low, high):
        return range(self._dice.randint(low, high))

    def stranger(self):
        return self._dice.choice(self._regulars)

    def beats(self, winner, loser, length):
        seats = self._dice.choice([(winner, loser, "white"), (loser, winner, "black")])
        game = dict(zip(("white", "black", "result"), seats, strict=True))
        game_id = f"{self._name}-game{len(self._games)}"
        self._games.append(game | {"game_id": game_id, "half_moves": self._dice.randint(*length)})

    def disguise(self, player, low, high):
        for _ in self.some(low, high):
            self.beats(*self._dice.sample([player, self.stranger()], 2), LONG)


def quick_pair(farm, length=SHORT):
    gainer, feeder = farm.anybody(), farm.fresh()
    for _ in farm.some(5, 30):
        farm.beats(gainer, feeder, length)
    return [gainer]


def long_pair(farm):
    return quick_pair(farm, LONG)


def disguised_pair(farm):
    """The feeder wins one game in six, and plays strangers too."""
    gainer, feeder = farm.anybody(), farm.anybody()
    for _ in farm.some(2, 4):
        for _ in range(5):
            farm.beats(gainer, feeder, LONG)
        farm.beats(feeder, gainer, LONG)
    farm.disguise(feeder, 5, 15)
    return [gainer]


def few_feeders(farm, cover=0):
    gainer = farm.anybody()
    for _ in farm.some(4, 6):
        feeder = farm.fresh()
        for _ in farm.some(2, 3):
            farm.beats(gainer, feeder, LONG)
        farm.disguise(feeder, cover, 2 * cover)
    return [gainer]


def disguised_feeders(farm):
    return few_feeders(farm, cover=3)


def throwaways(farm):
    gainer = farm.anybody()
    for _ in farm.some(7, 15):
        farm.beats(gainer, farm.fresh(), LONG)
    return [gainer]


def hired_loser(farm):
    feeder = farm.fresh()
    for _ in farm.some(4, 6):
        customer = farm.anybody()
        for _ in range(3):
            farm.beats(customer, feeder, LONG)
    return [feeder]


def ring(farm):
    members = [farm.anybody() for _ in range(3)]
    for gainer, feeder in zip(members, [*members[1:], members[0]], strict=True):
        for _ in farm.some(6, 10):
            farm.beats(gainer, feeder, LONG)
    return members


def sandbagger(farm):
    loser = farm.fresh()
    for _ in farm.some(5, 9):
        farm.beats(farm.stranger(), loser, (8, 18))
    farm.disguise(loser, 0, 3)
    return [loser]


SHAPES = [
    quick_pair,
    long_pair,
    disguised_pair,
    few_feeders,
    disguised_feeders,
    throwaways,
    hired_loser,
    ring,
    sandbagger,
]
