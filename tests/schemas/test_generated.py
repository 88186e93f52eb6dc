import json

import pytest
from hypothesis import given, settings
from jsonschema import Draft7Validator

from rating_worker.rules.loading import load_ruleset
from schemas.generate import files
from tests.support import strategies
from tests.support.events import PRESETS, Ledger, game
from tests.support.servers import ROOT


def fits(name, value):
    schema = json.loads((ROOT / "schemas" / "json" / f"{name}.json").read_text())
    return Draft7Validator(schema).is_valid(value)


def test_the_files_are_not_stale():
    folder = ROOT / "schemas"
    paths = [folder / "asyncapi.yaml", *folder.glob("json/*")]
    on_disk = {str(path.relative_to(folder)): path.read_text() for path in paths}
    assert on_disk == files(), "Run `make schemas`."


VARIANTS = [
    {},
    {"game_id": 7, "termination": None, "result": "½-½", "extra": 1},
    {"game_id": ""},
    {"game_id": "a\tb"},
    {"result": "won"},
    {"result": "*"},
    {"rated": None},
    {"white": None},
    {"white": None, "white_kind": "guest"},
    {"white": None, "black": None, "rated": None, "mode": "offline"},
    {"termination": "aborted", "result": None},
    {"termination": "abandoned"},
    {"termination": "walkout", "result": "draw"},
    {"half_moves": -1},
    {"game": "overall"},
    {"ended_at": 0},
    {"ended_at": "2026-03-25T16:00:00+01:00"},
    {"ended_at": "25.03.2026"},
]


@pytest.mark.parametrize("fields", VARIANTS)
def test_a_producers_validator_agrees_with_the_worker(fields):
    ledger, event = Ledger("elo"), game() | fields
    ledger.apply(event)
    assert fits("game.ended", event) == (not ledger.errors)


@settings(max_examples=10)
@given(strategies.presets, strategies.logs)
def test_what_goes_in_and_out_fits_its_schema(preset, log):
    ledger = Ledger(preset)
    for event in log:
        assert all(fits("rating.changed", change) for change in ledger.apply(event))
        assert ledger.errors or fits(event.get("type", "game.ended"), event)
    assert all(fits("standing", standing) for standing in ledger.standings.values())


@pytest.mark.parametrize("preset", PRESETS)
def test_the_ruleset_schema(preset):
    definition = load_ruleset(preset).definition()
    assert fits("ruleset", definition)
    assert not fits("ruleset", definition | {"typo": 1})
