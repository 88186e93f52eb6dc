"""Workbooks, JSON lists and packed files give what the same table gives as CSV."""

import gzip
import json
from datetime import date, time
from pathlib import Path

import pytest
import zstandard

from rating_worker.errors import RatingError, SettingError
from rating_worker.importers import json_files
from rating_worker.importers.table import workbooks
from tests.importers.test_pgn import pgn
from tests.importers.workbooks import ods, xlsx, zipped
from tests.support.events import game

ROWS = [
    ["Date", "Time", "White", "Black", "White score", "Black score"],
    [date(2026, 3, 4), time(19, 30), "Zoë", 7, 3, 1],
    [date(2026, 4, 3), time(9, 5), 7, "Cy", 2.5, 2.5],
]
CSV = "\n".join(",".join(map(str, row)) for row in ROWS).encode()
ITEMS = json.loads(
    json.dumps([dict(zip(ROWS[0], it, strict=True)) for it in ROWS[1:]], default=str)
)
STANDINGS = [["Rank", "Player", "Points"], [1, "Zoë", 3], [2, "Cy", 1]]
FILES = {
    "a.xlsx": xlsx(Games=ROWS),
    "titled.xlsx": xlsx(Games=[[], [None, "Club night"], [], *([None, *row] for row in ROWS)]),
    "several.xlsx": xlsx(Table=STANDINGS, Empty=[], Next=[["White", "Black"], ["a", "b"]], G=ROWS),
    "misnamed.csv": xlsx(Games=ROWS),
    "a.xls": (Path(__file__).parent / "files" / "club.xls").read_bytes(),
    "a.ods": ods(ROWS),
    "a.json": json.dumps(ITEMS).encode(),
    "indented.json": b"\n" + json.dumps(ITEMS, indent=2).encode(),
    "inside.json": json.dumps({"club": "Ours", "games": ITEMS}).encode(),
    "deep.json": json.dumps({"players": [{"a": 1}], "data": {"games": ITEMS}}, indent=1).encode(),
    "a.csv.zst": zstandard.compress(CSV),
    "frames.csv.zst": b"\x50\x2a\x4d\x18\1\0\0\0x".join(
        map(zstandard.compress, (CSV[:9], CSV[9:]))
    ),
    "a.xlsx.gz": gzip.compress(xlsx(Games=ROWS)),
}


@pytest.mark.parametrize("name", FILES)
def test_every_container_gives_the_same_games_ids_and_all(read, name):
    clean = read(CSV)
    assert clean.column("ended_at", "white", "black", "result") == [
        ("2026-03-04T19:30:00Z", "Zoë", "7", "white"),
        ("2026-04-03T09:05:00Z", "7", "Cy", "draw"),
    ]
    assert read(FILES[name], name).events == clean.events


def test_sheets_that_hold_games_are_never_chosen_among(read):
    book = xlsx(Table=STANDINGS, Spring=ROWS, Autumn=ROWS[:2])
    with pytest.raises(RatingError, match=r"'Spring' and 'Autumn'\. Choose one with --sheet"):
        read(book, "a.xlsx")
    assert len(read(book, "a.xlsx", sheet=["autumn"]).events) == 1
    with pytest.raises(SettingError, match="has 'Table', 'Spring' and 'Autumn'"):
        read(book, "a.xlsx", sheet=["Winter"])
    with pytest.raises(SettingError, match="--sheet is for workbooks"):
        read(CSV, sheet=["Spring"])


def test_what_a_spreadsheet_did_to_a_cell_is_named_by_its_row(read):
    cells = [time(3, 1), date(2026, 1, 3), "#REF!"]
    rows = [[], ["White", "Black", "Result"], *(["a", "b", cell] for cell in cells)]
    got = read(xlsx(Games=rows), "a.xlsx", invalid=2)
    assert got.games == ["a beat b, 3-1"]
    assert "line 4: result: a spreadsheet made a date" in got.said
    assert "line 5: result: got '#REF!'" in got.said


def test_a_date_that_is_merged_down_holds_for_each_row(read):
    rows = [["Date", "White", "Black", "Result"], [date(2026, 3, 4), "a", "b", "1-0"]]
    book = xlsx(merged="A3:A4", Games=[[], *rows, [None, "c", "d", "0-1"]])
    assert read(book, "a.xlsx").column("ended_at") == ["2026-03-04T00:00:00Z"] * 2


