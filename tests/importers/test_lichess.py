import json

import pytest

from tests.importers.test_pgn import LICHESS, pgn


def player(name, **more):
    return {"user": {"id": name.lower(), "name": name, **more}, "rating": 1500}


def exported(**fields):
    game = {
        "id": "abcd1234",
        "rated": True,
        "variant": "standard",
        "createdAt": 1772359200000,
        "lastMoveAt": 1772359446000,
        "status": "resign",
        "players": {"white": player("Ana"), "black": player("ben")},
        "winner": "white",
        "moves": "e4 e5 Nf3",
        "clock": {"initial": 180, "increment": 2, "totalTime": 260},
    }
    return json.dumps({name: value for name, value in (game | fields).items() if value is not None})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"white": "Ana", "result": "white", "half_moves": 3, "clock_seconds": 180}),
        ({}, {"game_id": "abcd1234", "ended_at": "2026-03-01T10:04:06Z", "rated": True}),
        ({"status": "draw", "winner": None}, {"result": "draw"}),
        ({"status": "outoftime", "winner": None}, {"result": "draw", "termination": "timeout"}),
        ({"status": "aborted", "winner": None}, {"result": None, "termination": "abandoned"}),
        ({"status": "noStart", "moves": ""}, {"termination": "walkout", "half_moves": 0}),
        ({"clock": None, "daysPerTurn": 3}, {"clock_seconds": 0}),
        ({"variant": "kingOfTheHill", "rated": False}, {"game": "kingofthehill", "rated": False}),
        (
            {"players": {"white": {}, "black": {"aiLevel": 3}}},
            {"white_kind": "guest", "black_kind": "computer"},
        ),
        (
            {"players": {"white": {"user": {"id": "cy"}}, "black": player("B", title="BOT")}},
            {"white": "cy", "black_kind": "computer"},
        ),
    ],
)
def test_what_the_fields_mean(read, fields, expected):
    (event,) = read(exported(**fields), "a.ndjson").events
    assert {name: event.get(name) for name in expected} == expected


def test_oldest_first_and_without_those_still_being_played(read):
    lines = [
        exported(id="c", status="started"),
        exported(id="b"),
        exported(id="a", lastMoveAt=1e12),
    ]
    got = read("\n".join([*lines, exported(status=7)]), "a.ndjson", invalid=1)
    assert got.column("game_id") == ["a", "b"]
    assert "no result yet: 1 row" in got.said


def test_the_pgn_of_the_same_game_is_a_repeat(site, load):
    load("a.ndjson", exported(), "--ruleset", "elo")
    load("a.pgn", pgn(White="Ana", Termination="Normal", **LICHESS))
    site.rate()
    assert site.assert_exact("elo").counts == {"rated": 1, "duplicate": 1}
