import pytest

from tests.support.events import NOON, Ledger, adopted, annulled, correction, game, rating_set


def corrected(*game_fields, **more):
    return correction("game.corrected", **game(*game_fields, **more))


def summary(changes):
    return [(c["player_id"], c["pool"], c["delta"], c["cause"]) for c in changes]


@pytest.fixture
def ledger():
    played = Ledger()
    played.apply(game("g"))
    return played


def test_annulling_takes_back_points_and_counts_but_not_the_peak_or_later_games(ledger):
    later = ledger.deltas(game(black="cy"))[0]
    assert summary(ledger.apply(annulled("g"))) == [
        ("ana", "fast", -20, "annulment"),
        ("ben", "fast", 20, "annulment"),
    ]
    ana = ledger.standing("ana", "fast")
    assert (ana.rating, ana.games, ana.wins, ana.peak) == (1200 + later, 1, 1, 1220 + later)
    assert ledger.apply(annulled("g"), game("g")) == []
    assert ledger.counts["duplicate"] == 2


def test_annulling_takes_back_what_really_moved_and_keeps_the_floor():
    ledger = Ledger("playgridia")
    ledger.apply(rating_set("ben", "overall", 10, games=5), game("g"))
    ledger.apply(rating_set("ana", "overall", 5))
    assert ledger.deltas(annulled("g")) == [-5, 10, -20, 20]


def test_only_a_rated_game_can_be_annulled(ledger):
    ledger.apply(game("friendly", rated=False))
    assert "casual" in ledger.error(annulled("friendly"))


def test_a_guest_gets_nothing_back():
    ledger = Ledger("pawnly")
    ledger.apply(game("g", white_kind="guest"))
    assert summary(ledger.apply(annulled("g"))) == [("ben", "overall", 20, "annulment")]


def test_a_corrected_result_is_one_change_for_each_standing(ledger):
    assert ledger.deltas(corrected("g", result="black")) == [-40, 40]
    ben = ledger.standing("ben", "fast")
    assert (ben.rating, ben.games, ben.wins, ben.losses) == (1220, 1, 1, 0)


def test_a_correction_may_change_the_players_and_the_pool(ledger):
    assert summary(ledger.apply(corrected("g", black="cy", clock_seconds=0))) == [
        ("ana", "fast", -20, "correction"),
        ("ben", "fast", 20, "correction"),
        ("ana", "slow", 20, "correction"),
        ("cy", "slow", -20, "correction"),
    ]


def test_a_correction_may_change_the_class_either_way(ledger):
    assert ledger.deltas(corrected("g", rated=False)) == [-20, 20]
    assert ledger.deltas(corrected("g")) == [20, -20]


def test_an_annulled_game_is_not_taken_back_twice(ledger):
    first = ledger.apply(annulled("g"))
    assert ledger.deltas(corrected("g", result="black")) == [-20, 20]
    assert ledger.apply(annulled("g")) == []
    second = ledger.apply(annulled("g", event_id="again"))
    assert [change["new_rating"] for change in second] == [1200, 1200]
    assert len({change["event_id"] for change in first + second}) == 4


def test_a_rejected_correction_takes_nothing_back_and_keeps_its_event_id(ledger):
    assert "no such game" in ledger.error(corrected("other"))
    assert "clock_seconds" in ledger.error(corrected("g", clock_seconds=None) | {"event_id": "e"})
    assert ledger.deltas(corrected("g", result="draw") | {"event_id": "e"}) == [-20, 20]


def test_a_correction_has_no_interval():
    ledger = Ledger("pawnly")
    ledger.apply(game(ended_at=NOON), game("g", ended_at=NOON + 1))
    assert ledger.verdict(corrected("g", ended_at=NOON + 1))[0] == "rated"


def test_a_new_standing_is_silent_and_its_peak_is_its_rating():
    ledger = Ledger()
    assert ledger.apply(rating_set("ana", "fast", 900, games=40, wins=7)) == []
    ana = ledger.standing("ana", "fast")
    assert (ana.rating, ana.peak, ana.games, ana.wins, ana.provisional) == (900, 900, 40, 7, False)


def test_setting_an_existing_standing_is_announced(ledger):
    assert ledger.apply(rating_set("ana", "fast", 5, if_absent=True)) == []
    (change,) = ledger.apply(rating_set("ana", "fast", 1000))
    assert (change["delta"], change["cause"], change["game_id"]) == (-220, "set", None)
    assert ledger.standing("ana", "fast").peak == 1220


def test_what_a_set_refuses():
    ledger = Ledger("playgridia")
    assert ledger.error(rating_set("ana", "go", 900)).startswith("games: required")
    assert ledger.error(rating_set("ana", "go", -1, games=1)).startswith("rating: under")
    assert Ledger().error(rating_set("ana", "go", 900, games=1)).startswith("pool:")
    ledger.apply(rating_set("bot", "go", 2000, kind="computer"))
    assert ledger.boards == {("go", "bot"): 2000}


def test_a_hidden_player_stays_off_boards_and_nameless_until_put_back(ledger):
    ledger.apply(game(white_name="Ana"), correction("player.hidden", player_id="ana"))
    ledger.apply(game(white_name="Ana"), annulled("g"), rating_set("ana", "fast", 9, name="A"))
    assert (list(ledger.boards), ledger.state.accounts["ana"].name) == ([("fast", "ben")], None)
    ledger.apply(correction("player.hidden", player_id="ana", hidden=False))
    assert (ledger.boards["fast", "ana"], ledger.state.accounts["ana"].name) == (9, None)


def test_entries_after_an_adoption_follow_the_new_rules():
    ledger = Ledger("elo")
    changes = ledger.apply(game(), adopted("playgridia"), game())
    assert [c["new_rating"] for c in changes] == [1520, 1480, 1540, 1460, 820, 780]
    assert ledger.error(adopted("elo", typo=1)).startswith("ruleset: typo: unknown key")


def test_a_pairing_seen_before_an_adoption_is_worked_out_anew():
    ledger = Ledger("elo")
    assert ledger.deltas(game()) == [20, -20]
    same_pairing = game(white="cy", black="di")
    assert ledger.deltas(adopted("elo", largest_change=7), same_pairing) == [7, -7]


@pytest.mark.parametrize("by_correction", [False, True])
def test_a_refund_lifts_the_peak_with_the_rating(by_correction):
    ledger, loss = Ledger("petteia"), game("lost", result="black")
    ledger.apply(loss, *(game(black=f"opponent-{n}") for n in range(3)))
    peak = ledger.standing("ana", "fast").peak
    casual = correction("game.corrected", **loss | {"rated": False})
    ledger.apply(casual if by_correction else annulled("lost"))
    standing = ledger.standing("ana", "fast")
    assert standing.peak == standing.rating == peak + 20
