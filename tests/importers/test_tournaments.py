"""Tournaments' labels, and rounds against times."""

import pytest

from tests.importers.test_pgn import pgn


def table(heading, *rows):
    games = (f"{row},w{number},b{number},1-0" for number, row in enumerate(rows))
    return "\n".join([f"{heading},white,black,result", *games])


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (
            table("date,tournament", "2025-12-20,Cup", "2026-04-19,Cup", "2026-05-01,"),
            ["Cup", "Cup", None],
        ),
        (table("date,event", "2025-03-01,Cup", "2026-03-01,Cup"), ["Cup 2025", "Cup 2026"]),
        (
            table("date,event", "2026-01-01,Cup", "2026-09-01,Cup"),
            ["Cup 2026-01-01", "Cup 2026-09-01"],
        ),
        (
            table("date,tourney_id,tourney_name", "2026-01-01,7,Cup", "2026-01-08,8,Cup"),
            ["Cup 7", "Cup 8"],
        ),
        (table("season,competition", "2015/16,Cup", "2016/17,Cup"), ["Cup 2015/16", "Cup 2016/17"]),
        (table("tourney_id", "T7"), ["T7"]),
        (
            table("event", "?", "-", "Rated Blitz game", "Casual Rapid game", "Live Chess"),
            [None] * 5,
        ),
        (
            table("event", "Rated Blitz tournament https://lichess.org/tournament/ab12"),
            ["Rated Blitz tournament ab12"],
        ),
        (table("event", "x" * 200), ["x" * 80]),
    ],
)
def test_a_label_has_the_year_or_id_only_where_a_name_repeats(read, text, labels):
    assert read(text).column("tournament") == labels


def test_labels_in_pgn(read):
    events = [("Cup", "1998.??.??"), ("Cup", "1999.??.??"), ("?", ""), ("Rated Blitz game", "")]
    text = "".join(pgn(Event=event, Date=date) for event, date in events)
    assert read(text, "a.pgn").column("tournament") == ["Cup 1998", "Cup 1999", None, None]


@pytest.mark.parametrize("rated_yet", [True, False])
def test_labels_go_by_what_the_realm_has(site, load, rated_yet):
    def labels(*days):
        text = table("date,tournament", *(f"{day},Cup" for day in days))
        events = load("a.csv", text, "--ruleset", "elo", "--late")
        if rated_yet:
            site.rate()
        return [event["tournament"] for event in events]

    assert labels("2024-03-01") == ["Cup"]
    assert labels("2024-03-08") == ["Cup"]
    assert labels("2025-12-20") == ["Cup 2025"]
    assert labels("2026-01-10") == ["Cup 2025"]
    assert labels("2024-03-09", "2026-09-01") == ["Cup", "Cup 2026"]
    site.rate()
    assert sum(row["games"] for row in site.cli("tournament", "Cup 2025", "--json").json) == 4


def test_a_game_that_came_in_without_a_label_is_a_repeat(site, read, tmp_path):
    (event,) = read(table("date,event", "2026-03-01,Cup")).events
    assert event.pop("tournament") == "Cup"
    site.rate(event, ruleset="elo")
    report = site.cli("import", tmp_path / "a.csv", "--json").json
    assert (report["repeats"], report["conflicts"]) == (1, 0)


BROADCAST = [("1.1", "a", "b", 1), ("1.2", "c", "d", 3), ("2.1", "d", "a", 2), ("2.2", "b", "c", 4)]


def test_rounds_win_over_times_that_contradict_them(read):
    text = pgn(Event="Other", White="x", Date="2026.06.03") + "".join(
        pgn(Event="Cup", Round=name, White=white, Black=black, Date=f"2026.06.{2 * day:02}")
        for name, white, black, day in BROADCAST
    )
    got = read(text, "a.pgn")
    assert got.column("white") == list("axcdb")
    assert got.column("ended_at")[2] == "2026-06-06T00:00:00Z"
    assert "Ordered by round in 'Cup'" in got.said


@pytest.mark.parametrize("again", [("a,c", "b,a"), ("a,b", "c,a")])
def test_rounds_that_begin_again_each_week_go_by_time(read, again):
    rows = ["01,1,a,b", "01,2,c,a", f"08,1,{again[0]}", f"08,2,{again[1]}"]
    text = "\n".join(
        ["event,date,round,white,black,result", *(f"Blitz,2026-03-{r},1-0" for r in rows)]
    )
    got = read(text)
    assert got.column("ended_at") == sorted(got.column("ended_at"))
    assert "Ordered by round" not in got.said


def test_the_note_on_an_unknown_round_is_true_of_sorted_games(read):
    got = read(table("date,round", "2026-03-02,Plate", "2026-03-01,Plate", "2026-03-03,?"))
    assert got.column("white") == ["w1", "w0", "w2"]
    assert "Not ordered by round, since the round 'Plate' is unknown: 2 rows" in got.said
