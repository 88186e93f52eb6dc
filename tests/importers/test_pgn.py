import json

import pytest

from rating_schemas import GameEnded

LICHESS = {"Site": "https://lichess.org/abcd1234"}


def pgn(moves="1. e4 e5 2. Nf3 1-0", **tags):
    tags = {"Event": "Club", "White": "ana", "Black": "ben", "Result": moves.split()[-1]} | tags
    return "".join(f'[{name} "{value}"]\n' for name, value in tags.items()) + f"\n{moves}\n\n"


def test_a_lichess_export_gives_the_same_games_oldest_first(load, data):
    with (data / "arena-games.jsonl").open() as file:
        known = {event["game_id"]: GameEnded(**event) for event in map(json.loads, file)}
    read = [GameEnded(**e) for e in load("a.pgn", (data / "arena-sample.pgn").read_bytes())]
    assert len(read) == 400
    label = {"tournament": "Daily Blitz Arena"}
    assert read == [known[game.game_id].model_copy(update=label) for game in read]
    assert read == sorted(read, key=lambda game: game.ended_at)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (pgn("1. e4 {a (b)} e5 (1... c5 2. d4) 2. Nf3 $1 1-0"), {"half_moves": 3, "rated": True}),
        (pgn("1-0", PlyCount="61"), {"half_moves": 61}),
        (pgn("1-0"), {"half_moves": None}),
        (pgn("1. e4 *", Termination="Abandoned"), {"termination": "abandoned"}),
        (pgn(TimeControl="90+30"), {"clock_seconds": None}),
        (pgn(TimeControl="90+30", **LICHESS), {"clock_seconds": 90}),
        (pgn(Date="25.03.2020"), {"ended_at": "2020-03-25T00:00:00Z"}),
        (pgn(Date="2026.03.25", EndTime="20:00:00 GMT+0000"), {"ended_at": "2026-03-25T20:00:00Z"}),
        (pgn(Event="Spring Open U1200/Unrated"), {"rated": True}),
        (pgn(Event="Computer Game"), {"black_kind": "computer"}),
        *(
            (pgn(Link=f"https://www.chess.com/{path}"), {"game_id": "chess.com/live/7"})
            for path in ("game/live/7?move=0", "live/game/7", "game/7", "analysis/game/live/7/x")
        ),
        (pgn(TimeControl="40/5400+30:1800"), {"clock_seconds": 5400, "increment_seconds": 30}),
        (pgn(TimeControl="1/86400"), {"clock_seconds": 0}),
        *(
            (pgn(TimeControl=words), {"clock_seconds": 0})
            for words in ("3 days per move", "1 day per move", "6/move", "inf")
        ),
        (pgn(TimeControl="15 min + 10 sec"), {"clock_seconds": 900, "increment_seconds": 10}),
        (pgn(TimeControl="60+2", GameEndTime="2026-03-01T16:02:16"), {"clock_seconds": 60}),
        (pgn("1-0", Termination="Normal", **LICHESS), {"half_moves": 0}),
        (pgn("1-0", Termination="Normal"), {"half_moves": None}),
        (pgn("1-0", Termination="Unplayed"), {"termination": "aborted"}),
        (pgn("1-0", Termination="forfeit"), {"termination": "aborted"}),
        (pgn("{Black did not come: forfeit} 1-0"), {"termination": "aborted"}),
        (pgn("*", Result="+/-"), {"termination": "aborted"}),
        (pgn("0-0"), {"termination": "aborted"}),
        (pgn(Termination="ana a gagné par abandon"), {"termination": "normal"}),
        (pgn("1. e4 ½-½", Result="1/2-1/2"), {"result": "draw", "half_moves": 1}),
        (pgn(FEN="no position", Termination="Normal", **LICHESS), {"half_moves": 3}),
        (pgn(WhiteElo="1500", **LICHESS), {"rated": False}),
        (pgn(WhiteElo="1500", WhiteRatingDiff="+3", **LICHESS), {"rated": True}),
        (pgn(WhiteElo="1500", Event="Rated Blitz game", **LICHESS), {"rated": True}),
        (pgn(WhiteElo="2700", Site="https://lichess.org/broadcast/a/b/c"), {"rated": True}),
        (
            pgn(Event="Play vs Coach", Black="Coach-Mae"),
            {"white_kind": None, "black_kind": "computer"},
        ),
        (pgn(Date="1999.??.??"), {"ended_at": None}),
        (pgn(Termination="Abandoned", **LICHESS), {"termination": "walkout"}),
        (pgn(Event="Casual Blitz game", **LICHESS), {"rated": False, "game_id": "abcd1234"}),
        (pgn(Black="lichess AI level 3", **LICHESS), {"black_kind": "computer"}),
        (pgn(WhiteTitle="BOT", **LICHESS), {"white_kind": "computer"}),
        (
            pgn(Termination="Time forfeit", Variant="Atomic"),
            {"termination": "timeout", "game": "atomic"},
        ),
        (
            pgn(
                Termination="checkmate50 won by resignation",
                Link="https://www.chess.com/game/live/123",
                EndDate="2026.03.25",
                EndTime="10:05:00",
            ),
            {
                "termination": "resignation",
                "game_id": "chess.com/live/123",
                "ended_at": "2026-03-25T10:05:00Z",
            },
        ),
    ],
)
def test_what_the_tags_mean(read, text, fields):
    (event,) = read(text, "a.pgn").events
    assert {name: event.get(name) for name in fields} == fields


