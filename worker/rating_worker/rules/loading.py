"""Finds a ruleset by a preset's name or a file's path."""

import os
import tomllib
from pathlib import Path

from pydantic import ValidationError

from rating_worker.errors import SettingError
from rating_worker.rules.game_tables import PRESETS, preset_names
from rating_worker.rules.problems import describe
from rating_worker.rules.ruleset import Ruleset

_MAX_FILE_CHARACTERS = 64 * 1024


def default_preset() -> str:
    return (PRESETS / "DEFAULT").read_text("utf-8").strip()


def ruleset_text(name_or_file: str | os.PathLike[str]) -> str:
    name = os.fspath(name_or_file)
    if name.lower() in preset_names():
        return (PRESETS / f"{name.lower()}.toml").read_text("utf-8")
    try:
        with Path(name).open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        raise SettingError(
            f"Cannot read the ruleset {name!r}: {error.strerror}. "
            f"Give a TOML file or a preset: {', '.join(preset_names())}."
        ) from None
    except UnicodeDecodeError:
        raise SettingError(f"The ruleset {name!r} is not UTF-8. Save it as UTF-8.") from None
    if len(text) > _MAX_FILE_CHARACTERS:
        raise SettingError(f"{name!r} is over 64 KiB, too large for a ruleset. Check the path.")
    return text


def load_ruleset(name_or_file: str | os.PathLike[str]) -> Ruleset:
    try:
        return Ruleset.from_definition(tomllib.loads(ruleset_text(name_or_file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"not valid TOML: {error}"
    except ValidationError as error:
        problem = describe(error)
    raise SettingError(
        f"Ruleset {os.fspath(name_or_file)!r}: {problem}. "
        f"`rating-worker ruleset show {default_preset()}` prints one that works."
    )


def is_edited_preset(ruleset: Ruleset) -> bool:
    """Whether it has a preset's name, but other rules."""
    return ruleset.name.lower() in preset_names() and ruleset != load_ruleset(ruleset.name)
