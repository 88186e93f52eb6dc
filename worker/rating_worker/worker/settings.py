"""The options of the `run` command."""

from dataclasses import dataclass
from pathlib import Path

from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.trim import DEFAULT_KEEP_CHANGES_DAYS


@dataclass(frozen=True)
class Settings:
    ruleset: Ruleset | None = None
    drain: bool = False
    allow_eviction: bool = False
    keep_changes_days: float = DEFAULT_KEEP_CHANGES_DAYS
    max_changes: int | None = None
    keep_days: float | None = None
    archive_dir: Path | None = None
