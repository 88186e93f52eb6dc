import pytest

from rating_worker.errors import SettingError
from rating_worker.rules.loading import load_ruleset, ruleset_text
from tests.support.events import Ledger, annulled, correction, game, rating_set, ruleset

QUARTERS = {"first": "2026-01-01", "months": 3, "carry_over": 0.5}
WINTER, SPRING, AUTUMN = "2026-03-31T23:59:59Z", "2026-04-01T00:00:00Z", "2026-10-05T00:00:00Z"


def seasonal(preset="elo", **more):
    return Ledger(ruleset(preset, seasons=QUARTERS, **more))


def of_ana(changes):
    return [(c["pool"], c["old_rating"], c["delta"]) for c in changes if c["player_id"] == "ana"]


def test_a_game_moves_its_season_beside_all_time():
    ledger = seasonal()
    before_the_first = ledger.apply(game(ended_at="2025-12-31T23:59:59Z"))
    assert [(c["pool"], c["season"]) for c in before_the_first] == [("overall", None)] * 2
    changes = ledger.apply(game(ended_at=WINTER))
    assert of_ana(changes) == [("overall", 1520, 18), ("overall@2026-01", 1510, 19)]
    assert [change["season"] for change in changes] == [None, None, "2026-01", "2026-01"]


def test_a_season_starts_from_the_latest_earlier_one_with_counts_and_peak_anew():
    ledger = seasonal()
    ledger.apply(game(ended_at=WINTER), rating_set("ana", "overall@2026-01", 1399))
    assert of_ana(ledger.apply(game(result="black", ended_at=AUTUMN)))[1][1] == 1500 - 51
    autumn = ledger.standing("ana", "overall@2026-10")
    assert (autumn.games, autumn.wins, autumn.peak) == (1, 0, 1449)
    # A late game lands in its own season, which starts from the one before it.
    assert of_ana(ledger.apply(game(ended_at=SPRING)))[1][:2] == ("overall@2026-04", 1449)
    assert ledger.standing("ana", "overall@2026-10") == autumn


@pytest.mark.parametrize("preset", ["elo", "glicko2", "playgridia"])
def test_corrections_land_in_their_games_season(preset):
    ledger, old = seasonal(preset), game(ended_at=WINTER)
    ledger.apply(old, game(ended_at=SPRING))

    def seasons_moved(event):
        return {change["season"] for change in ledger.apply(event)}

    undated = old | {"result": "draw", "ended_at": None}
    assert seasons_moved(correction("game.corrected", **undated)) == {None, "2026-01"}
    redated = correction("game.corrected", **old | {"ended_at": AUTUMN})
    assert seasons_moved(redated) == {None, "2026-01", "2026-10"}
    assert seasons_moved(annulled(old["game_id"])) == {None, "2026-10"}


def test_under_glicko2_as_much_certainty_carries_over_as_rating():
    ledger = seasonal("glicko2")
    ledger.apply(rating_set("ana", "blitz", 1900, games=500, deviation=60), game(ended_at=WINTER))
    before = ledger.verdicts[0].moves["blitz@2026-01"][0].before
    assert (before.rating, round(before.deviation)) == (1700, 356)


def test_season_pools_have_a_limit_of_their_own(monkeypatch):
    monkeypatch.setattr("rating_worker.ledger.working.MAX_SEASON_POOLS", 150)
    ledger = seasonal()
    ledger.apply(
        *(game(ended_at=f"{2026 + n // 4}-{n % 4 * 3 + 1:02}-01T00:00:00Z") for n in range(150))
    )
    assert not ledger.errors
    assert "at most 150 season pools" in ledger.error(game(ended_at="2070-01-01T00:00:00Z"))


def test_a_rating_is_set_only_in_a_season_that_the_ruleset_has():
    ledger = seasonal()
    ledger.apply(rating_set("ana", "Overall@current", 1600, games=3))
    assert list(ledger.standings) == [("overall@2082-04", "ana")]
    assert "no pool 'overall@2026-02'" in ledger.error(rating_set("ana", "overall@2026-02", 1))
    assert "no pool 'go@2026-01'" in Ledger("playgridia").error(rating_set("a", "go@2026-01", 1))


def test_pools_by_game_and_speed():
    pools = ruleset("petteia").definition()["pools"] | {"per_game_and_speed": True}
    ledger = seasonal("petteia", pools=pools)
    changes = ledger.apply(game(game="Go", ended_at=WINTER))
    assert {change["pool"] for change in changes} == {"go.fast", "go.fast@2026-01"}
    assert ledger.deltas(rating_set("ana", "go.fast", 1221)) == [1]
    assert "send GAME.fast or GAME.slow" in ledger.error(rating_set("ana", "fast", 1, games=1))


def test_divisions_are_null_under_the_lowest_and_while_provisional():
    divisions = [{"name": "Silver", "from_rating": 1500}, {"name": "Gold", "from_rating": 1600}]
    ledger = Ledger(ruleset("elo", divisions=divisions))
    ledger.apply(
        rating_set("ana", "overall", 1599, games=99), rating_set("ben", "overall", 1500, games=99)
    )
    moved = [(change["old_division"], change["division"]) for change in ledger.apply(game())]
    assert moved == [("Silver", "Gold"), ("Silver", None)]
    newcomer, _ = ledger.apply(game(white="cy"))
    assert newcomer["provisional"] and newcomer["division"] is None
    assert {"division", "season"}.isdisjoint(Ledger("elo").apply(game())[0])


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ("[seasons]\nfirst = 2027-01-15", "seasons.first: got '2027-01-15'; give the first of a"),
        ("[seasons]\nfirst = 2027-01-01\ncarry_over = 1.5", "seasons.carry_over: got 1.5"),
        ("[seasons]\nfirst = 2027-01-01\nmonths = 0", "seasons.months: got 0"),
        ("[board]\nannounce_top = 1001", "board.announce_top: got 1001"),
        ("[board]\ninactive_days = 9", "board.inactive_days: unknown key"),
        (
            "".join(f"[[divisions]]\nname = 'D{r}'\nfrom_rating = {r}\n" for r in (1, 3, 2)),
            "divisions: from_rating is out of order at 'D2'",
        ),
    ],
)
def test_a_wrong_key_is_named(tmp_path, lines, error):
    (file := tmp_path / "rules.toml").write_text(f"{ruleset_text('elo')}\n{lines}\n")
    with pytest.raises(SettingError) as refusal:
        load_ruleset(file)
    assert error in str(refusal.value)
