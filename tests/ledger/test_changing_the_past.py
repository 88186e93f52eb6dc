"""Examples of each rule for changing the past, as a site meets them. The ruleset is petteia."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.events import (
    NOON,
    PRESETS,
    Ledger,
    adopted,
    annulled,
    correction,
    game,
    games,
    rating_set,
    ruleset,
    side,
    table,
)

WAIT = "--wait", 60


def corrected(sent, **changes):
    return correction("game.corrected", **sent | changes)


def banned(player_id, banned=True):
    return correction("player.banned", player_id=player_id, banned=banned)


def merged(old, new):
    return correction("player.merged", player_id=old, into=new)


def renamed(player_id, name):
    return correction("player.renamed", player_id=player_id, name=name)


def fast(site, player_id):
    standing = site.client.player(player_id).pools["fast"]
    return standing.rating, standing.games


def ratings(ledger):
    return {key: standing["rating"] for key, standing in ledger.standings.items()}


def exported(site, *arguments):
    return [json.loads(line) for line in site.cli("export", *arguments).out.splitlines()]


def after(*events, rules="petteia"):
    ledger = Ledger(rules)
    ledger.apply(*events)
    assert not ledger.errors
    return ledger


@pytest.mark.parametrize("preset", PRESETS)
def test_an_identical_correction_changes_nothing_even_under_new_rules(preset):
    first = game(white_name="Old name")
    later = [game(white_name="New name", result=result) for result in ("white", "draw", "black")]
    ledger = after(
        first, *later, adopted(preset, largest_change=3, minimum_half_moves=99), rules=preset
    )
    before = ledger.standings
    assert ledger.apply(corrected(first)) == ledger.errors == []
    assert (ledger.standings, ledger.state.accounts["ana"].name) == (before, "New name")


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "change", [{"result": "black"}, {"white": "cy"}, {"rated": False}, {"clock_seconds": 0}]
)
def test_correcting_back_returns_every_rating(preset, change):
    first = game()
    ledger = after(game(white="cy"), first, game(), game(black="cy"), rules=preset)
    before = ratings(ledger)
    ledger.apply(corrected(first, **change), corrected(first))
    assert {key: ratings(ledger)[key] for key in before} == before


def test_correcting_back_returns_what_the_floor_kept():
    first = game()
    ledger = after(first, rating_set("ana", "overall", 10), rules="playgridia")
    for result, rating in ("black", 0), ("black", 0), ("white", 10):
        ledger.apply(corrected(first, result=result))
        assert ledger.standing("ana", "overall").rating == rating
    ledger.apply(corrected(first, result="black"), game(black="cy"))
    ledger.apply(corrected(first), corrected(first, result="black"))
    assert ledger.standing("ana", "overall").rating == 20


def test_a_refund_treats_other_banned_players_as_it_does_everybody(site):
    four = table(*(side(n, id_) for n, id_ in enumerate(["mal", "a", "b", "c"], 1)))
    site.rate(four, banned("a"), banned("c"), ruleset="elo")
    with site.working():
        for player in "mal", "c":
            site.cli("ban", player, "--refund", *WAIT)
            site.cli("correct", four["game_id"], "half_moves=41", "--amend", *WAIT)
            assert {who: it["rating"] for (_, who), it in site.standings().items()} == {
                "mal": 1500,
                "a": 1507,
                "b": 1500,
                "c": 1500,
            }
    assert site.client.history("b", opponent="mal").head_to_head.losses == 0


def test_points_that_a_merge_dropped_are_taken_from_nobody_and_no_ghost_stays(site):
    first = game("g1", white="typo")
    site.rate(rating_set("ana", "fast", 1500, games=50), first, corrected(first, white="old"))
    site.rate(merged("old", "ana"), annulled("g1"))
    assert fast(site, "ana") == (1500, 50)
    assert site.boards() == {("fast", "ana"): 1500}
    assert site.client.player("typo").unlisted == {"fast": "no_games"}


def test_a_set_that_applied_still_applies_after_a_recompute(site):
    first = game("g1", white="typo")
    imported = rating_set("ana", "fast", 1800, games=30, if_absent=True)
    site.rate(first, imported, corrected(first, white="ana"))
    site.cli("replay", "--recompute")
    assert fast(site, "ana") == (1800, 30)


def test_a_set_that_was_skipped_stays_so_and_one_without_games_stays_accepted():
    skipped, plain = (
        rating_set("ana", "fast", 1800, games=9, if_absent=True),
        rating_set("ben", "fast", 900),
    )
    wise = after(game("g1"), skipped, plain, annulled("g1")).recomputed()
    assert ratings(wise) == {("fast", "ben"): 900}
    assert wise.boards == ratings(wise)


def test_a_merge_keeps_the_same_accounts_rating_after_a_recompute(site):
    first = game("g1", white="old")
    site.rate(rating_set("old", "fast", 1900, games=20), rating_set("new", "fast", 1300, games=20))
    site.rate(first, merged("old", "new"), corrected(first, white="new"))
    assert fast(site, "new") == (1904, 41)
    site.cli("replay", "--recompute")
    assert fast(site, "new") == (1904, 41)


def test_a_merge_that_went_by_recomputed_counts_is_not_decided_again(site, tmp_path):
    # Without hindsight the annulment leaves `old` with 20 games, and with it 21.
    site.rate(game("g1", white="old"), rating_set("old", "fast", 1900, games=21), annulled("g1"))
    site.cli("replay", "--recompute")
    site.rate(rating_set("new", "fast", 1300, games=20), merged("old", "new"))
    site.rate(game("g2", "a", "b"), game("g3", "c", "d"), merged("a", "c"))
    for _ in range(2):
        site.cli("replay", "--recompute")
        assert fast(site, "new") == (1900, 41)
    assert len(site.realm.head().origin.merges_as_decided) == 1
    site.cli("archive", tmp_path)
    site.start_afresh()
    site.cli("restore", tmp_path)
    assert fast(site, "new") == (1900, 41)


def test_a_game_that_a_correction_made_count_stays_rated_after_a_recompute(site):
    first = game("g1", black="mal")
    site.rate(banned("mal"), first, banned("mal", False), corrected(first))
    site.cli("replay", "--recompute")
    assert site.boards() == {("fast", "ana"): 1220, ("fast", "mal"): 1180}


def test_a_recompute_lets_no_game_in_or_out_of_a_limit():
    rules = ruleset("elo", games_per_pair_per_day=1, seconds_between_rated_games=60)
    first, too_soon = game("g1", ended_at=NOON), game("g2", black="cy", ended_at=NOON + 1)
    too_many, next_day = game("g3", ended_at=NOON + 99), game("g4", ended_at=NOON + 86_400)
    wise = after(first, too_soon, too_many, next_day, annulled("g1"), rules=rules).recomputed()
    assert ratings(wise) == {("overall", "ana"): 1520, ("overall", "ben"): 1480}


@pytest.mark.parametrize("hours", [-1, -30, 30])
def test_a_rated_game_stays_rated_whatever_has_come_since(hours):
    first = game("g1", black="mal", ended_at=NOON - 11.5 * 3600)
    same_day = game(black="mal", ended_at=first["ended_at"] + hours * 3600 - 5)
    ledger = after(
        first, same_day, banned("mal"), rules=ruleset("petteia", games_per_pair_per_day=1)
    )
    before = ledger.standings
    assert ledger.verdict(corrected(first, ended_at=first["ended_at"] + hours * 3600))[0] == "rated"
    assert ledger.standings == before
    assert ledger.verdict(corrected(first, rated=False))[0] == "casual"
    assert ledger.verdict(corrected(first))[0] == "rated"


def test_an_export_has_the_standing_version_after_a_recompute(site):
    duel = game("g1", white_name="Ana", black_name="Ben")
    three = table(side(1, {"id": "ana", "name": "Ana"}), side(2, "cy"), side(3, "di"), game_id="g2")
    swapped = game("g1", "ben", "ana", white_name="Ben", black_name="Ana", clock_seconds=60)
    log_ids = site.rate(duel, three, game("g3"), corrected(game("g2")), corrected(swapped))
    site.cli("replay", "--recompute")
    third, second, first = exported(site, "games", "--player", "ana")
    assert [it["log_id"] for it in (third, second, first)] == log_ids[2:]
    assert (second["white"], second["sides"]) == ("ana", None)
    fields = "black", "black_name", "white_name", "clock_seconds"
    assert [first[field] for field in fields] == ["ana", "Ana", None, 60]


def test_names_come_from_standing_games_after_a_recompute(site):
    site.rate(game(white_name="Ana"), game("bad", white_name="undefined"), annulled("bad"))
    site.rate(game("g3", "cy", "di", white_name="Cy", black_name="Di"))
    with site.working():
        site.cli("correct", "g3", "white=di", "black=eve", "--amend", *WAIT)
    site.cli("replay", "--recompute")
    assert {row.name for row in site.client.leaderboard("fast").rows} == {"Ana", "ben", "Di", "eve"}


@pytest.mark.parametrize("marked", ["old", "new"])
@pytest.mark.parametrize("flag", ["banned", "hidden"])
def test_a_merged_account_is_banned_or_hidden_if_either_was(flag, marked):
    ledger = after(game(white="old", white_name="Old"), game(white="new"))
    ledger.apply(correction(f"player.{flag}", player_id=marked), merged("old", "new"))
    assert list(ledger.boards) == [("fast", "ben")]
    assert ledger.verdict(game(white="new"))[1] == ("banned" if flag == "banned" else "rated")
    ledger.apply(correction(f"player.{flag}", player_id="new", **{flag: False}))
    assert ("fast", "new") in ledger.boards
    assert ledger.state.totals.bans == 0


def test_a_merge_first_annuls_the_games_between_the_two(site):
    between = (
        game("g1", "old", "new"),
        table(side(1, "new"), side(2, "cy"), side(3, "old"), game_id="g2"),
    )
    site.rate(game(white="old"), *between, game("g3", "old", "new", rated=False))
    site.rate(game("g4", "old", "new", half_moves=1))
    with site.working():
        for options in ["--dry-run"], WAIT:
            assert (
                "annulled 2 games between the two: g1, g2."
                in site.cli("merge", "old", "new", *options).out
            )
    standing = site.client.player("new").pools["fast"]
    assert (standing.rating, standing.games, standing.wins, standing.losses) == (1220, 1, 1, 0)
    assert fast(site, "cy") == (1200, 0)
    assert site.client.game("g1").annulled
    assert [c["game_id"] for c in site.changes() if c["cause"] == "annulment"] == ["g2"] * 3 + [
        "g1"
    ] * 2
    rows = site.client.history("new", all_classes=True).rows
    assert {row.opponent_id for row in rows} == {None, "ben"}
    assert {it["opponent_id"] for it in exported(site, "changes", "--player", "new")} == {
        None,
        "ben",
    }
    assert site.client.history("new", opponent="old").rows == []


def test_a_rename_holds_until_a_game_brings_another_name():
    ledger = after(
        game("g1", white_name="Rude"), renamed("ana", "Player 1"), renamed("ana", "Player 2")
    )
    ledger.apply(game(white_name="Rude"), annulled("g1"), game(white_name="Rude"))
    for each in ledger, ledger.recomputed():
        assert each.state.accounts["ana"].name == "Player 2"
        each.apply(game(white_name="Polite"))
        assert each.state.accounts["ana"].name == "Polite"


def test_an_annulment_waits_for_its_game(site):
    first = game("g1", answer=True)
    site.rate(annulled("g1", reason="early"), annulled("g1"))
    assert "no game" in site.cli("game", "g1", status=1).err
    site.rate(first, first)
    assert (site.standings(), site.changes()) == ({}, [])
    found = site.client.game("g1")
    assert (found.annulled, found.changes, found.corrections[0].note) == (True, [], "early")
    answers = map(json.loads, site.bodies(site.key("answers")))
    assert [(it["outcome"], it["changes"]) for it in answers] == [
        ("applied", []),
        ("duplicate", []),
    ]
    site.rate(corrected(first))
    assert fast(site, "ana") == (1220, 1)
    site.cli("verify")


def test_the_command_refuses_to_annul_an_unknown_game(site):
    site.rate(game("g1"))
    for options in ["--dry-run"], ["--wait", 0]:
        assert "no such game" in site.cli("annul", "g2", *options, status=1).out
    site.send(game("g3"))
    assert "queued" in site.cli("annul", "g3", "--wait", 0).out
    site.rate(game("g2"))
    assert [site.client.game(each).annulled for each in ("g2", "g3")] == [False, True]


@pytest.mark.parametrize("preset", ["elo", "glicko2", "playgridia"])
def test_a_refund_costs_nobody_else_a_point(site, preset):
    four = table(
        *(side(n, id_) for n, id_ in enumerate(["ana", "mal", "cy", "di"], 1)), game_id="four"
    )
    teams = table(side(1, "eve", "fay"), side(2, "mal", "gus"), game_id="teams")
    site.rate(four, teams, game("duel", "mal", "hal"), game("lost", "ida", "mal"), ruleset=preset)
    start = Ledger(preset).state.ruleset.starting_rating

    def others():
        return {key: it["rating"] for key, it in site.standings().items() if key[1] != "mal"}

    wanted = {key: max(rating, start) for key, rating in others().items()}
    ban = "ban", "mal", "--refund", "--reason", "reported by cy", "--json"
    foreseen = site.cli(*ban, "--dry-run").json
    with site.working():
        assert [it["changes"] for it in site.cli(*ban, *WAIT).json] == [
            it["changes"] for it in foreseen
        ]
        assert len(site.cli(*ban, *WAIT).json) == 1
    assert others() == wanted
    assert [site.client.game(it).annulled for it in ("four", "duel", "lost")] == [
        False,
        True,
        False,
    ]
    assert "reported" not in site.cli("export", "changes").out

    site.rate(corrected(four))
    assert others() == wanted
    site.cli("replay", "--recompute")
    for key in (key for key in wanted if key[1] in ("ana", "cy", "di")):
        assert others().get(key, start) == wanted[key]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("more_sides", [[], [side(3, "eve")]])
def test_who_leaves_is_beaten_by_every_other_side(preset, more_sides):
    def deltas(place, leaver):
        sides = side(place, "ana", {"id": "ben", "left": leaver}), side(2, "cy", "di"), *more_sides
        ledger = Ledger(ruleset(preset, uneven_sides="rated"))
        return {c["player_id"]: c["delta"] for c in ledger.apply(table(*sides))}, ledger

    (stayed, _), (left, ledger), (left_and_lost, _) = (
        deltas(1, False),
        deltas(1, True),
        deltas(9, True),
    )
    assert left == stayed | {"ben": left_and_lost["ben"]}
    assert left["ben"] < 0
    ben = next(standing for (_, who), standing in ledger.standings.items() if who == "ben")
    assert (ben["wins"], ben["losses"]) == (0, 1)


def test_compare_and_tune_score_only_the_games_that_stand(site, tmp_path):
    played = games(400)
    fixed = played[50] | {"result": "draw", "white": "new"}
    site.rate(*played, *(annulled(it["game_id"]) for it in played[:40]), corrected(fixed))
    file = tmp_path / "right.jsonl"
    file.write_text("\n".join(map(json.dumps, [*played[40:50], fixed, *played[51:]])))
    for command in ["compare", "elo", "glicko2"], ["tune", "elo", "--out", tmp_path / "out.toml"]:
        assert (
            site.cli(*command, "--json").json == site.cli(*command, "--json", "--file", file).json
        )
    assert site.cli("compare", "elo", "--json").json["games_scored"] == 360


def test_history_pages_and_exports_agree_on_a_games_time_and_place(site):
    (log_id,) = site.rate(
        table(
            side(1, "a"), side(1, "b"), side(2, "c"), game_id="g", ended_at="2099-01-01T00:00:00Z"
        )
    )
    arrived = datetime.fromtimestamp(int(log_id.split("-")[0]) / 1000, UTC)
    (row,) = site.client.history("c").rows
    written = exported(site, "games")[0]["ended_at"], exported(site, "changes")[0]["occurred_at"]
    times = [*map(datetime.fromisoformat, [*written, site.changes()[0]["occurred_at"]])]
    assert {row.occurred_at, site.client.game("g").occurred_at, *times} == {arrived}
    assert (row.place, row.rank) == (2, 3)
    assert "3 of 3" in site.cli("history", "c").out
    assert "Place 3 scores 0" in site.cli("game", "g").out