def test_a_workbook_past_the_limits_is_refused_before_it_is_unpacked(read, monkeypatch):
    far = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    with pytest.raises(RatingError, match="over 20,000,000 cells"):
        read(xlsx(more_rows=far, Games=ROWS), "a.xlsx")
    cell = '<table:table-cell table:number-columns-repeated="16000" office:value="1"/>'
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    with pytest.raises(RatingError, match="cells"):
        read(ods(ROWS, row), "a.ods")
    monkeypatch.setattr(workbooks, "_MAX_BYTES", 100_000)
    with pytest.raises(RatingError, match="MB, unpacked"):
        read(xlsx(more_rows=" " * 100_000, Games=ROWS), "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.xlsx", xlsx(Games=ROWS)[:-50], "save it again"),
        ("a.xlsx", zipped({"word/document.xml": "<a/>"}), "save it again"),
        ("a.xls", FILES["a.xls"][:2000], "save it again"),
        ("a.xls", b"<html><table></table></html>", "save it again"),
        ("a.xlsx", xlsx(Games=[]), "empty"),
        ("a.csv.zst", zstandard.compress(CSV)[:-3], "not a whole Zstandard file"),
        ("a.pgn.zst", pgn().encode(), "not a whole Zstandard file"),
        ("a.json", json.dumps(ITEMS, indent=1)[:-9].encode(), "not JSON"),
        ("a.json", json.dumps({"old": ITEMS, "new": ITEMS}).encode(), ".old and .new"),
        ("a.json", b"[" * 100_000, "not JSON"),
        ("a.json", b"[]", "no events"),
        ("a.jsonl", b"\n", "no events"),
        ("a.csv", b"white,black,result\n", "no events"),
        ("a.csv", b"white,black,result\na,b,\n", "no events"),
        ("a.pgn", b"012 Harbour Open\n001 1 Alm, Birte 1.5 2 w 1\n", "no events"),
        ("a.trf", b"012 Harbour Open\n001 1 Alm, Birte 1.5 2 w 1\n", "These can be read: CSV"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
@pytest.mark.parametrize("flags", [[], ["--skip-invalid"]], ids=str)
def test_a_file_that_is_broken_or_has_no_events_exits_1(load, name, content, complaint, flags):
    said = load(name, content, *flags, status=1)
    assert complaint in said, said


def test_lichess_as_it_publishes_its_games(read):
    assert read(zstandard.compress(pgn().encode()), "a.pgn.zst").games == ["ana beat ben"]


def test_a_list_with_objects_and_lists_inside_its_items(read):
    items = [{"home": {"name": "a", "score": 1}, "away": {"name": "b", "score": 2}}]
    assert read(json.dumps(items), "a.json").games == ["b beat a, 2-1"]
    items = [{"team1": ["a", "b"], "team2": ["c", "d"], "score": "10-6", "note": None}]
    assert read(json.dumps(items), "a.json").games == ["a and b beat c and d, 10-6"]
    items = [{"players": ["a", "b"], "winner": "b"}]
    assert read(json.dumps(items), "a.json").games == ["b beat a"]
    sides = [{"players": ["a"], "place": 2}, {"players": ["b"], "place": 1}]
    assert read(json.dumps([{"game_id": 1, "sides": sides}]), "a.json").games == ["b beat a"]


def test_a_list_of_several_types_goes_in_as_written(read):
    events = [game(game_id="g"), {"type": "game.annulled", "game_id": "g"}]
    assert read(json.dumps(events), "a.json").events == events


def test_a_list_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_LIST_CHARACTERS", 100)
    with pytest.raises(RatingError, match="one game on each line"):
        read(json.dumps(ITEMS), "a.json")


def test_a_table_with_the_names_of_pgn_tags_is_read_as_that_pgn(read):
    usual = {
        "Event": "Rated Blitz game",
        "Site": "https://lichess.org/abcd1234",
        "White": "ana",
        "Black": "ben",
        "Result": "1-0",
        "Date": "????.??.??",
        "UTCDate": "2026.03.01",
        "UTCTime": "10:00:00",
        "TimeControl": "60+1",
        "Termination": "Normal",
        "WhiteElo": "1500",
        "WhiteRatingDiff": "+5",
        "BlackTitle": "",
        "Variant": "Standard",
    }
    changes = [
        {},
        {"Event": "Casual Blitz game"},
        {"Event": "Spring Arena", "WhiteRatingDiff": ""},
        {"BlackTitle": "BOT", "TimeControl": "-"},
        {"White": "Anonymous", "Termination": "Abandoned"},
        {"Variant": "Atomic", "Termination": "Time forfeit"},
    ]
    games = [usual | it | {"Site": f"{usual['Site']}{n}"} for n, it in enumerate(changes)]
    moves = "1. e4 {a4 (b4)} e5 (1... c5 2. d4) 2. O-O 1-0"
    rows = [[*usual, "Moves"], *([*tags.values(), moves] for tags in games)]
    table = read("\n".join(map(",".join, rows)))
    expected = read("".join(pgn(moves, **tags) for tags in games), "a.pgn")
    assert expected.column("rated") == [True, False, False, True, True, True]
    for event in (*table.events, *expected.events):
        del event["game_id"]
    assert table.events == expected.events
