import random
from datetime import UTC, datetime

import pytest

from tests.analysis.farms import SHAPES, Planter
from tests.support.events import NOON, annulled, correction, game, games, side, table


def found(site, *options):
    return site.cli("suspects", "--json", *options).json


def named(findings):
    return [(finding["kind"], *finding["players"]) for finding in findings]


def wins(winner, loser, count, **other):
    return [game(white=winner, black=loser, **other) for _ in range(count)]


@pytest.mark.parametrize(
    ("ruleset", "seed"),
    [
        ("elo", 1),
        pytest.param("petteia", 2, marks=pytest.mark.slow),
        pytest.param("glicko2", 3, marks=pytest.mark.slow),
        pytest.param("playgridia", 4, marks=pytest.mark.slow),
    ],
)
def test_farms_among_real_games_are_found_and_real_players_left_alone(site, data, ruleset, seed):
    planter = Planter(data / "arena-games.jsonl", seed)
    for shape in SHAPES * 5:
        planter.plant(shape)
    site.rate(*planter.events(), ruleset=ruleset)
    players = {player for finding in found(site) for player in finding["players"]}
    missed = [shape for shape, key_accounts, _ in planter.farms if not key_accounts & players]
    innocent = players.difference(*(accounts for *_, accounts in planter.farms))
    print(f"{ruleset}: missed {missed} of {len(planter.farms)}, and named {len(innocent)} others")
    assert len(missed) <= len(planter.farms) / 10
    assert len(innocent) < 0.005 * len(planter.real)


def test_a_farm_is_shown_with_its_games_and_nothing_changes(site):
    farm = wins("mal", "sock", 50, half_moves=6)
    site.rate(*farm, ruleset="elo")
    before = site.dump()
    feeding, quick = found(site)
    assert named([feeding, quick]) == [("feeding", "mal", "sock"), ("quick_losses", "sock")]
    assert feeding["game_ids"] == quick["game_ids"] == [each["game_id"] for each in farm]
    assert (feeding["points"], quick["points"]) == (240, -240)
    shown = site.cli("suspects").out
    assert "sock lost 50 of 50 games in a row against mal, 50 of them quickly." in shown
    assert "and 40 more" in shown
    assert site.dump() == before


def test_several_feeders_are_one_finding(site):
    site.rate(*(won for n in range(5) for won in wins("mal", f"sock{n}", 2)), ruleset="elo")
    assert named(found(site)) == [("fed_by_several", "mal", *(f"sock{n}" for n in range(5)))]


def test_a_feeder_is_found_at_tables_and_in_teams_of_changing_company(site):
    dice, played = random.Random(1), []
    for number in range(400):
        a, b, c, d = (f"p{player}" for player in dice.sample(range(200), 4))
        if number % 2:
            a, d = ("mal", "sock") if number % 25 == 0 else (a, d)
            played.append(table(side(1, a, b), side(2, c, d)))
        else:
            a, d = ("eve", "tool") if number % 13 == 0 else (a, d)
            played.append(table(side(1, a), side(2, b), side(3, c), side(4, d)))
    site.rate(*played, ruleset="elo")
    assert set(named(found(site))) == {("feeding", "mal", "sock"), ("feeding", "eve", "tool")}


def test_merged_accounts_count_as_one_and_bans_are_shown(site):
    site.rate(
        *wins("old", "sock", 3),
        *wins("new", "sock", 3),
        *wins("eve", "eve2", 6),
        correction("player.merged", player_id="old", into="new"),
        correction("player.banned", player_id="eve"),
        ruleset="elo",
    )
    assert {(*f["players"], *f["banned"]) for f in found(site)} == {
        ("new", "sock"),
        ("eve", "eve2", "eve"),
    }
    assert "feeding: eve (banned), eve2" in site.cli("suspects").out


def test_a_farm_stands_out_from_honest_games_of_the_same_pair(site):
    even = [game(result=["white", "black"][n % 2]) for n in range(80)]
    farm = wins("ana", "ben", 20)
    site.rate(*even[:40], *farm, *even[40:], ruleset="elo")
    (finding,) = found(site)
    assert {each["game_id"] for each in farm} <= set(finding["game_ids"])
    assert len(finding["game_ids"]) <= 21


def test_rivals_and_a_club_with_strong_and_weak_players_are_no_farm(site):
    dice, club = random.Random(1), []
    for _ in range(1500):
        first, second = dice.sample(range(10), 2)
        won = dice.random() < 1 / (1 + 10 ** ((second - first) * 50 / 400))
        club.append(game(None, f"m{first}", f"m{second}", "white" if won else "black"))
    rivals = [game(result=dice.choice(["white", "black"])) for _ in range(100)]
    site.rate(*club, *rivals, ruleset="elo")
    assert site.cli("suspects").out == "No results look arranged.\n"


def test_a_short_game_is_quick_only_where_games_are_longer(site):
    site.rate(*(each | {"half_moves": 9} for each in games(300, players=40)), ruleset="elo")
    assert found(site) == []


def test_only_rated_games_that_stand_and_ended_since_count(site):
    old = wins("old", "sock", 8, ended_at=NOON - 86_400)
    taken_back, mended = wins("mal", "sock2", 8), wins("ana", "ben", 8)
    site.rate(
        *old,
        *taken_back,
        *mended,
        *wins("cy", "di", 8, rated=False),
        *(annulled(each["game_id"]) for each in taken_back),
        *(correction("game.corrected", **each | {"result": "black"}) for each in mended),
        ruleset="elo",
    )
    assert set(named(found(site))) == {("feeding", "old", "sock"), ("feeding", "ben", "ana")}
    since = datetime.fromtimestamp(NOON, UTC).date()
    assert named(found(site, "--since", since)) == [("feeding", "ben", "ana")]
    assert "--since" in site.cli("suspects", "--since", "lately", status=2).err


def test_a_refund_does_not_make_the_victim_a_suspect(site):
    site.rate(*(game(white="mal", black="ana", result=it) for it in ["white", "black"] * 12))
    with site.working():
        site.cli("ban", "mal", "--refund")
    assert site.cli("suspects", "--json").json == []
