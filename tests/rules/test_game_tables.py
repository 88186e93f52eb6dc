import json
import random

import pytest

from rating_worker import LocalRatings
from rating_worker.errors import SettingError
from rating_worker.rules.game_tables import preset_names
from rating_worker.rules.loading import load_ruleset, ruleset_text
from tests.support.events import (
    NOON,
    Ledger,
    adopted,
    comparable,
    correction,
    game,
    games,
    ruleset,
    side,
    table,
)
from tests.support.site import cli

TABLES = """
[games.Duel]
based_on = "glicko2"

[games.cards]
based_on = "elo"
starting_rating = 1000
uneven_sides = "casual"
rate_around_computers = true

[games.cards.elo]
tiers = [{ k = 32 }]
"""
BOT = {"kind": "computer"}
FINGERPRINTS = {
    "bayesian": "2e021c62be78fc23",
    "elo": "7f6d084118b47a53",
    "glicko2": "162b9b291aab9577",
    "pawnly": "852d8b27a0355b37",
    "petteia": "ea3710cd5ee7ee82",
    "playgridia": "b55d281036bc9594",
}


@pytest.fixture
def written(tmp_path):
    def write(tables=TABLES, top=None):
        file = tmp_path / f"rules-{len(list(tmp_path.iterdir()))}.toml"
        file.write_text((top or ruleset_text("petteia").replace('"petteia"', '"site"')) + tables)
        return file

    return write


def test_no_preset_changes_since_a_stored_table_may_be_based_on_it():
    assert {name: load_ruleset(name).fingerprint() for name in preset_names()} == FINGERPRINTS


def test_a_table_is_laid_over_its_base_key_by_key(written):
    rules = load_ruleset(written(TABLES + "[games.go.flat]\nwin = 3\ndraw = 1\nloss = 0\n"))
    cards, go = rules.tables["cards"], rules.tables["go"]
    assert (cards.starting_rating, cards.elo.provisional_under_games) == (1000, 30)
    assert ([tier.k for tier in cards.elo.tiers], cards.minimum_half_moves) == ([32], 0)
    assert (go.elo, go.flat.win, go.minimum_half_moves) == (None, 3, 7)
    assert rules.named_pools[:4] == ["fast", "slow", "cards", "duel.bullet"]
    assert rules.named_pools[-2:] == ["go.fast", "go.slow"]
    assert not any(map(rules.can_have, ["duel", "cards.fast", "go.blitz", "dice"]))


@pytest.mark.parametrize("preset", preset_names())
def test_a_games_numbers_are_those_of_a_realm_of_its_own(preset):
    more = {"games_per_pair_per_day": 2, "seasons": {"first": "2026-01-01", "months": 1}}
    own = Ledger(ruleset(preset, **more))
    shared = Ledger(ruleset("pawnly", games={"go": {"based_on": preset} | more}, **more))
    dice = random.Random(3)
    for number, event in enumerate(games(300, players=5)):
        event |= {"game": dice.choice(["go", "chess"]), "ended_at": NOON + number**2 * 20}
        announced = shared.apply(event)
        if event["game"] == "go":
            assert {it["pool"][:2] for it in announced} <= {"go"}
            deltas = [
                it["delta"]
                for it in own.apply(event)
                if preset != "playgridia" or it["pool"][:2] == "go"
            ]
            assert [it["delta"] for it in announced] == deltas


@pytest.mark.parametrize(
    ("tables", "error"),
    [
        ("[games.go]\nk = 3", "games.go.k: unknown key"),
        ("[games.go.elo]\ntiers = [{k = 0}]", "games.go.elo.tiers.#1.k: got 0"),
        ("[games.go]\nbased_on = 'eloo'", "games.go.based_on: got 'eloo'; give bayesian, elo"),
        ("[games.go]\nname = 'Go'", "games.go.name: it belongs to the whole realm"),
        ("[games.go]\nuneven_sides = 'no'", "games.go.uneven_sides: got 'no'"),
        ("[games.go]\nlowest_rating = 5000", "games.go: starting_rating: put it at or above"),
        ("[games.go.flat]\n[games.go.glicko2]", "games.go.flat.win: required"),
        (
            "[games.go.seasons]\nfirst = 2026-01-01\ntime_zone = 'Mars'",
            "games.go.seasons.time_zone",
        ),
        ("[games.fast]", "games.fast: .pools. has a pool of this name"),
        ("[games.'a b']", "games: 'a b' cannot name a game"),
        ("[games]\ngo = 3", "games.go: got 3"),
    ],
)
def test_a_mistake_names_the_table_and_the_key(written, tables, error):
    with pytest.raises(SettingError, match=error):
        load_ruleset(written(tables))


def test_a_file_with_only_listed_games_needs_no_rules_at_its_top(written):
    file = written(top='name = "site"\nonly_listed_games = true\n')
    ledger = Ledger(load_ruleset(file))
    assert "send one of cards, duel" in ledger.error(game())
    assert ledger.deltas(game(game="Cards")) == [16, -16]
    assert (
        LocalRatings(file).record("a", "b", "white", game="duel")[0].pool == "duel.correspondence"
    )


