"""Format 2, to and from the ledger's types.

Its rows are format 1's with more fields at the end, each with a default. So reading a row of
format 1 lifts it, and a realm moves to format 2 without anything being rewritten. A row
that needs none of the new fields is written as in format 1, which is shorter.

The commonest rows are written as tuples, which give the same bytes and are quicker to make.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, cast

import msgspec
import zstandard
from msgspec.structs import astuple

import rating_worker.store.formats.format_1 as format_1
from rating_schemas.fields import Result
from rating_worker.errors import StateDamaged
from rating_worker.ledger.records import Adjustment, Move, Record, RecordKind, Verdict
from rating_worker.ledger.state import Account, Origin, Recent, Totals
from rating_worker.rules.contest import Contest, contest_of
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seats import duel, result_of
from rating_worker.rules.standing import Standing


class RecentRow(msgspec.Struct, array_like=True, gc=False):
    """As of the account's latest record."""

    played: dict[str, datetime | None]
    met: dict[int, dict[str, int]]


class AccountRow(format_1.AccountRow):
    recent: RecentRow | None = None
    banned: bool = False
    merged_into: str | None = None
    absorbed: tuple[str, ...] = ()
    dropped_at: dict[str, int] | None = None


class DividedStanding(Standing, frozen=True, kw_only=True):
    """As it is written under a ruleset with divisions. Reading derives the division again."""

    division: str | None


class SidesRow(msgspec.Struct, array_like=True, gc=False):
    sizes: tuple[int, ...]
    places: tuple[int, ...]
    # The seats that walked out.
    left: tuple[int, ...]


class VerdictRow(format_1.VerdictRow):
    """With sides, there is no result, and accounts, kinds and moves go seat by seat."""

    # A `Move` has the fields of a `MoveRow`, and copying each would cost a tenth of a replay.
    moves: dict[str, tuple[Move, ...]]  # type: ignore[assignment]
    sides: SidesRow | None = None
    margin: float = 1.0
    neutral: bool = False


class RecordRow(format_1.RecordRow):
    verdict: VerdictRow | None = None
    sent_in: str | None = None


_pack = msgspec.msgpack.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_unpack_account = msgspec.msgpack.Decoder(AccountRow).decode
_unpack_page = msgspec.msgpack.Decoder(list[RecordRow]).decode

# These three are JSON, by the names of their fields.
decode_standing = msgspec.json.Decoder(Standing).decode
decode_totals = msgspec.json.Decoder(Totals).decode
decode_origin = msgspec.json.Decoder(Origin).decode
encode_totals = encode_origin = msgspec.json.encode


def encode_standings(standings: Iterable[Standing], ruleset: Ruleset) -> bytes:
    """The JSON of each, on a line of its own."""
    if ruleset.divisions:
        standings = [
            DividedStanding(*astuple(each), division=ruleset.division_of(each))
            for each in standings
        ]
    return _encode_lines(standings)


def encode_account(account: Account) -> bytes:
    row: Any = (
        account.name,
        account.hidden,
        account.computer,
        account.last_rated_at,
        account.latest_record,
        [*account.standings],
    )
    if account.recent or account.banned or account.merged_into or account.absorbed:
        known = account.recent
        current = known and known.through == account.latest_record
        recent = RecentRow(known.played, known.met) if known and current else None
        merging = account.merged_into, account.absorbed, dict(account.dropped_at) or None
        more: tuple[Any, ...] = recent, account.banned, *merging
        row = AccountRow(*row, *more)
    return _pack(row)


def decode_account(packed: bytes) -> tuple[Account, list[str]]:
    """Without its standings, which are stored by pool, and the pools in which it has one."""
    row = _unpack_account(packed)
    account = Account(
        row.name,
        row.hidden,
        row.computer,
        row.last_rated_at,
        row.latest_record,
        {},
        row.banned,
        row.merged_into,
        row.absorbed,
    )
    if row.dropped_at:
        account.dropped_at = row.dropped_at
    if row.recent:
        account.recent = Recent(row.latest_record, row.recent.played, row.recent.met)
    return account, row.pools


def encode_pages(pages: Mapping[int, list[Record]]) -> dict[int, bytes]:
    compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    return {number: compress(_pack([_row(it) for it in page])) for number, page in pages.items()}


def decode_page(number: int, packed: bytes | None) -> list[Record]:
    try:
        return list(map(_record, _unpack_page(zstandard.decompress(packed or b""))))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise StateDamaged(f"Page {number} of the journal is missing or unreadable") from None


def _row(record: Record) -> tuple[Any, ...]:
    """The fields of a `RecordRow`."""
    judged: Any = None
    if (verdict := record.verdict) is not None:
        result, more = _ending(verdict.contest)
        judged = (
            verdict.game_id,
            verdict.accounts,
            verdict.contest.kinds,
            result,
            verdict.rated,
            verdict.termination,
            verdict.half_moves,
            verdict.game_class,
            verdict.reason,
            verdict.moves,
        )
        if more:
            judged = VerdictRow(*judged, *more)
    if record.kind == "game":
        return "game", record.log_id, record.at, record.previous, judged, (), 0, None
    adjustments = list(map(astuple, record.adjustments))
    row = record.kind, record.log_id, record.at, record.previous, judged, adjustments
    if record.sent_in:
        return *row, record.replaces, record.note, record.sent_in
    return *row, record.replaces, record.note


@lru_cache(256)
def _ending(contest: Contest) -> tuple[Result | None, tuple[Any, ...]]:
    """The result, and the fields that format 1 lacks unless all have their defaults."""
    if not contest.has_first_seat:
        left = tuple(seat for seat, has_left in enumerate(contest.left) if has_left)
        return None, (SidesRow(tuple(map(len, contest.sides)), contest.places, left),)
    is_plain = contest.margin == 1 and not contest.neutral
    return result_of(contest), () if is_plain else (None, float(contest.margin), contest.neutral)


def _contest(row: VerdictRow) -> Contest:
    if sides := row.sides:
        left = tuple(seat in sides.left for seat in range(len(row.kinds)))
        return contest_of(row.kinds, left, sides.sizes, sides.places)
    contest = duel(row.result, row.termination == "walkout", *row.kinds)
    if row.margin != 1 or row.neutral:
        return msgspec.structs.replace(contest, margin=row.margin, neutral=row.neutral)
    return contest


def _record(row: RecordRow) -> Record:
    return Record(
        cast(RecordKind, row.kind),
        row.log_id,
        row.at,
        row.previous,
        _verdict(row.verdict) if row.verdict else None,
        tuple(Adjustment(*each) for each in row.adjustments) if row.adjustments else (),
        row.replaces,
        row.note,
        row.sent_in,
    )


def _verdict(row: VerdictRow) -> Verdict:
    return Verdict(
        row.game_id,
        row.accounts,
        _contest(row),
        row.rated,
        row.termination,
        row.half_moves,
        row.game_class,
        row.reason,
        row.moves,
    )
