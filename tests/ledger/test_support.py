"""Renames, bans, merges and the limit for a pair."""

import pytest

from tests.support.events import (
    NOON,
    PRESETS,
    Ledger,
    annulled,
    correction,
    game,
    rating_set,
    ruleset,
    side,
    table,
)

DAY = 86_400


def banned(player_id, banned=True):
    return correction("player.banned", player_id=player_id, banned=banned)


def merged(old, new):
    return correction("player.merged", player_id=old, into=new)


def test_a_rename_changes_the_name_and_nothing_else():
    ledger = Ledger()
    ledger.apply(game())
    before = ledger.standings, ledger.state.journal.length
    assert ledger.apply(correction("player.renamed", player_id="ana", name=" Ana B ")) == []
    assert (ledger.standings, ledger.state.journal.length) == before
    ledger.apply(correction("player.renamed", player_id="new", name="Not yet rated"))
    names = {player_id: account.name for player_id, account in ledger.state.accounts.items()}
    assert names == {"ana": "Ana B", "ben": None, "new": "Not yet rated"}
    assert "name: got ' '" in ledger.error(correction("player.renamed", player_id="ana", name=" "))


def test_a_banned_player_is_on_no_board_and_takes_no_points():
    ledger, earlier = Ledger(), game()
    ledger.apply(earlier, banned("ana"))
    assert list(ledger.boards) == [("fast", "ben")]
    assert ledger.verdict(during := game()) == ("casual", "banned")
    assert ledger.verdict(table(side(1, "cy", "ana"), side(2, "di"))) == ("casual", "banned")
    assert ledger.verdict(game(half_moves=1)) == ("aborted", "too_few_moves")
    assert ledger.verdict(correction("game.corrected", **during)) == ("casual", "banned")
    assert ledger.verdict(correction("game.corrected", **earlier)) == ("rated", "rated")
    ledger.apply(banned("ana", False))
    assert ledger.verdict(game()) == ("rated", "rated")
    assert ("fast", "ana") in ledger.boards


@pytest.mark.parametrize("event_type", ["player.banned", "player.merged", "clock.ticked"])
def test_a_type_that_a_ruleset_ignored_stays_ignored(event_type):
    ledger = Ledger(ruleset("elo", ignore_event_types=[event_type]))
    whole = correction(event_type, player_id="ana", into="ben", at=NOON)
    ledger.apply(whole, {"type": event_type}, [b"type", event_type.encode(), b"data", b"{"], game())
    assert ledger.counts == {"ignored": 3, "rated": 1}


@pytest.mark.parametrize(("old_games", "rating"), [(9, 1400), (10, 1400), (11, 1700)])
def test_a_merge_keeps_the_rating_with_more_games(old_games, rating):
    ledger = Ledger()
    ledger.apply(
        rating_set("old", "fast", 1700, games=old_games, wins=5, peak=1800),
        rating_set("old", "slow", 1300, games=1, name="Old name"),
        rating_set("new", "fast", 1400, games=10, wins=2, losses=8),
    )
    (change,) = ledger.apply(merged("old", "new"))
    assert (change["cause"], change["old_rating"], change["new_rating"]) == ("merge", 1400, rating)
    fast = ledger.standing("new", "fast")
    assert (fast.games, fast.wins, fast.losses, fast.peak) == (old_games + 10, 7, 8, 1800)
    assert ledger.boards == {("fast", "new"): rating, ("slow", "new"): 1300}
    assert ledger.state.accounts["new"].name == "Old name"


def test_later_entries_under_the_old_id_count_for_the_new():
    ledger, first = Ledger(), game(white="a")
    ledger.apply(first, merged("a", "b"), merged("b", "c"), merged("a", "c"))
    assert not ledger.errors
    assert [c["player_id"] for c in ledger.apply(game(white="a"))] == ["c", "ben"]
    ledger.apply(first, first | {"white": "c"})
    assert ledger.counts["duplicate"] == 2
    assert "merged into 'c'" in ledger.error(game(white="a", black="b"))
    assert "'a' has been merged into 'c'" in ledger.error(merged("a", "ben"))
    assert "into: 'a' has been merged into 'c'" in ledger.error(merged("c", "a"))


@pytest.mark.parametrize("preset", PRESETS)
def test_taking_back_a_game_moves_a_merged_rating_only_if_that_holds_its_points(preset):
    ledger = Ledger(preset)
    kept, dropped = game(white="old"), game(white="new")
    ledger.apply(kept, dropped, game(white="old"), merged("old", "new"))
    pool = next(iter(ledger.standings))[0]

    def effect(event):
        before = ledger.standing("new", pool)
        ledger.apply(event)
        after = ledger.standing("new", pool)
        return after.rating - before.rating, after.games - before.games

    assert effect(correction("game.corrected", **dropped | {"result": "black"})) == (0, 0)
    assert effect(annulled(dropped["game_id"])) == (0, -1)
    won = ledger.state.journal[1].verdict.moves[pool][0].delta
    assert effect(annulled(kept["game_id"])) == (-won, -1)


def test_a_pair_has_so_many_rated_games_a_day():
    ledger = Ledger(ruleset("elo", games_per_pair_per_day=2))

    def reason(day, **fields):
        return ledger.verdict(game(ended_at=NOON + day * DAY, **fields))[1]

    assert [reason(0, game_id="first"), reason(0, rated=False)] == ["rated", "not_rated"]
    assert [reason(0, white="ben", black="ana"), reason(0)] == ["rated", "pair_limit"]
    assert [reason(0, black="cy"), reason(0.5), reason(9)] == ["rated"] * 3
    assert reason(0.49) == "pair_limit"
    doubles = table(side(1, "ana"), side(2, "ben", "cy"), ended_at=NOON)
    assert ledger.verdict(doubles)[1] == "rated"
    assert reason(0, game_id="first", type="game.corrected", event_id=1) == "rated"
    ledger.apply(annulled("first"))
    assert [reason(0), reason(0)] == ["rated", "pair_limit"]
