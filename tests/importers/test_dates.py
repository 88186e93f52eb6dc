"""Dates as people type them."""

import pytest

from tests.importers.test_pgn import pgn


def dated(*dates, heading="date"):
    return "\n".join([f"white;black;result;{heading}", *(f"a;b;1-0;{date}" for date in dates)])


@pytest.mark.parametrize(
    ("written", "order", "time"),
    [
        ("15/08/15", None, "2015-08-15T00:00"),
        ("3/25/68 7:30 PM", None, "2068-03-25T19:30"),
        ("3/4/69", "mdy", "1969-03-04T00:00"),
        ("3/4/26", "dmy", "2026-04-03T00:00"),
        ("26-03-25", "ymd", "2026-03-25T00:00"),
        ("26-03-25", "dmy", "2025-03-26T00:00"),
        ("25-Mar-26", None, "2026-03-25T00:00"),
        ("Wed Mar 25, 26", None, "2026-03-25T00:00"),
        ("Wed Mar 25 2026", None, "2026-03-25T00:00"),
        ("04.01.2025", None, "2025-01-04T00:00"),
        ("04.01.2025", "mdy", "2025-04-01T00:00"),
        ("4.1.25 19.30", None, "2025-01-04T19:30"),
        ("2026-04-18 1430", None, "2026-04-18T14:30"),
        ("2026-04-18 905", None, "2026-04-18T09:05"),
        ("20260418T143000Z", None, "2026-04-18T14:30"),
        ("18 April 2026 14h30 CET", None, "2026-04-18T13:30"),
    ],
)
def test_one_date(read, written, order, time):
    assert read(dated(written), date_order=order).column("ended_at") == [f"{time}:00Z"]
    in_pgn = read(pgn(Date=written), "a.pgn", date_order=order)
    assert in_pgn.column("ended_at") == [f"{time}:00Z"]


@pytest.mark.parametrize(
    "dates", [["03/04/26"], ["26-03-25"], ["26/03/01", "26/03/08", "26/03/15"]], ids=str
)
def test_what_could_be_in_several_orders_is_refused(read, dates):
    assert "--date-order" in read(dated(*dates), refused=True).said


def test_dots_give_way_to_a_date_that_shows_the_order(read):
    assert read(dated("04.01.2025", "04.25.2025")).column("ended_at")[0] == "2025-04-01T00:00:00Z"


def test_a_time_column_without_colons(read):
    got = read(dated("2026-04-18;1430", "2026-04-18;905", heading="date;time"))
    assert got.column("ended_at") == ["2026-04-18T09:05:00Z", "2026-04-18T14:30:00Z"]
    seconds = read(dated("2026-04-18;1430", "2026-04-18;1890", heading="date;time"))
    assert seconds.column("ended_at") == ["2026-04-18T00:00:00Z"] * 2
    assert seconds.column("game_id")[0] == got.column("game_id")[1]


def test_a_time_that_is_none_is_invalid(read):
    assert "write a real date" in read(dated("2026-04-18 2590"), invalid=1).said
