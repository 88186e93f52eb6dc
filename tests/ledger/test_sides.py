import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rating_worker.store import formats
from rating_worker.wire.entries import as_parsed, parse, read_event
from tests.support import strategies
from tests.support.events import (
    PRESETS,
    Ledger,
    annulled,
    as_fields,
    correction,
    game,
    rating_set,
    side,
    table,
)

DOUBLES = side(1, "ana", "ben"), side(2, "cy", "di")


def rated(ledger, **ratings):
    ledger.apply(*(rating_set(p, "overall", r, games=99) for p, r in ratings.items()))
    return ledger


def deltas(ledger, event):
    return {change["player_id"]: change["delta"] for change in ledger.apply(event)}


def test_a_side_has_its_players_mean_rating_and_each_their_own_k():
    ledger = rated(Ledger("elo"), ana=1700, ben=1501, cy=1500)
    # 1600.5 against 1500 expects 0.6407. K is 20, and 40 for the newcomer.
    assert deltas(ledger, table(*DOUBLES)) == {"ana": 7, "ben": 7, "cy": -7, "di": -14}


def test_a_table_of_four_is_one_game_scored_by_the_mean():
    ledger = Ledger("elo")
    changes = ledger.apply(table(side(7, "di"), side(3, "cy"), side(3, "ben"), side(1, "ana")))
    assert [(c["player_id"], c["place"], c["score"], c["delta"]) for c in changes] == [
        ("ana", 1, 1, 20),
        ("ben", 3, 0.5, 0),
        ("cy", 3, 0.5, 0),
        ("di", 7, 0, -20),
    ]
    assert {(c["seat"], c["opponent_id"], c["games"]) for c in changes} == {(None, None, 1)}
    assert [ledger.standing(p, "overall").losses for p in ("ana", "ben", "di")] == [0, 1, 1]


def test_a_shared_first_is_a_draw_for_counts_and_flat_points():
    ledger, flat = Ledger("playgridia"), Ledger("playgridia").state.ruleset.flat
    found = deltas(ledger, table(side(1, "ana"), side(1, "ben"), side(2, "cy")))
    assert found == {"ana": flat.draw, "ben": flat.draw, "cy": flat.loss}
    assert ledger.standing("ana", "overall").draws == 1


def test_under_glicko2_many_sides_weigh_as_one_game():
    crowd, pair = Ledger("glicko2"), Ledger("glicko2")
    crowd.apply(table(side(1, "ana"), *(side(2, f"p{n}") for n in range(99)), ended_at=1e9))
    pair.apply(game(ended_at=1e9))
    one, other = crowd.standing("ana", "blitz"), pair.standing("ana", "blitz")
    assert (one.exact_rating, one.deviation) == pytest.approx((other.exact_rating, other.deviation))


def test_only_the_player_who_left_pays_the_penalty():
    ledger = Ledger("playgridia")
    found = deltas(ledger, table(side(1, "ana"), side(2, "cy", {"id": "di", "left": "yes"})))
    assert found["di"] == found["cy"] - ledger.state.ruleset.walkout_penalty < found["cy"]


@pytest.mark.parametrize(
    ("preset", "player", "verdict"),
    [
        ("petteia", {"kind": "computer"}, ("computer", "computer_seat")),
        ("petteia", {"kind": "guest", "id": "g"}, ("casual", "guest")),
        ("pawnly", {"kind": "guest", "rating": 1400}, ("rated", "rated")),
    ],
)
def test_any_player_decides_the_class(preset, player, verdict):
    assert Ledger(preset).verdict(table(side(1, "ana", player), side(2, "cy"))) == verdict


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"sides": [DOUBLES[0]]}, "sides: got 1 of them; send 2 to 100 sides"),
        ({"sides": [side(1, f"p{n}") for n in range(101)]}, "sides: got 101 of them"),
        ({"sides": [DOUBLES[0], side(2)]}, "sides: side 2: players: got []; send a list of 1"),
        ({"sides": [DOUBLES[0], {"place": 2}]}, "sides: side 2: players: required"),
        ({"sides": [DOUBLES[0], "cy"]}, "sides: side 2: got 'cy'; send an object"),
        ({"sides": [DOUBLES[0], side(2, "cy", " ana")]}, "side 2, player 2: 'ana' is also side 1"),
        ({"sides": [DOUBLES[0], side(2, "cy", 1.5)]}, "sides: side 2, player 2: got 1.5; send 1"),
        ({"sides": [DOUBLES[0], side(2, {"name": "Cy"})]}, "side 2, player 1: id: required"),
        ({"sides": [DOUBLES[0], side(2, {"id": 7, "left": 2})]}, "side 2, player 1: left: got 2"),
        ({"sides": [DOUBLES[0], side(None, "cy")]}, "sides: side 2: place: required"),
        ({"sides": [DOUBLES[0], side(1.5, "cy")]}, "sides: side 2: place: got 1.5; send a whole"),
        ({"sides": [side(0, "cy"), DOUBLES[0]]}, "sides: side 1: place: got 0"),
        ({"sides": [side(1, *range(199)), DOUBLES[1]]}, "sides: got 201 players"),
        ({"sides": "[{"}, "sides: not JSON"),
        ({"termination": "walkout"}, "send left true"),
        ({"termination": "abandoned"}, "leave the places out"),
        ({"result": "white"}, "sides: ambiguous beside result"),
        ({"white": "ana"}, "sides: ambiguous beside white or black"),
    ],
)
def test_bad_sides_are_rejected_by_name(changes, error):
    assert error in Ledger().error(table(*DOUBLES) | changes)


