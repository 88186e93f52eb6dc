import re

import pytest

from rating_worker.errors import SettingError
from rating_worker.rules.game_tables import preset_names
from rating_worker.rules.loading import load_ruleset, ruleset_text
from rating_worker.rules.ruleset import Ruleset
from tests.support.events import PRESETS


def edited(tmp_path, preset, old, new):
    text = ruleset_text(preset)
    assert old in text
    (tmp_path / "mine.toml").write_text(text.replace(old, new))
    return tmp_path / "mine.toml"


def test_presets_survive_being_stored():
    assert preset_names() == sorted(PRESETS)
    for name in PRESETS:
        rules = load_ruleset(name.upper())
        assert Ruleset.from_json(rules.to_json()) == rules
        assert Ruleset.from_json(rules.to_json()).fingerprint() == rules.fingerprint()


def test_every_suggestion_in_the_elo_preset_works(tmp_path):
    path = tmp_path / "all.toml"
    path.write_text(re.sub(r"^# (\w+ = )", r"\1", ruleset_text("elo"), flags=re.M))
    assert load_ruleset(path).ignore_event_types == ("chat.sent",)


@pytest.mark.parametrize(
    ("preset", "old", "new", "message"),
    [
        ("elo", "starting_rating", "start_rating", "start_rating: unknown key"),
        (
            "elo",
            "under_games = 30 }",
            "under_gmaes = 30 }",
            "elo.tiers.#1.under_gmaes: unknown key",
        ),
        ("elo", "[pools]", "[pool]", "pool: unknown key"),
        ("elo", "= 1500", '= "1500"', "starting_rating: got '1500'"),
        ("elo", "= 1500", "= 1,500", "not valid TOML"),
        ("elo", "{ k = 20 },", "", "every tier a condition except the last"),
        ("elo", "k = 20", "k = nan", "elo.tiers.#3.k"),
        ("elo", "overall = true", "overall = false", "set overall = true"),
        ("playgridia", "loss = -20", "loss = 20", "flat.loss"),
        ("playgridia", "lowest_rating = 0", "lowest_rating = 900", "at or above lowest_rating"),
        ("glicko2", "under_seconds = 180", "under_seconds = 999", "fastest to the slowest"),
        ("glicko2", '"blitz"', '"Blitz!"', "use a short name of small letters"),
        ("glicko2", '"blitz"', '"bullet"', "a name of its own"),
    ],
)
def test_a_mistake_is_named(tmp_path, preset, old, new, message):
    with pytest.raises(SettingError, match=re.escape(message)):
        load_ruleset(edited(tmp_path, preset, old, new))


def test_a_file_from_notepad_is_the_same_ruleset(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(ruleset_text("pawnly"), encoding="utf-8-sig", newline="\r\n")
    assert load_ruleset(path) == load_ruleset("pawnly")


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(SettingError, match="elo, glicko2, pawnly"):
        load_ruleset("eol")