CLEAN = pgn() + pgn('1. d4 {a\n\n[Note "b"]} d5\n2. c4 0-1') + pgn("1-0") + pgn()


@pytest.mark.parametrize(
    "text",
    [
        "Spring open\n\n" + CLEAN.replace("\n\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n\n", "\n\n\n\n"),
        CLEAN.replace("]\n[", "]["),
        CLEAN.replace("\n\n[Event", "[Event"),
        CLEAN.replace("\n\n[Event", "\ufeff[Event"),
        CLEAN.replace("\n\n[Event", "\n\nBoard a1, round 2\n\n[Event"),
        CLEAN.replace("\n\n1-0\n", "\n"),
        CLEAN.replace("\n\n1-0\n\n", "\n"),
    ],
)
def test_loose_layout_gives_the_same_games(read, text):
    games = read(CLEAN, "a.pgn")
    assert games.column("half_moves") == [3, 3, None, 3]
    assert len(set(games.column("game_id"))) == 4
    assert read(text, "b.pgn").events == games.events


@pytest.mark.parametrize("between", ["\n\n", "\n", " "])
def test_a_game_on_a_line(read, between):
    games = ['[White "Ana"][Black "Ben"][Result "1-0"]', '[White "Cy"][Black "Di"][Result "0-1"]']
    got = read(between.join(games), "a.pgn")
    assert got.column("white", "black", "result") == [
        ("Ana", "Ben", "white"),
        ("Cy", "Di", "black"),
    ]
    moved = between.join([f"{games[0]} 1. e4 1-0", f"{games[1]} 1. e4 e5 0-1"])
    assert read(moved, "a.pgn").column("white", "half_moves") == [("Ana", 1), ("Cy", 2)]


def test_a_comment_that_is_never_closed_spoils_only_its_game(read):
    assert len(read(pgn("1. e4 {oops 1-0") + pgn() + pgn(), "a.pgn", invalid=1).events) == 2


def test_what_is_doubtful_is_noted(read):
    assert "'rules infraction'" in read(pgn(Termination="Rules infraction"), "a.pgn").said
    assert "tag that cannot be read" in read("[Round 1]\n" + pgn(), "a.pgn").said
    assert "time control 'slow'" in read(pgn(TimeControl="slow"), "a.pgn").said


def test_an_export_without_moves_can_be_given_some(read):
    text = pgn("1-0", Termination="Normal", **LICHESS)
    assert "--set half_moves=" in read(text, "a.pgn").said
    assert read(text, "a.pgn", constants=["half_moves=40"]).column("half_moves") == [40]


def test_a_later_export_adds_only_what_is_new(site, load):
    load("a.pgn", pgn("1-0", Round="1") + pgn("1. e4 *", **LICHESS), "--ruleset", "elo")
    load("b.pgn", pgn(Round="1") + pgn(**LICHESS))
    site.rate()
    assert site.assert_exact("elo").counts == {"rated": 2, "duplicate": 1}


def test_a_game_cut_short_or_at_odds_with_itself_is_named(load):
    assert "cut short" in load("a.pgn", pgn()[:-9], status=1)
    assert "--date-order" in load("a.pgn", pgn(Date="03/04/2020"), status=1)
    assert "make them agree" in load("a.pgn", pgn(Result="0-1"), status=1)
