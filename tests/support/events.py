"""Events as dictionaries, and the fold with no Redis around it."""

import json
import random
from itertools import count

import msgspec

from rating_worker.ledger.fold import apply_once, fold
from rating_worker.ledger.listing import board_rating
from rating_worker.ledger.state import Origin, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.rebuilding.hindsight import Hindsight
from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.scratch import Scratch
from rating_worker.store.streams.announcements import announcements
from rating_worker.wire.entries import parse_all
from rating_worker.wire.ids import START

RELEASED_PRESETS = ["petteia", "pawnly", "playgridia", "elo", "glicko2"]
PRESETS = [*RELEASED_PRESETS, "bayesian"]
NOON = 1_774_440_000
_numbers, _hours = count(1), count(1)


def restart_the_clock():
    """Else a test's games would be dated by how many came before, and in the end in the future."""
    global _hours
    _hours = count(1)


def game(game_id=None, white="ana", black="ben", result="white", **other):
    """Rated under every preset, an hour after the one before."""
    return {
        "game_id": game_id or f"game-{next(_numbers)}",
        "white": white,
        "black": black,
        "result": result,
        "rated": True,
        "half_moves": 41,
        "clock_seconds": 300,
        "ended_at": None if "ended_at" in other else NOON + 3600 * next(_hours),
    } | other


def side(place, *players):
    return {"players": list(players), "place": place}


def table(*sides, **other):
    """A game of sides."""
    duel = game()
    del duel["white"], duel["black"], duel["result"]
    return duel | {"sides": list(sides)} | other


def games(how_many, players=8, seed=1):
    dice = random.Random(seed)
    return [
        game(
            f"s{seed}-{number}",
            *(f"p{player}" for player in dice.sample(range(players), 2)),
            dice.choice(["white", "black", "draw"]),
            ended_at=NOON + 100 * number,
        )
        for number in range(how_many)
    ]


def correction(event_type, **fields):
    return {"type": event_type, "event_id": f"event-{next(_numbers)}"} | fields


def rating_set(player_id, pool, rating, **other):
    return correction("rating.set", player_id=player_id, pool=pool, rating=rating, **other)


def annulled(game_id, **other):
    return {"type": "game.annulled", "game_id": game_id} | other


def ruleset(preset, **changes):
    return Ruleset.from_definition(load_ruleset(preset).definition() | changes)


def adopted(preset, **changes):
    return correction("ruleset.adopted", ruleset=load_ruleset(preset).definition() | changes)


def as_fields(event):
    return [b"data", json.dumps(event).encode()] if isinstance(event, dict) else event


def comparable(standings):
    """Without what the reference does not keep. A float's last digits depend on order."""

    def plain(held):
        text = json.dumps(held) if isinstance(held, dict) else msgspec.json.encode(held)
        fields = json.loads(text, parse_float=lambda number: round(float(number), 5))
        return {name: it for name, it in fields.items() if name not in ("log_id", "division")}

    return {key: plain(held) for key, held in standings.items()}


def moves_in(changes):
    """Those of accounts, in the form in which the reference gives them."""
    fields = "cause", "game_id", "player_id", "pool", "old_rating", "new_rating"
    return sorted((tuple(map(it.get, fields)) for it in changes if not it.get("guest")), key=str)


class Ledger:
    def __init__(self, ruleset="petteia", overridden_through=START):
        rules = load_ruleset(ruleset) if isinstance(ruleset, str) else ruleset
        self._scratch, self.entries = Scratch(), []
        # When the next entries arrive: after any game that a test dates from NOON.
        self.now = 2 * NOON
        self.state = WorkingState(
            Origin(rules.to_json(), overridden_through), Totals(), self._scratch
        )

    def recomputed(self, batch=7):
        """Another ledger, as `replay --recompute` would leave it."""
        origin = msgspec.structs.replace(self.state.origin, recomputed_through=self.entries[-1][0])
        wise, hindsight = Ledger(origin.ruleset), Hindsight(origin)
        hindsight.learn(self.entries, parse_all(self.entries))
        entries, events = [], []
        for some in hindsight.placing.merged([(self.entries, parse_all(self.entries))]):
            entries, events = entries + some[0], events + some[1]
        for start in range(0, len(entries), batch):
            some = entries[start : start + batch], events[start : start + batch]
            wise.fold(some[0], hindsight.for_batch(*some), some[1])
        wise.entries = list(self.entries)
        return wise

    def fold(self, entries, apply=apply_once, events=None):
        self.entries += entries
        records_before = self.state.journal.length
        events = events or parse_all(entries)
        changes = fold(self.state, entries, events, apply)
        self._scratch.save_records(changes)
        self.bodies = [it.decode() for it in announcements(events, changes.outcomes).splitlines()]
        self.errors = [rejection.error for rejection in changes.rejections]
        records = self.state.journal.after(records_before)
        self.verdicts = [record.verdict for record in records if record.verdict]

    def apply(self, *events):
        """Returns what they announce."""
        first = self.state.totals.entries + 1
        self.fold(
            [(f"{self.now}000-{n}", as_fields(event)) for n, event in enumerate(events, first)]
        )
        return [json.loads(body) for body in self.bodies]

    def deltas(self, *events):
        return [change["delta"] for change in self.apply(*events)]

    def verdict(self, event):
        self.apply(event)
        assert not self.errors
        return self.verdicts[0].game_class, self.verdicts[0].reason

    def error(self, event):
        assert self.apply(event) == []
        (error,) = self.errors
        return error

    def standing(self, player_id, pool):
        return self.state.accounts[player_id].standings[pool]

    @property
    def standings(self):
        return {
            (pool, player_id): json.loads(msgspec.json.encode(standing))
            | ({"division": rules.division_of(standing)} if rules.divisions else {})
            for player_id, account in self.state.accounts.items()
            for pool, standing in account.standings.items()
            for rules in [self.state.ruleset.for_pool(pool)]
        }

    @property
    def boards(self):
        return {
            (pool, player_id): rating
            for player_id, account in self.state.accounts.items()
            for pool in account.standings
            if (rating := board_rating(self.state, player_id, account, pool)) is not None
        }

    @property
    def counts(self):
        return {name: total for name, total in self.state.totals.counts.items() if total}
