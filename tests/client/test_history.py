from rating_worker.queries.history import history
from rating_worker.queries.reader import look
from tests.support.events import annulled, correction, game, games, side, table


def pages(site, player_id, limit, **options):
    rows, cursor = [], None
    while True:
        page = look(site.realm, lambda r, c=cursor: history(r, player_id, limit, c, **options))
        rows, cursor = rows + page.rows, page.next_cursor
        if cursor is None:
            return rows


def test_a_merged_history_holds_both_accounts_games_whatever_the_page_size(site):
    log = games(600, players=4)
    merge = correction("player.merged", player_id="p0", into="p1")
    site.rate(*log, merge, game("later", white="p0"), annulled(log[0]["game_id"]), ruleset="elo")
    rows = pages(site, "p1", 1000)
    seats = [e["game_id"] for e in log for seat in ("white", "black") if e[seat] in ("p0", "p1")]
    assert [row.game_id for row in rows if row.class_ == "rated"] == ["later", *reversed(seats)]
    assert "p0 into p1" in [row.note for row in rows]
    assert pages(site, "p1", 37) == rows
    old = site.client.player("p0")
    assert (old.pools, old.merged_into) == ({}, "p1")
    assert ("overall", "p0") not in site.standings() | site.boards()
    site.cli("verify")
    site.cli("replay")
    site.assert_exact("elo")


def test_games_against_one_opponent_with_their_score(site):
    wrong = game(result="black")
    site.rate(
        game("won"),
        game("annulled"),
        annulled("annulled"),
        wrong,
        correction("game.corrected", **wrong | {"result": "draw"}),
        game("other", black="cy"),
        table(side(1, "ana", "ben"), side(2, "cy"), game_id="partners"),
        table(side(3, "ana"), side(2, "ben"), side(1, "cy"), game_id="behind"),
    )
    found = look(site.realm, lambda reader: history(reader, "ana", 99, None, opponent="ben"))
    assert {row.game_id for row in found.rows} == {"won", "annulled", wrong["game_id"], "behind"}
    score = found.head_to_head
    assert (score.wins, score.draws, score.losses) == (1, 1, 1)
    latest = found.rows[0]
    assert (latest.place, latest.sides, latest.outcome, latest.opponent_id) == (3, 3, "loss", None)


def test_other_classes_are_listed_only_on_request(site):
    site.rate(
        game(half_moves=1),
        game(),
        game(black_kind="computer"),
        game(termination="abandoned", result=None),
        game(white="only-aborted", termination="aborted"),
    )
    assert [row.class_ for row in pages(site, "ana", 1)] == ["rated"]
    everything = [row.class_ for row in pages(site, "ana", 1, all_classes=True)]
    assert everything == ["abandoned", "computer", "rated", "aborted"]
    assert len(pages(site, "only-aborted", 9, all_classes=True)) == 1
