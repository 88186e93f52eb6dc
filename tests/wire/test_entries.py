import json
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rating_schemas import GameEnded
from rating_worker.wire.entries import MAX_ENTRY_BYTES, as_parsed, parse, read_event
from rating_worker.wire.quick import game_from_flat_fields, game_from_json
from tests.support.events import Ledger, as_fields, game, side, table

FOUR_PM = datetime(2026, 3, 25, 16, tzinfo=UTC)


def flat(event):
    return [str(part).encode(errors="surrogatepass") for pair in event.items() for part in pair]


def compact(event):
    return [b"data", json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode()]


def by_the_model(fields):
    return as_parsed(read_event(fields))


def test_flat_fields_and_json_are_one_event():
    event = game(extra="ignored")
    beside = [b"type", b" Game.Ended", *as_fields(event)]
    assert parse(flat(event)) == parse(as_fields(event)) == parse(beside)


@pytest.mark.parametrize(
    ("field", "sent", "read"),
    [
        ("game_id", 17, "17"),
        ("game_id", "  Ab/ç d ", "Ab/ç d"),
        ("game_id", "x" * 128, "x" * 128),
        ("result", "½-½", "draw"),
        ("result", "1/2-1/2", "draw"),
        ("result", " BLACK ", "black"),
        ("result", "1-0", "white"),
        ("result", "*", None),
        ("rated", "Yes", True),
        ("rated", 0, False),
        ("rated", "", None),
        ("termination", "Insufficient-Material", "insufficient_material"),
        ("termination", None, "normal"),
        ("half_moves", "41", 41),
        ("clock_seconds", "0.5", 0.5),
        ("game", "GO", "go"),
        ("white_name", "n" * 200, "n" * 200),
        ("ended_at", "2026-03-25T16:00:00", FOUR_PM),
        ("ended_at", "2026-03-25T18:00:00+02:00", FOUR_PM),
        ("ended_at", "2026-03-25T16:00:00.000000000Z", FOUR_PM),
        ("ended_at", 1_774_454_400, FOUR_PM),
        ("ended_at", "1774454400000", FOUR_PM),
    ],
)
def test_accepted_spellings(field, sent, read):
    assert getattr(read_event(as_fields(game() | {field: sent})), field) == read


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        ("game_id", "x" * 129),
        ("game_id", "a\nb"),
        ("game_id", " "),
        ("game_id", 1.5),
        ("game_id", None),
        ("white", True),
        ("white", ["ana"]),
        ("result", "ana"),
        ("rated", 2),
        ("termination", "flagged"),
        ("mode", "lan"),
        ("half_moves", -1),
        ("half_moves", 4.5),
        ("half_moves", True),
        ("clock_seconds", "NaN"),
        ("clock_seconds", 10**400),
        ("increment_seconds", -1),
        ("game", "overall"),
        ("game", "a}b"),
        ("white_name", "n" * 201),
        ("ended_at", 0),
        ("ended_at", "0001-01-01T00:00:00Z"),
        ("ended_at", "yesterday"),
        ("ended_at", 1e30),
        ("type", "game.started"),
    ],
)
def test_a_refusal_names_the_field(field, sent):
    assert Ledger().error(game() | {field: sent}).startswith(f"{field}: ")


def test_ambiguous_endings_say_what_to_send():
    assert "send walkout" in Ledger().error(game(termination="abandoned"))
    assert "abandoned" in Ledger().error(game(termination="walkout", result="draw"))


def test_the_size_limit_is_exact():
    fields = flat(game(moves=""))
    fields[-1] = b"e" * (MAX_ENTRY_BYTES - sum(map(len, fields)))
    assert Ledger().deltas(fields) == [20, -20]
    fields[-1] += b"e"
    assert "over the limit" in Ledger().error(fields)


_ANYTHING = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.lists(st.integers(), max_size=1),
    st.sampled_from(
        [
            *("", " ", "*", "1-0", "draw", " Draw", "walkout", "abandoned", "offline", "guest"),
            *("account", "game.ended", "rating.set", "overall", "Go", "x" * 129, "x" * 201),
            *("2026-03-25T16:00:00+01:00", 0, 7, 10**9 + 1, 1e15, 10**15 - 1, "\ud800"),
        ]
    ),
)


