import csv
import io
import json
from itertools import product

import pytest

from rating_worker.analysis import export
from rating_worker.queries.reader import Reader
from rating_worker.queries.spans import Span
from rating_worker.rules.loading import ruleset_text
from tests.support.events import NOON, annulled, correction, game, games, rating_set, side, table
from tests.support.site import Site

FORMATS = ["jsonl", "csv"]
SEASONS_AND_DIVISIONS = """
[seasons]
first = 2026-01-01
months = 1
[[divisions]]
name = "All"
from_rating = 0
"""
AWKWARD = ["=1+1", "'@x", "-5", '"a",b;c', "Åsa \u202e", "007"]


def rows(site, *arguments):
    return [json.loads(line) for line in site.cli("export", *arguments).out.split("\n")[:-1]]


def copy_of(site, tmp_path, what, file_format, ruleset, *options):
    file = tmp_path / f"{what}.{file_format}"
    file.write_text(site.cli("export", what, "--format", file_format).out, "utf-8", newline="")
    copy = Site(site.server, realm="copy")
    copy.cli("import", file, "--ruleset", ruleset, *options)
    copy.rate()
    return copy


def held(site):
    return {key: standing | {"log_id": ""} for key, standing in site.standings().items()}


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize(
    ("preset", "pool"), [("petteia", "fast"), ("playgridia", "chess"), ("glicko2", "blitz")]
)
def test_standings_import_back_as_they_were(site, tmp_path, preset, pool, file_format):
    ruleset = tmp_path / "rules.toml"
    ruleset.write_text(ruleset_text(preset) + SEASONS_AND_DIVISIONS)
    site.rate(
        *games(60, players=4),
        *(game(white=who, white_name=f"+{who}\nx") for who in AWKWARD),
        game("lost", "cy", "p1", "black"),
        game(white="cy", ended_at="2026-01-05T10:00:00.25Z"),
        annulled("lost"),
        rating_set("bot", pool, 1800, kind="computer"),
        correction("player.hidden", player_id="p2"),
        correction("player.banned", player_id="p3"),
        correction("player.merged", player_id="p0", into="cy"),
        ruleset=ruleset,
    )
    with copy_of(site, tmp_path, "standings", file_format, ruleset, "--type", "rating.set") as copy:
        assert held(copy) == held(site)
        assert copy.boards() == site.boards()
        unmarked = {"log_id": "", "event_id": ""}
        theirs, ours = ([r | unmarked for r in rows(each, "standings")] for each in (copy, site))
        assert theirs == ours
    assert len(ours) == len(held(site))
    assert {row["player_id"] for row in ours if row["hidden"]} == {"p2"}
    assert {row["player_id"] for row in ours if row["banned"]} == {"p3"}
    assert {f"{pool}@2026-01", f"{pool}@2026-03"} <= {row["pool"] for row in ours}


def test_an_edited_rating_outweighs_the_exact_one_and_old_producers_are_unaffected(site):
    stray = {"games": 5, "exact_rating": 1600.25, "played_at": "2026-01-01T00:00:00Z"}
    site.rate(
        rating_set("edited", "blitz", 1700, **stray, exported=True),
        rating_set("old", "blitz", 1600, **stray),
        rating_set(
            "odd", "blitz", 1600, games=5, exported="weekly", exact_rating="?", played_at=[]
        ),
        ruleset="glicko2",
    )
    assert {
        r["player_id"]: (r["exact_rating"], r["played_at"]) for r in rows(site, "standings")
    } == {
        "edited": (1700, stray["played_at"]),
        "old": (1600, None),
        "odd": (1600, None),
    }


