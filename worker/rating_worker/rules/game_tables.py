"""A ruleset's `[games.NAME]` tables, and the presets that they may be based on."""

import re
import tomllib
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import Any

from rating_worker.rules.problems import quoted

PRESETS = files("rating_worker.rules") / "presets"
# Keys that apply to the whole realm, and so are not allowed in a game's table.
REALM_KEYS = (
    "name",
    "name_characters_on_board",
    "ignore_event_types",
    "only_listed_games",
    "games",
)
_GAME_NAME = re.compile("[a-z0-9][a-z0-9_-]{0,31}")

Definition = dict[str, Any]


@cache
def preset_names() -> list[str]:
    names = (file.name for file in PRESETS.iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def in_one_spelling(tables: dict[str, Definition]) -> dict[str, Definition]:
    """Lowercases game names, as events use any case, and sorts keys for a stable fingerprint."""
    for name in tables:
        if not _GAME_NAME.fullmatch(name.lower()) or name.lower() == "overall":
            raise ValueError(
                f"{quoted(name)} cannot name a game; use up to 32 letters, digits, - and _, "
                "beginning with a letter or digit, and not 'overall'"
            )
    lowered = {name.lower(): table for name, table in tables.items()}
    if len(lowered) < len(tables):
        raise ValueError("two tables differ only in letter case; keep one")
    return _sorted(lowered)


def _sorted(table: Definition) -> Definition:
    return {key: _sorted(it) if isinstance(it, dict) else it for key, it in sorted(table.items())}


def definition_of(
    game: str, table: Definition, top: Definition, models: Collection[str]
) -> Definition:
    """The game's rules as a ruleset of their own, which is named for it and has only its pools."""
    table, base = dict(table), top
    for key in filter(table.__contains__, REALM_KEYS):
        raise ValueError(f"{key}: it belongs to the whole realm; move it to the top of the file")
    if (preset := table.pop("based_on", None)) is not None:
        if not isinstance(preset, str) or preset.lower() not in preset_names():
            raise ValueError(f"based_on: got {quoted(preset)}; give {', '.join(preset_names())}")
        base = tomllib.loads((PRESETS / f"{preset.lower()}.toml").read_text("utf-8"))
    own_models = table.keys() & models
    left_out = {*REALM_KEYS, *(set(models) - own_models if own_models else ())}
    rules = _laid_over({key: it for key, it in base.items() if key not in left_out}, table)
    if isinstance(pools := rules.setdefault("pools", {}), dict):
        by_speed = bool(pools.get("by_speed"))
        own = {"overall": False, "per_game": not by_speed, "per_game_and_speed": by_speed}
        rules["pools"] = pools | own
    return rules | {"name": game}


def _laid_over(base: Definition, table: Definition) -> Definition:
    sections = {
        key: _laid_over(base[key], value)
        for key, value in table.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | table | sections