@settings(max_examples=1000)
@given(st.dictionaries(st.sampled_from(list(GameEnded.model_fields)), _ANYTHING, max_size=2))
def test_the_short_cut_never_disagrees_with_the_model(changes):
    doubles = table(side(2, "di", "cy"), side(1, "ana"))
    for fields in (
        as_fields(game("g") | changes),
        flat(game("g") | changes),
        as_fields(doubles | changes),
        flat(doubles | {"sides": json.dumps(doubles["sides"])} | changes),
    ):
        assert parse(fields) == by_the_model(fields)


@pytest.mark.parametrize(
    "value",
    [
        *b'01 1. .5 +1 - 1e 1e999 NaN tru [1,] {"a"} {1:2}'.split(),
        *(b'"%b"' % text for text in (b"\xff", b"\\ud800", b"\\x", b"\x01", b"\t")),
        *(b"[" * depth + b"]" * depth for depth in (99, 190, 250, 3000)),
        b"9" * 5000,
        '"é"'.encode(),
    ],
    ids=lambda value: repr(value[:9]),
)
def test_nor_on_what_an_unknown_field_holds(value):
    fields = [b"data", b'{"x":%b,%b' % (value, as_fields(game())[1][1:])]
    assert parse(fields) == by_the_model(fields)


@settings(max_examples=1000)
@given(
    st.from_regex(
        r"(0001|1969|1970|2026|9999)-(01-01|02-29|12-31)[Tt _]"
        r"(00:00:00|23:59:59|23:59:60|24:00:00|10:00)"
        r"([.,]9{0,6}[0459]{0,4})?([Zz]|[+-](00|01|23|24)(:?(00|30|60))?)?",
        fullmatch=True,
    )
)
def test_nor_on_any_time(text):
    for fields in (form(game("g", ended_at=text)) for form in (as_fields, flat)):
        assert repr(getattr(parse(fields), "ended_at", None)) == repr(
            getattr(by_the_model(fields), "ended_at", None)
        )


@pytest.mark.parametrize("field", ["game_id", "white", "black"])
def test_nor_on_any_blank_or_control_character_in_an_id(field):
    every = map(chr, range(sys.maxunicode + 1))
    for character in (each for each in every if each.isspace() or each <= "\xff"):
        for text in (character, f"{character}x", f"x{character}", f"x{character}x"):
            for fields in (form(game("g") | {field: text}) for form in (as_fields, flat, compact)):
                assert parse(fields) == by_the_model(fields)


@pytest.mark.parametrize(
    "usual",
    [
        game(white_name="Ana", white_rating=1500, opening="Sicilian", answer=True),
        game(black_kind="guest", white_score=3, black_score=1, neutral=True),
        table(side(2, "di", "cy"), side(1, "ana")),
    ],
)
def test_the_short_cut_is_taken_for_a_usual_game(usual):
    as_text = {name: json.dumps(it) if name == "sides" else it for name, it in usual.items()}
    assert game_from_json(as_fields(usual)[1]) and game_from_flat_fields(flat(as_text))


@pytest.mark.parametrize("field", list(GameEnded.model_fields))
def test_nor_on_any_way_to_spell_a_flat_value(field):
    spellings = (
        "null NULL None nan inf -inf 1e2 1E400 1.0 1.5 -0 -0.0 +1 01 1_0 0x1 1. .5 \u0661 TRUE t"
    )
    for text in [*spellings.split(), "0", "2", " 1", "1 ", "\0", "1774440000", "177444000000"]:
        for kind in "account", "guest":
            fields = flat(game("g", white_kind=kind) | {field: text})
            assert parse(fields) == by_the_model(fields), text


_NAMES = st.sampled_from([name.encode() for name in [*GameEnded.model_fields, "data"]])


@settings(max_examples=300)
@given(st.lists(st.tuples(_NAMES | st.binary(max_size=3), st.binary(max_size=30)), min_size=1))
def test_any_bytes_get_a_verdict_or_an_error_that_can_be_stored(pairs):
    ledger = Ledger()
    ledger.apply([part for pair in pairs for part in pair])
    assert sum(ledger.counts.values()) == 1
    assert all(error.encode() for error in ledger.errors)


@pytest.mark.parametrize(
    "data", [b"[" * 5000, b"null", b"{", b"\xff", json.dumps(game()).encode("utf-16"), b"9" * 9000]
)
def test_data_that_is_no_object(data):
    assert Ledger().error([b"data", data]).startswith("data: not")
