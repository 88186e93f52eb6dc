"""What becomes of single entries."""

import json

import pytest

from rating_worker.operations.erase.mentions import Mentions
from rating_worker.operations.erase.rewriting import Rewriter, names_of
from rating_worker.rules.aliases import alias_from, is_alias
from rating_worker.wire.entries import MAX_ENTRY_BYTES, Shortened, Unreadable, read_event, size_of
from tests.support.events import Ledger, annulled, as_fields, correction, game, side, table

ALIAS = alias_from("0123456789abcdef")


def flat(**fields):
    return [str(part).encode() for pair in fields.items() for part in pair]


def rewriter_for(player_id, *known):
    names = names_of([player_id], [[("1-0", as_fields(each)) for each in known]])
    mentions = Mentions([player_id], names.get(player_id, ()), {f"{player_id}-2"})
    return Rewriter({player_id: ALIAS}, mentions)


def rewritten(event, player_id="ana", *known):
    return rewriter_for(player_id, *known).entries([("2-0", as_fields(event))])[0][1]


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
        ("2", game(result="1/2-1/2", rated="maybe", table=2)),
        ("2", [b"data", b'{"result": "1/2-1/2"']),
        ("ana", game(white="cy", watchers=["ana"])),
        ("guest", game(black_kind="guest", rated="maybe")),
        ("chess", game(game="chess")),
        ("anabel", game(black_name="anabel", game_id="anabel", note="user_anabel anabel-2")),
        ("anabel", game(result="anabel won")),
    ],
)
def test_other_peoples_entries_stay_byte_for_byte(player_id, event):
    fields = as_fields(event)
    assert rewritten(fields, player_id) is fields


def test_a_reason_loses_the_id_and_every_name_that_they_went_by():
    names = game(white_name="Ana Silva"), correction("player.renamed", player_id="ana", name="Zoë")
    reason = "ana (ANA SILVA, now Zoe\u0308) beat ana-2. " + "x" * 160
    new = body(rewritten(annulled("g", reason=reason), "ana", *names))["reason"]
    assert new == f"Former player (Former player, now Former player) beat ana-2. {'x' * 160}"[:200]


def test_a_name_is_looked_for_only_in_reasons():
    theirs = game(white="u1", white_name="Guest")
    for event in (game(black_kind="guest", rated="maybe", seat="Guest"), [b"data", b"{Guest"]):
        fields = as_fields(event)
        assert rewritten(fields, "u1", theirs) is fields


@pytest.mark.parametrize(
    "event",
    [
        game("anabel_vs_ben"),
        game("anabel"),
        game(note="user_anabel"),
        game(link="?q=%20anabel"),
        game(white="anabel2"),
        [b"data", b"\x0a\x06anabelJ\xff"],
    ],
)
def test_wherever_else_the_id_occurs_the_entry_is_listed_and_left(event):
    rewriter, entries = (
        rewriter_for("anabel"),
        [("2-0", as_fields(event)), ("3-0", as_fields(game()))],
    )
    assert (rewriter.entries(entries), list(rewriter.still_holding)) == (entries, ["2-0"])


def test_an_entry_at_the_size_limit_stays_readable():
    event = table(side(1, 7, "ben"), side(2, "cy"), white_rating="")
    fields = flat(**event | {"sides": json.dumps(event["sides"], separators=(",", ":"))})
    fields += [b"traceparent", b"x" * (MAX_ENTRY_BYTES - size_of(fields) - 11)]
    new = rewritten(fields, "7")
    assert (size_of(new) > MAX_ENTRY_BYTES, read_event(new).sides[0].players) == (
        True,
        [ALIAS, "ben"],
    )


@pytest.mark.parametrize("depth", [150, 965, 8000])
def test_deep_nesting_hides_nobody(depth):
    data = json.dumps(game(white="u1"))[:-1] + f', "deep": {"[" * depth}{"]" * depth}}}'
    fields = [b"data", data.encode()]
    assert b'"u1"' not in b"".join(new := rewritten(fields, "u1"))
    assert type(read_event(new)) is type(read_event(fields))
    assert rewritten(fields, "u2") is fields


@pytest.mark.parametrize(
    "event",
    [
        game(white="cy", watchers=["anabel"]),
        game(white="cy", points={"anabel": 3}),
        game(
            white="cy", white_rating="as anabel", traceparent="anabel", sides="anabel against all"
        ),
        table(side(1, "cy") | {"coach": "anabel"}, side(2, "di")),
        [b"data", b'{"game_id": "g", "white": "anabel", "white": "cy"}'],
        flat(white="anabel") + flat(game_id="g", white="cy"),
        correction("player.renamed", player_id="anabel", name="anabel"),
        correction("player.banned", player_id="anabel", reason="lives next to a nab"),
        correction("player.merged", player_id="ben", into="anabel"),
    ],
)
def test_a_readable_entry_stays_readable(event):
    fields = rewritten(event, "anabel")
    assert b"anabel" not in b" ".join(fields)
    assert type(read_event(fields)) is type(read_event(as_fields(event)))


@pytest.mark.parametrize(
    "event",
    [
        game(white="anabel", result="won", white_name="Annie"),
        game(white="anabel", white_name="Annie" * 100),
        game(white="anabel", pgn="x" * 20_000, answer=True),
        {"White": "anabel"},
        {"type": "chat.message", "from": "anabel", "text": "I am Annie"},
        {"type": "anabel"},
        [b"data", rb'{"white": "\u0061nabel", "white_name": "Annie'],
        [b"data", b"[" * 5000 + b'"anabel"'],
        [b"data", '{"white": "anabel"}'.encode("utf-16")],
        Shortened(flat(white="anabel", game_id="g"), 10**8),
    ],
)
def test_an_unreadable_entry_stays_unreadable(event):
    fields = rewritten(event, "anabel")
    text = b" ".join(fields).replace(b"\0", b"").lower()
    assert not any(word in text for word in (b"anabel", b"annie", b"u0061"))
    was, now = read_event(as_fields(event)), read_event(fields)
    assert isinstance(now, Unreadable)
    assert now.type == was.type.replace("anabel", "erased")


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