def of_every_class():
    return [
        game("rated", white_name="Ana", black_name="Ben", game="go", increment_seconds=2),
        game("casual", rated=False),
        game("aborted", termination="aborted", result=None),
        game("abandoned", termination="abandoned", result=None),
        game("computer", black="bot", black_kind="computer"),
        game("offline", mode="pass_and_play"),
        game("guest", black="visitor", black_kind="guest", black_rating=1300, black_games=4),
        game("walkout", termination="walkout"),
    ]


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("ruleset", ["petteia", "playgridia", "glicko2"])
def test_games_import_back_to_the_same_standings(site, tmp_path, ruleset, file_format):
    site.rate(
        *games(40),
        *of_every_class(),
        table(side(2, "ana", {"id": "=cy", "left": True}), side(1, "p1", "p2"), side(2, "p3")),
        table(side(1, "ana"), side(2, {"kind": "guest", "rating": 1400, "games": 3})),
        table({"players": ["ana"]}, {"players": ["ben", "p1"]}, termination="aborted"),
        *(game(f"={who}", who, clock_seconds=1800) for who in AWKWARD),
        ruleset=ruleset,
    )
    with copy_of(site, tmp_path, "games", file_format, ruleset) as copy:
        assert held(copy) == held(site)
        assert copy.status()["counts"] == site.status()["counts"]


@pytest.mark.parametrize("file_format", FORMATS)
def test_margins_and_neutral_grounds_import_back(site, tmp_path, file_format):
    rules = tmp_path / "rules.toml"
    rules.write_text(f"first_side_advantage = 60\n{ruleset_text('elo')}margin_weight = 0.6\n")
    site.rate(game(white_score=7, black_score=1), game(neutral=True), game(), ruleset=rules)
    with copy_of(site, tmp_path, "games", file_format, rules) as copy:
        assert held(copy) == held(site)


def test_a_players_games_are_of_every_class_and_name_nobody_else(site):
    played = of_every_class()
    site.rate(
        *played, game(white="ana2"), game("only", "eve", termination="aborted"), ruleset="elo"
    )
    own = rows(site, "games", "--player", "ana")
    assert [row["game_id"] for row in own] == [each["game_id"] for each in played]
    assert [row["class"] for row in own[:6]] == [row["game_id"] for row in own[:6]]
    assert (own[0]["white_name"], own[0]["black_name"]) == ("Ana", None)
    assert [row["game_id"] for row in rows(site, "games", "--player", "eve")] == ["only"]
    assert (
        rows(site, "standings", "--player", "eve") == rows(site, "changes", "--player", "eve") == []
    )
    for what in ("standings", "games", "changes"):
        assert "no player 'Ana'" in site.cli("export", what, "--player", "Ana", status=1).err


def test_merged_accounts_are_one_person_by_either_id(site):
    merged = correction("player.merged", player_id="old", into="new")
    site.rate(
        game("g1", "old"), game("g2", "new"), merged, game("g3", "old"), game(), ruleset="elo"
    )
    for player_id in ("old", "new"):
        (standing,) = rows(site, "standings", "--player", player_id)
        assert (standing["player_id"], standing["games"]) == ("new", 3)
        assert [row["white"] for row in rows(site, "games", "--player", player_id)] == [
            "old",
            "new",
            "new",
        ]
        causes = [row["cause"] for row in rows(site, "changes", "--player", player_id)]
        assert causes == ["game", "game", "merge", "game"]


def test_each_game_comes_once_as_it_stands(site):
    first = game("mended", ended_at=NOON)
    site.rate(
        first,
        game("void", ended_at=NOON + 60),
        game("plain"),
        correction("game.corrected", **first | {"white": "cy", "ended_at": None}),
        annulled("void"),
        ruleset="elo",
    )
    found = rows(site, "games")
    assert [(r["game_id"], r["white"], r["rated"], r["annulled"]) for r in found] == [
        ("void", "ana", False, True),
        ("plain", "ana", True, False),
        ("mended", "cy", True, False),
    ]
    assert found[2]["ended_at"] < found[0]["ended_at"]
    assert rows(site, "games", "--player", "ana") == found


