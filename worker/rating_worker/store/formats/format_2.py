"""Format 2, as it was released. Never change this file.

Its rows are format 1's with more fields at the end, each with a default.
"""

from datetime import datetime

import msgspec

import rating_worker.store.formats.format_1 as format_1


class RecentRow(msgspec.Struct, array_like=True, gc=False):
    played: dict[str, datetime | None]
    met: dict[int, dict[str, int]]


class AccountRow(format_1.AccountRow):
    recent: RecentRow | None = None
    banned: bool = False
    merged_into: str | None = None
    absorbed: tuple[str, ...] = ()
    dropped_at: dict[str, int] | None = None


class SidesRow(msgspec.Struct, array_like=True, gc=False):
    sizes: tuple[int, ...]
    places: tuple[int, ...]
    # The seats that walked out.
    left: tuple[int, ...]


class VerdictRow(format_1.VerdictRow):
    """With sides, there is no result, and accounts, kinds and moves go seat by seat."""

    sides: SidesRow | None = None
    margin: float = 1.0
    neutral: bool = False


class RecordRow(format_1.RecordRow):
    verdict: VerdictRow | None = None
    sent_in: str | None = None
