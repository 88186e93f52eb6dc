"""What becomes of single entries."""

import json

import pytest

from rating_worker.operations.erase.rewriting import Rewriter
from rating_worker.rules.aliases import alias_from, is_alias
from rating_worker.wire.entries import Shortened, Unreadable, read_event
from tests.support.events import Ledger, annulled, as_fields, correction, game, side, table

ALIAS = alias_from("0123456789abcdef")


def flat(**fields):
    return [str(part).encode() for pair in fields.items() for part in pair]


def rewritten(event, player_id="ana", *known):
    rewriter, fields = Rewriter({player_id: ALIAS}), as_fields(event)
    for earlier in known:
        rewriter.entry(("1-0", as_fields(earlier)))
    rewriter.mentions.spare("ana-2")
    return rewriter.entry(("2-0", fields))


def body(fields):
    return json.loads(fields[fields.index(b"data") + 1])


def test_their_entry_loses_their_name_and_all_unknown_fields_and_nothing_else():
    plain = game(black="ana2", black_name="Ana Two", answer=True)
    sent = plain | {"white_name": "Ana Silva", "ip": "10.1.2.3"}
    fields = rewritten([*as_fields(sent), b"quiet_import", b"1", b"session", b"77"])
    assert body(fields) == plain | {"white": ALIAS}
    assert fields[2:] == [b"quiet_import", b"1"]


def test_a_flat_entry_stays_flat_and_its_sides_stay_text():
    sides = [side(1, "ben", {"id": " ana ", "name": "Ana S", "left": True, "ip": 1}), side(2, "cy")]
    fields = rewritten(flat(game_id="g", sides=json.dumps(sides), rated=1, room="blue"))
    assert fields[:3] + fields[4:] == [b"game_id", b"g", b"sides", b"rated", b"1"]
    assert json.loads(fields[3]) == [side(1, "ben", {"id": ALIAS, "left": True}), side(2, "cy")]


@pytest.mark.parametrize(
    ("player_id", "spelled"),
    [
        ("ana", r'"\u0061n\u0061"'),
        ("ana", r'"\tana\n"'),
        ("42", "42"),
        ("-7", "-7"),
        ("a/b", r'"a\/b"'),
        ('dom\\nina"', r'"dom\\nina\""'),
        ("zoë", r'"zo\u00eb"'),
        ("😀", r'"\ud83d\ude00"'),
        ("田中", '"田中"'),
        ("İvan", '"İvan"'),
        ("???", '"???"'),
    ],
)
def test_an_id_is_found_however_json_spells_it(player_id, spelled):
    duel = f'{{"game_id":"g","white":{spelled},"half_moves":42}}'
    assert body(rewritten([b"data", duel.encode()], player_id)) == {
        "game_id": "g",
        "white": ALIAS,
        "half_moves": 42,
    }
    sides = f'[{{"players":[{spelled}]}},{{"players":["ben"]}}]'
    event = read_event(rewritten({"game_id": "g", "sides": sides}, player_id))
    assert event.sides[0].players == [ALIAS]


@pytest.mark.parametrize(
    ("player_id", "event"),
    [
        ("ana", game(white="ana2", black="Ana", white_name="ana", note="banana ana_b ana-2")),
        ("ana", annulled("ana", reason="ana2 and ana-2 agreed")),
        ("ana", [b"data", b'{"white": "ana2"']),
        ("ana", [b"type", b"chat", b"text", b"\xff ana-2"]),
        ("41", game(table=41, white_score=41)),
        ("white", game()),
        ("true", game(neutral="true")),
    ],
)
def test_other_peoples_entries_stay_byte_for_byte(player_id, event):
    fields = as_fields(event)
    assert rewritten(fields, player_id) is fields


def test_a_reason_loses_the_id_and_every_name_that_they_went_by():
    names = game(white_name="Ana Silva"), correction("player.renamed", player_id="ana", name="Zoë")
    reason = "ana (ANA SILVA, now Zoe\u0308) beat ana-2. " + "x" * 160
    new = body(rewritten(annulled("g", reason=reason), "ana", *names))["reason"]
    assert new == f"{ALIAS} ({ALIAS}, now {ALIAS}) beat ana-2. {'x' * 160}"[:200]


@pytest.mark.parametrize(
    "event",
    [
        game(white="cy", watchers=["ana"]),
        game(white="cy", points={"ana": 3}),
        game(white="cy", white_rating="as ana", traceparent="ana", sides="ana against all"),
        table(side(1, "cy") | {"coach": "ana"}, side(2, "di")),
        [b"data", b'{"game_id": "g", "white": "ana", "white": "cy"}'],
        flat(white="ana") + flat(game_id="g", white="cy"),
        correction("player.renamed", player_id="ana", name="ana"),
        correction("player.banned", player_id="ana", reason="lives next to banana"),
        correction("player.merged", player_id="ben", into="ana"),
    ],
)
def test_a_readable_entry_stays_readable(event):
    fields = rewritten(event)
    assert b"ana" not in b" ".join(fields)
    assert type(read_event(fields)) is type(read_event(as_fields(event)))


@pytest.mark.parametrize(
    "event",
    [
        game(result="won", white_name="Ana"),
        game(white_name="Ana" * 100),
        game(white={"id": "ana", "nick": "Annie"}),
        game(white="ana\nx"),
        game(pgn="x" * 20_000, answer=True),
        {"White": "ana", "Nick": "Annie"},
        {"type": "chat.message", "from": "ana", "text": "I am Annie"},
        {"type": "ana"},
        [b"data", rb'{"white": "\u0061na", "white_name": "Annie'],
        [b"data", b"[" * 5000 + b'"ana"'],
        [b"data", '{"white": "ana"}'.encode("utf-16")],
        [b"data", b"\x0a\x03anaJ\x05Annie\xff"],
        Shortened(flat(white="ana", game_id="g"), 10**8),
    ],
)
def test_an_unreadable_entry_stays_unreadable(event):
    fields = rewritten(event)
    text = b" ".join(fields).replace(b"\0", b"").lower()
    assert not any(word in text for word in (b"ana", b"annie", b"u0061"))
    was, now = read_event(as_fields(event)), read_event(fields)
    assert isinstance(now, Unreadable)
    assert now.type == was.type.replace("ana", "erased")


def test_a_rejected_game_can_still_be_mended_for_the_opponent():
    sent = game(result="won")
    assert body(rewritten(sent)) == sent | {"white": ALIAS}


def test_only_an_alias_is_taken_for_one():
    assert is_alias(ALIAS)
    assert not any(map(is_alias, ["erased-1", f"{ALIAS}0", ALIAS[:-6] + "000000", "", None]))


def test_an_alias_stands_for_any_account_in_a_resent_game_and_for_nothing_else():
    ledger = Ledger("elo")
    duel, teams = game(white=ALIAS), table(side(1, ALIAS, "zed"), side(2, "ben", "cy"))
    ledger.apply(duel, teams)
    resent = teams | {"sides": [side(2, "cy", "ben"), side(1, "zed", "ana")]}
    ledger.apply(duel | {"white": "ana"}, resent)
    assert (ledger.counts["duplicate"], "ana" in ledger.state.accounts) == (2, False)
    for conflict in (
        duel | {"white": "ana", "black": "cy"},
        duel | {"white": "ana", "result": "draw"},
        duel | {"white": "ana", "white_kind": "guest"},
        teams | {"sides": [side(1, "zed", "ben"), side(2, "ana", "cy")]},
        teams | {"sides": [side(1, "di", "ana"), side(2, "ben", "cy")]},
    ):
        assert "conflict" in ledger.error(conflict)