def test_games_are_as_they_stood_when_the_export_began(site):
    first = game("g1")
    site.rate(first, ruleset="elo")
    reader = Reader(site.realm)
    site.rate(
        correction("game.corrected", **first | {"result": "draw"}), *games(40), annulled("g1")
    )
    assert [(row.result, row.annulled) for row in export.games(reader, list, None, Span())] == [
        ("white", False)
    ]


def test_what_only_the_log_holds_comes_from_the_archive_once_that_is_trimmed(site, tmp_path):
    site.rate(*of_every_class(), ruleset="elo")
    whole = rows(site, "games")
    site.cli("archive", tmp_path / "archive", "--trim")
    assert rows(site, "games") == whole
    site.as_released()
    assert rows(site, "games", "--archive", tmp_path / "archive") == whole
    assert [row["class"] for row in rows(site, "games")] == [row["class"] for row in whole]
    assert "--archive DIR" in site.cli("export", "games").err


def test_rejected_entries_that_name_the_player_are_pointed_to(site):
    _, rejected, _ = site.rate(game(), game(result="?"), game(white="ana2", black="cy", result="?"))
    told = site.cli("export", "games", "--player", "ana").err
    assert f"1 rejected entry, the newest at {rejected}" in told


def test_a_lost_game_id_is_reported_as_damage(site):
    site.rate(game("g1"), game("g2"))
    site.redis.hdel(site.key("games"), "g1")
    assert "replay" in site.cli("export", "games", status=1).err


def test_offloaded_history_is_exported_as_before(site, tmp_path, monkeypatch):
    monkeypatch.setenv("RATING_DATABASE_URL", f"sqlite:///{tmp_path}/history.db")
    played, archive = games(100), ["--archive", tmp_path / "archive"]
    site.rate(*played, annulled(played[0]["game_id"]), *of_every_class(), ruleset="elo")
    questions = list(product(["standings", "games", "changes"], [[], ["--player", "p1"]]))
    before = [rows(site, what, *whose) for what, whose in questions]
    assert site.redis.hexists(site.key("journal"), "1")
    site.cli("archive", archive[1], "--trim")
    site.cli("offload", "--older-than", 0)
    assert not site.redis.hexists(site.key("journal"), "1")
    assert [rows(site, what, *whose, *archive) for what, whose in questions] == before


def test_changes_are_those_that_were_announced(site):
    played = games(70)
    site.rate(
        *played,
        table(side(2, "p1", "p2"), side(1, "p3"), side(2, "p4")),
        table(side(2, "p1", "p2"), side(1, "p3")),
        annulled(played[3]["game_id"], reason="bug"),
        correction("game.corrected", **played[5] | {"white": "cy"}),
        rating_set("p1", "overall", 900),
        ruleset="playgridia",
    )
    fields = ["player_id", "pool", "old_rating", "new_rating", "delta", "cause", "game_id"]
    fields += ["seat", "score", "opponent_id", "occurred_at", "log_id"]
    found = rows(site, "changes")
    assert [[r[f] for f in fields] for r in found] == [
        [c[f] for f in fields] for c in site.changes()
    ]
    assert {row["reason"] for row in found if row["cause"] == "annulment"} == {"bug"}
    assert rows(site, "changes", "--player", "p1") == [r for r in found if r["player_id"] == "p1"]


@pytest.mark.parametrize("what", ["standings", "games", "changes"])
def test_text_stays_text_and_numbers_stay_numbers(site, what):
    site.rate(
        *(game(f"={who}", who, white_name="@SUM(A1)\x1b\0") for who in AWKWARD), ruleset="elo"
    )
    text = site.cli("export", what, "--format", "csv").out
    assert not {"\x1b", "\0"} & set(text)
    sheet = list(csv.DictReader(io.StringIO(text)))
    assert [list(row) for row in sheet] == [list(row) for row in rows(site, what)]
    deltas = [int(row.pop("delta", 0)) for row in sheet]
    assert (min(deltas) < 0) == (what == "changes")
    assert not [cell for row in sheet for cell in row.values() if cell.startswith(tuple("=+-@"))]
    assert "\u202e" not in site.cli("export", what).out
