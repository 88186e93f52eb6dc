"""The demo's games: one of each kind to begin with, then a seeded club that plays on for ever."""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from rating_worker.rules.loading import default_preset, load_ruleset
from rating_worker.rules.models.base import expected
from rating_worker.rules.ruleset import Ruleset
from rating_worker.wire.entries import Fields

_BIRDS = "heron plover kestrel wren magpie osprey finch raven curlew swift avocet linnet"
_DOUBLES = [
    {"players": ["osprey", "finch"], "place": 1},
    {"players": ["raven", "wren"], "place": 2},
]
_START = datetime(2026, 3, 25, 16, tzinfo=UTC)


def three_games() -> Ruleset:
    """A ruleset with three games: chess under the default preset's Elo, a duel game and cards."""
    preset = load_ruleset(default_preset())
    games = {"duel": {"based_on": "glicko2"}, "cards": {"based_on": "bayesian"}}
    return replace(preset, name=f"{preset.name} with duel and cards", games=games)


def _game(
    number: int, white: str | None, black: str | None, result: str | None, **other: object
) -> Fields:
    game = {
        "game_id": f"g{number}",
        "white": white,
        "black": black,
        "result": result,
        "rated": True,
        "half_moves": 41,
        "clock_seconds": 300,
        "ended_at": (_START + timedelta(minutes=5 * number)).isoformat(),
    }
    return [b"data", json.dumps(game | other).encode()]


def one_of_each() -> list[Fields]:
    first = _game(1, "heron", "plover", "white")
    return [
        first,
        _game(2, "kestrel", "heron", "draw"),
        first,
        _game(3, "wren", "magpie", "black", rated=False),
        _game(4, "osprey", "finch", None, termination="aborted", half_moves=0),
        _game(5, "raven", "curlew", None, termination="abandoned"),
        _game(6, "swift", "level-3", "white", black_kind="computer"),
        _game(7, "avocet", "linnet", "white", mode="pass_and_play"),
        _game(8, "wren", "finch", "wren"),
        _game(9, "plover", "heron", "black", termination="walkout"),
        _game(9, None, None, None, game_id="doubles", sides=_DOUBLES),
        first,
    ]


def club_games(of_three_kinds: bool) -> Iterator[Fields]:
    dice = random.Random(2026)
    strength = {name: dice.gauss(1500, 200) for name in _BIRDS.split()}
    for number in count(10):
        white, black = dice.sample(list(strength), 2)
        won = dice.random() < expected(strength[white] - strength[black])
        result = "draw" if dice.random() < 0.08 else "white" if won else "black"
        clock, moves = dice.choice([300, 300, 1800]), dice.randint(20, 120)
        yield _game(number, white, black, result, clock_seconds=clock, half_moves=moves)
        if of_three_kinds:
            first, second = dice.sample(list(strength), 2)
            won = dice.random() < expected(strength[first] - strength[second])
            winner = "white" if won else "black"
            yield _game(number, first, second, winner, game_id=f"d{number}", game="duel")
            yield _cards(number, dice, strength)


def _cards(number: int, dice: random.Random, strength: dict[str, float]) -> Fields:
    """A table of four, where luck counts for much."""
    hands = {name: dice.gauss(strength[name], 300) for name in dice.sample(list(strength), 4)}
    ranking = sorted(hands, key=hands.__getitem__, reverse=True)
    sides = [{"players": [name], "place": place} for place, name in enumerate(ranking, 1)]
    return _game(number, None, None, None, game_id=f"c{number}", game="cards", sides=sides)
