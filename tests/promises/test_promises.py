"""What the releases promised. The files beside this one come from them: only ever add to those."""

import json
from pathlib import Path

import pytest

from rating_worker.rules.loading import load_ruleset
from tests.promises.surface import surface

FOLDER = Path(__file__).parent
FINGERPRINTS = {
    "elo": "7f6d084118b47a53",
    "glicko2": "162b9b291aab9577",
    "pawnly": "852d8b27a0355b37",
    "petteia": "ea3710cd5ee7ee82",
    "playgridia": "b55d281036bc9594",
}
IMPORTS = {
    "results.csv": [],
    "scores.csv": [],
    "both.csv": [],
    "games.pgn": [],
    "assumed.csv": [],
    "reread.csv": ["--column", "winner=winner"],
    "loose.pgn": [],
    "ratings.csv": ["--type", "rating.set", "--set", "pool=overall"],
    "corrections.csv": ["--type", "game.corrected"],
}


@pytest.mark.parametrize("preset", FINGERPRINTS)
def test_a_stored_ruleset_keeps_its_identity(preset):
    assert load_ruleset(preset).fingerprint() == FINGERPRINTS[preset]


def test_exports_signatures_flags_variables_and_routes_only_grow():
    today = surface()
    released = (FOLDER / "released-surface.txt").read_text().splitlines()
    # What was required may become optional.
    today |= {f"{line.removesuffix(' None')} required" for line in today}
    assert [line for line in released if line not in today] == []


@pytest.mark.parametrize("name", IMPORTS)
def test_an_imported_row_keeps_its_id(site, name):
    site.cli("import", FOLDER / "ids" / name, "--ruleset", "elo", *IMPORTS[name])
    events = [json.loads(fields["data"]) for _, fields in site.redis.xrange(site.key("events"))]
    ids = sorted(event.get("event_id") or event["game_id"] for event in events)
    assert ids == json.loads((FOLDER / "released-ids.json").read_text())[name]
