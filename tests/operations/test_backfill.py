"""Old games that come after going live give what they would have given on time."""

import json

import pytest

from rating_worker.errors import RatingError
from rating_worker.operations import backfill
from tests.operations.offload.history import send_at
from tests.support.events import (
    NOON,
    PRESETS,
    Ledger,
    annulled,
    comparable,
    correction,
    game,
    games,
    rating_set,
)

ALL = games(150)
OLD = [each for number, each in enumerate(ALL) if number < 60 or number % 7 == 0]
LIVE = [each for each in ALL if each not in OLD]


@pytest.fixture
def file(tmp_path):
    def write(events=OLD):
        (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, events)))
        return tmp_path / "old.jsonl"

    return write


def assert_rated_as(site, events, preset="petteia"):
    on_time = Ledger(preset)
    on_time.apply(*events)
    assert comparable(site.standings()) == comparable(on_time.standings)
    assert site.boards() == on_time.boards
    site.cli("verify")


@pytest.mark.parametrize("preset", PRESETS)
def test_ratings_and_history_are_those_of_date_order(site, file, preset):
    site.rate(*LIVE, ruleset=preset)
    heard = site.changes()
    site.cli("import", file(), "--backfill")
    assert_rated_as(site, ALL, preset)
    assert [change["type"] for change in site.changes()[len(heard) :]] == ["ratings.rebuilt"]
    shown = dict.fromkeys(row.game_id for row in site.client.history("p0", limit=999).rows)
    assert [*shown] == [it["game_id"] for it in ALL[::-1] if "p0" in (it["white"], it["black"])]
    site.cli("replay")
    site.rate(later := game(white="p0", black="p1", ended_at=NOON + 10**6))
    assert_rated_as(site, [*ALL, later], preset)


def test_a_backfilled_game_is_shown_with_its_own_entry(site, file):
    site.rate(*LIVE)
    site.cli("import", file(), "--backfill")

    def exported(what):
        lines = site.cli("export", what, "--format", "jsonl").out.splitlines()
        return {(row["game_id"], row["log_id"]) for row in map(json.loads, lines)}

    assert exported("changes") == exported("games")
    history = site.client.history("p0", limit=999).rows
    assert {(row.game_id, row.log_id) for row in history} < exported("games")


def test_a_second_time_changes_nothing(site, file):
    site.rate(*LIVE)
    site.cli("import", file(), "--backfill")
    heard = site.changes()
    site.cli("import", file(), "--backfill")
    site.rate(*OLD)
    assert_rated_as(site, ALL)
    assert site.changes() == heard


def test_a_rating_that_was_set_later_stands(site, file):
    site.rate(rating_set("ana", "fast", 1590, games=11))
    old = [game(black=f"p{number}", ended_at=NOON + number) for number in range(10)]
    assert "--backfill" in site.cli("import", file(old), status=1).err
    site.cli("import", file(old), "--backfill")
    ana = site.standings()["fast", "ana"]
    assert (ana["rating"], ana["games"]) == (1590, 11)
    assert site.standings()["fast", "p0"]["rating"] == 1180


def test_a_banned_players_old_games_are_named_and_can_be_refunded(site, file):
    site.rate(game(white="mal"), correction("player.banned", player_id="mal"))
    old = file([game(white="mal", black="cy", ended_at="2020-01-01T00:00:00Z")])
    assert "1 banned player: mal." in site.cli("import", old, "--backfill").err
    with site.working():
        site.cli("ban", "mal", "--refund")
    assert site.standings()["fast", "cy"]["rating"] == 1200


def test_the_dry_run_foresees_each_move_and_changes_nothing(site, file):
    site.rate(*LIVE)
    before = site.standings(), site.changes(), site.redis.xlen(site.key("events"))
    foreseen = site.cli("import", file(), "--backfill", "--dry-run", "--json").json
    assert (site.standings(), site.changes(), site.redis.xlen(site.key("events"))) == before
    done = site.cli("import", file(), "--backfill", "--json").json
    assert foreseen["moves"] == done["moves"] != []


def test_killed_before_its_switch_it_moves_nobody_and_can_be_repeated(site, file, monkeypatch):
    def killed(*_):
        raise RatingError("Killed.")

    site.rate(*LIVE[:-1])
    with monkeypatch.context() as patch:
        patch.setattr(backfill, "replay", killed)
        site.cli("import", file(), "--backfill", status=1)
    site.rate(LIVE[-1])
    assert_rated_as(site, LIVE)
    assert site.warnings("backfill_unfinished")
    site.cli("import", file(), "--backfill")
    assert_rated_as(site, ALL)
    assert not site.warnings("backfill_unfinished")


def test_beside_a_worker(site, file):
    site.rate(*LIVE[:40])
    with site.working():
        site.send(*LIVE[40:])
        site.cli("import", file(), "--backfill")
    assert_rated_as(site, ALL)


def test_after_history_has_left_redis_and_through_a_healing(on_either, file):
    send_at(site := on_either, 10, LIVE)
    site.cli("run", "--drain", "--keep-days", 1)
    site.cli("import", file(), "--backfill")
    site.redis.flushall()
    site.rate()
    assert_rated_as(site, ALL)


def test_a_backfilled_game_can_be_annulled_and_corrected(site, file):
    site.rate(*LIVE)
    site.cli("import", file(), "--backfill")
    right = OLD[1] | {"result": "white" if OLD[1]["result"] == "draw" else "draw"}
    site.rate(annulled(OLD[0]["game_id"]), correction("game.corrected", **right))
    site.cli("verify")
    site.cli("replay", "--recompute")
    assert_rated_as(site, [right, *ALL[2:]])


def test_erasing_keeps_the_order(site, file):
    site.rate(*LIVE)
    site.cli("import", file(), "--backfill")
    others = {key: rating for key, rating in site.boards().items() if key[1] != "p0"}
    site.cli("erase", "p0")
    assert site.boards() == others
    site.cli("verify")


def test_compare_reads_the_games_in_their_order(site, file):
    site.rate(*LIVE)
    site.cli("import", file(), "--backfill")
    in_realm = site.cli("compare", "elo", "--json").json
    assert in_realm == site.cli("compare", "elo", "--file", file(ALL), "--json").json
