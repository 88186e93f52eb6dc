import asyncio

import pytest

from rating_worker import AsyncClient
from tests.operations.offload.history import send_at
from tests.support.events import annulled, correction, game, games, side, table

CUP = [
    game("c1", "ana", "ben", tournament="Cup"),
    game("c2", "cy", "dan", "draw", tournament="Cup"),
    game("c3", "ana", "cy", "draw", tournament="Cup"),
]
FIELDS = "player_id", "games", "score", "performance", "delta"


def rows(site, name="Cup"):
    return [tuple(map(row.get, FIELDS)) for row in site.cli("tournament", name, "--json").json]


@pytest.mark.parametrize("keep_days", [99, 1])
def test_the_table(on_sqlite, keep_days):
    send_at(site := on_sqlite, 10, [*games(70), *CUP, game(tournament="Open"), *games(70, seed=2)])
    site.cli("run", "--drain", "--keep-days", keep_days)
    # 75% is 191 points above the opponents. No win at all is held 800 below them.
    assert rows(site) == [
        ("ana", 2, 1.5, 1391, 19),
        ("cy", 2, 1, 1210, 1),
        ("dan", 1, 0.5, 1200, 0),
        ("ben", 1, 0, 400, -20),
    ]


def test_both_clients_give_it(site):
    async def ask():
        async with AsyncClient(site.url) as client:
            return await client.tournament("Cup")

    site.rate(*CUP)
    assert asyncio.run(ask()) == site.client.tournament("Cup")
    assert site.client.tournament("Cup").rows[0].player_id == "ana"


def test_it_follows_annulments_corrections_and_merges(site):
    moved = correction("game.corrected", **CUP[1] | {"tournament": "Open"})
    merged = correction("player.merged", player_id="cy", into="eve")
    site.rate(*CUP, annulled("c1"), moved, merged)
    assert sorted(row[:3] for row in rows(site)) == [("ana", 1, 0.5), ("eve", 1, 0.5)]
    assert sorted(row[0] for row in rows(site, "Open")) == ["dan", "eve"]


def test_a_race_scores_the_share_of_opponents_beaten(site):
    site.rate(table(side(1, "a"), side(2, "b"), side(3, "c"), tournament="Cup"))
    assert [row[:3] for row in rows(site)] == [("a", 1, 1), ("b", 1, 0.5), ("c", 1, 0)]


@pytest.mark.parametrize("label", [{"id": 1}, ["x"], True, "x" * 129, "a\nb"])
def test_a_label_that_is_no_id_is_ignored(site, label):
    site.rate(game("g1", tournament=label))
    assert (site.client.game("g1").tournament, len(site.changes())) == (None, 2)


def test_annulling_the_whole_event(site):
    site.rate(game(white="eve", black="fay"), *CUP)
    with site.working():
        site.cli("annul", "--tournament", "Cup")
    assert site.boards() == {("fast", "eve"): 1220, ("fast", "fay"): 1180}
    assert "case-sensitive" in site.cli("tournament", "cup", status=1).err
