"""Past boards, and annulling or exporting a span of time."""

import json
from datetime import UTC, datetime

import pytest

from tests.operations.offload.history import send_at
from tests.support.events import NOON, Ledger, annulled, correction, game, games

PLAYED = games(120)


def at(number):
    return datetime.fromtimestamp(PLAYED[number]["ended_at"], UTC).isoformat()


def board(site, *options):
    rows = site.cli("leaderboard", "fast", "--json", *options).json
    return {("fast", row["player_id"]): row["rating"] for row in rows}


@pytest.mark.parametrize("keep_days", [99, 1])
def test_a_past_board_has_the_games_up_to_that_time(on_sqlite, keep_days):
    send_at(site := on_sqlite, 10, [*PLAYED, annulled("s1-3")])
    site.cli("run", "--drain", "--keep-days", keep_days)
    then = Ledger()
    then.apply(*PLAYED[:51])
    assert board(site, "--at", at(50)) == then.boards != site.boards()
    assert board(site, "--at", "2001-01-01") == {}
    assert board(site, "--at", "2099-01-01") == site.boards()


def test_a_past_board_ends_at_the_first_later_entry(site):
    site.rate(game(ended_at=NOON), game(ended_at=NOON + 900), game(ended_at=NOON + 1))
    assert board(site, "--at", at(5)) == {("fast", "ana"): 1220, ("fast", "ben"): 1180}


def test_annulling_the_last_games_quietly_brings_the_earlier_board_back(site):
    site.rate(*PLAYED)
    earlier, heard = board(site, "--at", at(79)), len(site.changes())
    span = "--since", at(80), "--until", "2030-01-01"
    foreseen = site.cli("annul", *span, "--dry-run").out
    assert "40 would be applied" in foreseen and "Largest moves" in foreseen
    assert "s1-" not in foreseen
    with site.working():
        site.cli("annul", *span, "--quiet")
    assert site.boards() == earlier
    assert [change["type"] for change in site.changes()[heard:]] == ["ratings.rebuilt"]
    site.cli("verify")


def test_a_span_has_its_start_and_not_its_end(site):
    site.rate(*PLAYED)
    span, ids = ("--since", at(10), "--until", at(13)), ["s1-10", "s1-11", "s1-12"]

    def exported(what, *options):
        return [json.loads(row) for row in site.cli("export", what, *options).out.splitlines()]

    assert [row["game_id"] for row in exported("games", *span)] == ids
    assert [row["game_id"] for row in exported("changes", *span)] == sorted(ids * 2)
    with site.working():
        site.cli("annul", *span)
    assert [row["game_id"] for row in exported("games") if row["annulled"]] == ids


def test_everybodys_games_need_both_ends_of_the_span(site):
    site.rate(*PLAYED[:2])
    assert "both --since and --until" in site.cli("annul", "--since", at(0), status=2).err


def test_a_past_board_has_todays_names(site):
    site.rate(game(white_name="Rude", black_name="Private", ended_at=NOON))
    site.rate(correction("player.renamed", player_id="ana", name="Clean"))
    site.rate(correction("player.hidden", player_id="ben"))
    rows = site.cli("leaderboard", "fast", "--at", at(5), "--json").json
    assert [row["name"] for row in rows] == ["Clean", "ben"]