@pytest.mark.parametrize("sides", [2, "both", ["w", "b"], [DOUBLES[0]], {"white": 1}])
def test_a_producers_own_field_named_sides_is_still_ignored(sides):
    assert Ledger().deltas(game(sides=sides)) == [20, -20]
    assert Ledger().verdict({"game_id": 1, "mode": "offline", "sides": sides})[0] == "offline"


def test_an_unfinished_game_needs_no_places():
    unplaced = table(side(None, "ana"), side(None, "ben"), termination="abandoned")
    assert Ledger().verdict(unplaced)[0] == "abandoned"


def test_a_flat_entry_has_sides_as_json():
    event = table(*DOUBLES) | {"sides": json.dumps(DOUBLES)}
    flat = [str(part).encode() for pair in event.items() for part in pair]
    assert Ledger().deltas(flat) == [20, 20, -20, -20]


def test_a_repeat_conflicts_only_if_something_else_happened():
    ledger, first = Ledger(), table(*DOUBLES)
    ledger.apply(first)
    assert ledger.apply(first | {"sides": [side(9, "di", "cy"), side(4, "ben", "ana")]}) == []
    assert ledger.counts["duplicate"] == 1
    error = ledger.error(first | {"sides": [side(1, "ana", "cy"), side(2, "ben", "di")]})
    assert "'ana' with 'ben' in place 1, not 'ana' with 'cy' in place 1" in error
    assert "conflict" in ledger.error(game(first["game_id"]))


@pytest.mark.parametrize("preset", PRESETS)
def test_corrections_and_annulments_cover_every_seat(preset):
    ledger, right = Ledger(preset), Ledger(preset)
    first = table(*DOUBLES)
    second = first | {"sides": [side(2, "ana"), side(1, "cy", "eve"), side(3, "ben")]}
    ledger.apply(first, correction("game.corrected", **second))
    right.apply(second)
    assert not ledger.errors
    start = ledger.state.ruleset.starting_rating
    for key, standing in ledger.standings.items():
        expected = right.standings.get(key, {"rating": start, "games": 0})
        assert (standing["rating"], standing["games"]) == (expected["rating"], expected["games"])
    ledger.apply(annulled(first["game_id"]))
    assert {(s["rating"], s["games"]) for s in ledger.standings.values()} == {(start, 0)}


@settings(max_examples=40)
@given(strategies.presets, st.lists(strategies.tables(), min_size=3, max_size=12), st.integers())
def test_the_order_of_sides_and_players_never_matters(preset, log, seed):
    dice, plain, shuffled = random.Random(seed), Ledger(preset), Ledger(preset)
    for event in log:
        sides = [
            s | {"players": dice.sample(s["players"], len(s["players"]))} for s in event["sides"]
        ]
        reordered = event | {"sides": dice.sample(sides, len(sides))}
        assert plain.apply(event) == shuffled.apply(reordered)
    assert (plain.standings, plain.counts) == (shuffled.standings, shuffled.counts)


@settings(max_examples=40)
@given(strategies.presets, st.lists(strategies.games(), min_size=5, max_size=20))
def test_two_sides_of_one_equal_white_and_black(preset, log):
    duels, sides = Ledger(preset), Ledger(preset)
    for number, event in enumerate(log):
        if (event["termination"], event["result"]) == ("walkout", "draw"):
            continue
        event |= {"game_id": number}
        duels.apply(event | {"neutral": True})
        walkout, both = event["termination"] == "walkout", []
        for seat in ("white", "black"):
            lost = event["result"] not in (seat, "draw")
            kind = event.get(f"{seat}_kind")
            both.append(side(1 + lost, {"id": event[seat], "kind": kind, "left": lost and walkout}))
        gone = dict.fromkeys(["white", "black", "result", "black_kind", *["termination"] * walkout])
        sides.apply(event | gone | {"sides": both})
    assert (duels.standings, duels.counts) == (sides.standings, sides.counts)


@settings(max_examples=150)
@given(strategies.tables(), st.sampled_from([{}, {}, {"white": "x"}, {"result": "draw"}]))
def test_the_short_cut_reads_sides_as_the_model_does(event, extra):
    fields = as_fields({name: v for name, v in (event | extra).items() if v is not None})
    assert parse(fields) == as_parsed(read_event(fields))


def test_sides_are_stored_whole():
    ledger = Ledger("pawnly")
    ledger.apply(table(side(2, "ana", {"kind": "guest", "left": True}), side(1, "cy")), game())
    records = list(ledger.state.journal.after(0))
    stored = formats.decode_page(0, formats.encode_pages({0: records})[0])
    assert stored == records


def test_the_formula_1_races(site, data):
    with (data / "f1-races.jsonl").open() as lines:
        site.rate(*map(json.loads, lines), ruleset="elo")
    site.cli("replay")
    assert site.totals() == {"overall": (792, 1_186_227)}
    assert site.client.leaderboard("overall").rows[0].rating == 1904