def test_uneven_sides_and_computers(written):
    ledger = Ledger(load_ruleset(written()))

    def verdict(*sides):
        return ledger.verdict(table(*sides, game="cards"))

    assert verdict(side(1, "a", "b"), side(2, "c")) == ("casual", "uneven_sides")
    assert verdict(side(1, "a"), side(2, BOT), side(3, BOT)) == ("computer", "computer_seat")
    assert verdict(side(1, "a"), side(2, "b"), side(3, "c", BOT)) == ("computer", "computer_seat")
    played = table(side(1, BOT, BOT), side(2, "a"), side(3, "b"), game="cards")
    assert [(it["player_id"], it["delta"]) for it in ledger.apply(played)] == [
        ("a", 16),
        ("b", -16),
    ]
    assert (ledger.apply(played), ledger.errors) == ([], [])
    assert ledger.verdict(played | {"game": "chess", "game_id": "other"})[0] == "computer"


def test_a_table_with_a_computer_keeps_its_guests_and_is_exported_whole(site, written):
    guest = {"id": "visitor", "kind": "guest"}
    played = table(side(1, BOT), side(2, guest), side(3, "ana"), game="go", answer=True)
    site.rate(
        played, ruleset=written("[games.go]\nrate_guests = true\nrate_around_computers = true")
    )
    assert [(it["player_id"], it["delta"]) for it in site.changes()] == [
        ("visitor", 20),
        ("ana", -20),
    ]
    assert json.loads(site.cli("export", "games").out)["sides"] == [
        side(1, {"id": None} | BOT),
        *played["sides"][1:],
    ]
    site.cli("set", "bot", "go.fast", 1500, "--kind", "computer", "--wait", 0)
    site.rate()
    stakes = site.client.preview("bot", "x", "y", pool="go.fast").pools["go.fast"]
    assert [each.win for each in stakes] == [0, 20, 20]


def test_seasons_turn_at_midnight_in_their_zone():
    seasons = {"first": "2026-01-01", "months": 1, "time_zone": "Pacific/Auckland"}
    ledger = Ledger(ruleset("elo", seasons=seasons))
    for time, season in [
        ("02-28T10:59:59", "02"),
        ("02-28T11:00:00", "03"),
        ("06-30T11:30:00", "06"),
    ]:
        assert ledger.apply(game(ended_at=f"2026-{time}Z"))[-1]["pool"] == f"overall@2026-{season}"
    assert len(ledger.apply(game(ended_at="2025-12-31T10:59:59Z"))) == 2


def test_a_correction_moves_a_game_to_a_table_that_came_later_and_back():
    ledger, chess, cards = Ledger("elo"), game("g1"), game("g2", "cy", "di", game="cards")
    ledger.apply(chess, cards, adopted("elo", games={"cards": {"based_on": "bayesian"}}))
    before = comparable(ledger.standings)
    assert ledger.apply(correction("game.corrected", **cards)) == []
    moved = ledger.apply(correction("game.corrected", **chess | {"game": "cards"}))
    assert [(it["pool"], it["delta"] > 0) for it in moved if it["player_id"] == "ana"] == [
        ("overall", False),
        ("cards", True),
    ]
    ledger.apply(correction("game.corrected", **chess))
    assert {key: it for key, it in comparable(ledger.standings).items() if it["games"]} == before


def test_a_live_realm_adopts_a_game_and_stops_warning(site, written, tmp_path):
    file = tmp_path / "games.jsonl"
    file.write_text("\n".join(json.dumps(game(game=name)) for name in ("chess", "cards", "cards")))
    assert site.cli("import", file, "--ruleset", "petteia").err.count("[games.cards]") == 1
    assert "[games." not in site.cli("import", file).err
    site.rate()
    assert site.cli("status").out.count("chess and cards all move the pool 'fast'") == 1
    with site.working():
        site.cli("ruleset", "adopt", written())
    site.rate(game("short", game="cards", half_moves=1), game("shorter", game="duel", half_moves=1))
    assert "shared_pool" not in site.status()["problems"]
    assert site.client.player("ana").pools["cards"].rating == 1016
    short = site.client.game("shorter")
    assert (short.ruleset, short.explanation) == ("site", "It had fewer than 2 half-moves.")
    other_model = written("[games.cards]\nbased_on = 'bayesian'")
    assert "in 'cards'" in site.cli("ruleset", "adopt", other_model, status=1).err
    assert "no pool 'cards'" in site.cli("ruleset", "adopt", "petteia", status=1).err
    site.cli("verify")


def test_games_that_share_a_pool_on_purpose_can_be_acknowledged(site):
    site.rate(game(), game(game="go"), ruleset="elo")
    assert "shared_pool" in site.cli("acknowledge", "--json").json["acknowledged"]
    assert "shared_pool" not in site.status()["problems"]


def test_compare_reports_each_game_and_tune_fits_one_table(written, tmp_path):
    played = [
        event | {"game": "cards" if n % 3 else "duel", "result": "white" if n % 7 else "black"}
        for n, event in enumerate(games(450))
    ]
    file, rules, out = tmp_path / "games.jsonl", written(), tmp_path / "tuned.toml"
    file.write_text("\n".join(map(json.dumps, played)))
    apart = cli("compare", rules, "elo", "--file", file, "--json").json["games"]
    assert [(it["game"], it["games_scored"]) for it in apart] == [("cards", 300), ("duel", 150)]
    for name, count in (("cards", 300), ("DUEL", 150)):
        tuning = cli("tune", rules, "--game", name, "--file", file, "--out", out, "--json").json
        assert (tuning["games_fitted"] + tuning["games_scored"], tuning["reliable"]) == (
            count,
            True,
        )
        before, after = load_ruleset(rules), load_ruleset(out)
        assert [game for game in after.tables if after.tables[game] != before.tables[game]] == [
            name.lower()
        ]
        assert after.first_side_advantage is None
    refused = cli("tune", rules, "--game", "go", "--file", file, "--out", out, status=2)
    assert "one of: cards, duel" in refused.err
