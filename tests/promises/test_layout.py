"""What import-linter cannot see of the layout."""

import re

import pytest

from tests.support.servers import ROOT

SOURCE = ROOT / "worker" / "rating_worker"


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        pytest.param(
            r"(server|stored)\.(call|ask|transaction|pipeline|underway|read)\(",
            ["store/"],
            id="Redis commands",
        ),
        pytest.param(
            r"(rules|ruleset)\.flat\b|\.(elo|glicko2)\b|deviation is"
            r"|(Elo|Flat|Glicko2)(Model)?\b(?! |'|\.|,|-)",
            ["rules/models/", "rules/ruleset.py"],
            id="which model is in use",
        ),
        pytest.param(
            r"\b(white|black)",
            [
                # Where events are read and written.
                *("rules/seats.py", "rules/typed_json.py", "rules/flat_fields.py", "importers/"),
                *(
                    "client/local.py",
                    "store/formats/",
                    "analysis/export",
                    "maintenance/targets",
                    "maintenance/erase/",
                ),
                # What is shown.
                *("cli/", "web/", "queries/games.py", "queries/reports.py"),
                "analysis/calibration_plot.py",
            ],
            id="white and black",
        ),
    ],
)
def test_some_things_are_known_in_few_places(pattern, allowed):
    files = [path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text())]
    names = [path.relative_to(SOURCE).as_posix() for path in files]
    assert names
    assert [name for name in names if not name.startswith(tuple(allowed))] == []
