"""Logs in which few players, games and event ids collide in every way."""

from itertools import pairwise

from hypothesis import strategies as st

from tests.support.events import NOON, PRESETS, ruleset, side

PLAYERS = ["ana", "ben", "cy", "d/é"]
players = st.sampled_from(PLAYERS)
game_ids = st.integers(0, 12).map("g{}".format)
event_ids = st.integers(0, 200).map("e{}".format)
presets = st.sampled_from(PRESETS)
_EVERY_KEY = {
    "games_per_pair_per_day": 2,
    "seasons": {"first": "2026-02-01", "months": 1, "carry_over": 0.5},
    "board": {"minimum_games": 2, "inactive_after_days": 20},
    "divisions": [{"name": "Low", "from_rating": 1200}, {"name": "High", "from_rating": 1520}],
}
rulesets = st.sampled_from(
    [*map(ruleset, PRESETS), *(ruleset(preset, **_EVERY_KEY) for preset in PRESETS)]
)


def mostly(usual, *others):
    return st.sampled_from([usual] * 6 + list(others))


@st.composite
def games(draw):
    white, black = draw(st.permutations(PLAYERS))[:2]
    return {
        "game_id": draw(game_ids),
        "white": white,
        "black": black,
        "result": draw(st.sampled_from(["white", "black", "draw"])),
        "rated": draw(mostly(True, False)),
        "termination": draw(mostly("normal", "walkout", "aborted")),
        "black_kind": draw(mostly("account", "guest")),
        "white_name": draw(mostly(None, "One", "Two")),
        "half_moves": draw(mostly(41, 3)),
        "clock_seconds": draw(mostly(300, 0, None)),
        "game": draw(mostly("chess", "go")),
        "ended_at": NOON + draw(st.integers(0, 2000)) + draw(mostly(0, -1, -60, 30)) * 86_400,
    }


@st.composite
def tables(draw):
    event, waiting = draw(games()), draw(st.permutations([*PLAYERS, "eve", "7"]))
    about = mostly({}, {"left": True}, {"kind": "guest", "rating": 1300}, {"name": "Three"})
    seats = [{"id": id_} | more if (more := draw(about)) else id_ for id_ in waiting]
    cuts = sorted(draw(st.sets(st.integers(0, 6), min_size=3)))
    sides = [side(draw(st.integers(1, 4)), *seats[a:b]) for a, b in pairwise(cuts)]
    for name in ("white", "black", "result", "black_kind", "white_name"):
        del event[name]
    return event | {"sides": sides}


def _typed(event_type, **fields):
    return st.fixed_dictionaries({"type": st.just(event_type), "event_id": event_ids, **fields})


corrections = st.one_of(
    _typed(
        "game.annulled",
        game_id=game_ids,
        event_id=st.none() | event_ids,
        refund_of=st.none() | players,
    ),
    st.builds(dict.__or__, games() | games() | tables(), _typed("game.corrected")),
    _typed(
        "rating.set",
        player_id=players,
        pool=st.sampled_from(["fast", "overall", "blitz"]),
        rating=st.sampled_from([5, 450, 2400]),
        games=st.sampled_from([None, 0, 1, 40]),
        if_absent=st.booleans(),
    ),
    _typed("player.hidden", player_id=players, hidden=st.booleans())
    | _typed("player.banned", player_id=players, banned=st.booleans())
    | _typed("player.renamed", player_id=players, name=st.sampled_from(["One", "Four"]))
    | _typed("player.merged", player_id=players, into=players),
)
adoptions = _typed("ruleset.adopted", ruleset=rulesets.map(lambda rules: rules.definition()))
ticks = st.builds(lambda days: {"type": "clock.ticked", "at": NOON + days * 86_400}, mostly(5, 40))
bad_entries = st.sampled_from([[b"data", b"{"], [b"game_id", b"\xff"], {"type": "chat"}])
events = st.integers(0, 19).flatmap(
    [
        *[games()] * 9,
        *[tables()] * 2,
        *[corrections] * 7,
        adoptions,
        bad_entries | ticks,
    ].__getitem__
)
logs = st.lists(events, min_size=15, max_size=50)
