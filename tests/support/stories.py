"""Logs in which most entries change the past, from a seed. Hypothesis is too slow for many."""

import random
from itertools import count, pairwise

from tests.support.events import NOON, PRESETS, ruleset, side

PLAYERS = ["ana", "ben", "cy", "d/é", "eve", "7"]
DAY = 86_400
MORE_RULES = [
    {},
    {"seasons": {"first": "2026-02-01", "months": 1, "carry_over": 0.5}},
    {
        "games_per_pair_per_day": 1,
        "seasons": {"first": "2026-02-01", "months": 1, "carry_over": 0.5},
        "board": {"minimum_games": 0, "inactive_after_days": 20, "announce_top": 3},
        "divisions": [{"name": "Low", "from_rating": 1200}, {"name": "High", "from_rating": 1520}],
    },
]
RULESETS = [ruleset(preset, **more) for preset in PRESETS for more in MORE_RULES]
# Chess follows the top of the file. With it, these make three models.
GAMES = {
    "go": {"based_on": "glicko2", "games_per_pair_per_day": 1, "rate_around_computers": True},
    "cards": {"based_on": "bayesian", "rate_guests": True, "seconds_between_rated_games": 90},
}
MORE_GAMES = GAMES | {"cards": GAMES["cards"] | MORE_RULES[2] | {"uneven_sides": "rated"}}
RULESETS += [
    ruleset(preset, games=games, **more)
    for preset, more in [("pawnly", MORE_RULES[2]), ("petteia", {}), ("playgridia", MORE_RULES[1])]
    for games in (GAMES, MORE_GAMES)
]


class Story:
    def __init__(self, seed, rules):
        self._dice, self._rules, self._numbers, self._sent = random.Random(seed), rules, count(), []

    def events(self, how_many):
        kinds = {
            self._game: 10,
            self._correction: 6,
            self._annulment: 4,
            self._set: 2,
            self._about_a_player: 3,
            self._merge: 0.7,
            self._adoption: 0.3,
            self._oddity: 0.7,
        }
        return [make() for make in self._dice.choices(list(kinds), kinds.values(), k=how_many)]

    def _mostly(self, usual, *others):
        return self._dice.choice([usual] * 8 + list(others))

    def _typed(self, event_type, **fields):
        number = next(self._numbers)
        actor = {"actor": "maria"} if number % 2 else {}
        return fields | actor | {"type": event_type, "event_id": self._mostly(number, 0)}

    def _game(self):
        self._sent.append(self._version(f"g{len(self._sent)}"))
        return self._sent[-1]

    def _version(self, game_id):
        dice, mostly = self._dice, self._mostly
        players, names = dice.sample(PLAYERS, len(PLAYERS)), [None, None, "One", "Two", "Three"]
        days = mostly(0, -1, -2, -3, -4, -30, -60, 30, -20_000, 90_000)
        event = {
            "game_id": game_id,
            "rated": mostly(True, False),
            "half_moves": mostly(41, 3),
            "clock_seconds": mostly(300, 0, None),
            "game": dice.choice(["chess", *GAMES])
            if self._rules.games
            else mostly("chess", "go", "dice"),
            "ended_at": NOON + dice.randrange(600) + days * DAY,
        }
        event["tournament"] = (None, "Cup", "Open")[event["ended_at"] % 3]
        if dice.random() < 0.7:
            return (
                event
                | {
                    "white": players[0],
                    "black": players[1],
                    "result": dice.choice(["white", "black", "draw"]),
                    "termination": mostly("normal", "walkout", "aborted"),
                    "black_kind": mostly("account", "guest"),
                    "white_name": dice.choice(names),
                }
                | dice.choice([{}, {"white_score": dice.randrange(4), "black_score": 1}])
            )
        about = {"left": True}, {"name": "Two"}, {"kind": "guest", "rating": 1300}
        seats = [{"id": id_} | mostly({}, *about[: 2 + (id_ == "7")]) for id_ in players]
        seats[0] = mostly(seats[0], {"kind": "computer"}, {"kind": "computer"})
        cuts = mostly(
            sorted(dice.sample(range(7), dice.randint(3, 5))), *[[0, 2, 4], [0, 1, 2, 3]] * 3
        )
        return event | {"sides": [side(dice.randint(1, 3), *seats[a:b]) for a, b in pairwise(cuts)]}

    def _some_game(self):
        """Few games, so that each is changed many times. Now and then, one that is yet to come."""
        number = self._mostly(self._dice.randrange(len(self._sent) or 1), len(self._sent))
        return f"g{min(number, self._mostly(number, 1, 1, 2, 2))}"

    def _correction(self):
        game_id = self._some_game()
        version = self._version(game_id)
        for first in (each for each in self._sent if each["game_id"] == game_id):
            changed = self._dice.choice([*version, *version, None, None, None])
            if changed in first:
                version = first | {changed: version[changed]}
            elif changed is None:
                version = first
        return self._typed("game.corrected", **version)

    def _annulment(self):
        refund_of = self._dice.choice(PLAYERS) if self._dice.random() < 0.5 else None
        event = self._typed("game.annulled", game_id=self._some_game(), refund_of=refund_of)
        return event | self._mostly({}, {"event_id": None})

    def _set(self):
        dice = self._dice
        return self._typed(
            "rating.set",
            player_id=dice.choice(PLAYERS),
            pool=dice.choice(
                [*self._rules.pools.of("chess", 300, 0), *self._rules.named_pools[-1:]]
            ),
            rating=dice.choice([5, 410, 1300, 2400]),
            games=dice.choice([None, 0, 1, 2, 40]),
            if_absent=dice.random() < 0.4,
        )

    def _about_a_player(self):
        event_type, fields = self._dice.choice(
            [
                ("player.hidden", {"hidden": self._dice.random() < 0.3}),
                ("player.banned", {"banned": self._dice.random() < 0.4}),
                ("player.renamed", {"name": self._dice.choice(["One", "Four", "Five"])}),
            ]
        )
        return self._typed(event_type, player_id=self._dice.choice(PLAYERS), **fields)

    def _merge(self):
        old, new = self._dice.sample(PLAYERS, 2)
        return self._typed("player.merged", player_id=old, into=new)

    def _adoption(self):
        changes = self._dice.choice([{"largest_change": 9}, {"minimum_half_moves": 0}, *MORE_RULES])
        # A table for a game that has had none, and no pool of its own.
        added = {} if self._rules.pools.per_game else self._dice.choice([{}, {"dice": {}}])
        changes = changes | {"games": (self._rules.games or {}) | added or None}
        return self._typed(
            "ruleset.adopted", ruleset=ruleset(self._rules.name, **changes).definition()
        )

    def _oddity(self):
        tick = {"type": "clock.ticked", "at": NOON + self._dice.choice([5, 19, 40]) * DAY}
        return self._dice.choice([tick, {"type": "chat"}, *self._sent[-2:]])
