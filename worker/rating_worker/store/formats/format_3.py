"""Format 3, to and from the ledger's types.

Its rows are format 2's with more fields at the end, each with a default. So an older row decodes as
a format 3 row, and a realm upgrades without its history being rewritten. Only a move differs: it
keeps the model's own data in one field, where format 1 had four fields for Glicko-2.

The commonest rows are written as tuples, which give the same bytes and are quicker to make.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, cast

import msgspec
import zstandard
from msgspec import to_builtins
from msgspec.structs import astuple

import rating_worker.store.formats.format_1 as format_1
import rating_worker.store.formats.format_2 as format_2
from rating_schemas.fields import Result
from rating_worker.errors import StateDamaged
from rating_worker.ledger.course import Course
from rating_worker.ledger.recent import DAYS_STORED, kept_days
from rating_worker.ledger.records import Adjustment, Move, Record, RecordKind, Stake, Verdict
from rating_worker.ledger.state import Account, Origin, Recent, Totals
from rating_worker.rules.contest import Contest, Learned, contest_of
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seats import duel, result_of
from rating_worker.rules.standing import Standing, kinds
from rating_worker.store.formats.packing import zstd


class RecentRow(msgspec.Struct, array_like=True, gc=False):
    played: dict[str, datetime | None]
    met: dict[int, dict[str, int]]
    # The start and the stop of a range.
    unknown: tuple[int, int]


class AccountRow(format_2.AccountRow):
    """Format 2's `recent` followed other rules, so it is left empty. `remembered` replaces it."""

    courses: dict[str, Course] = msgspec.field(default_factory=dict)
    named_in: int = 0
    declared: tuple[str, ...] = ()
    remembered: RecentRow | None = None
    vacant: tuple[str, ...] = ()
    replaced_names: tuple[str, ...] = ()
    last_rated_in: dict[str, datetime] | None = None
    name_when_merged: str | None = None


class MoveRow(format_1.MoveRow):
    """For decoding only. A `Move` is encoded directly: copying would cost a tenth of a replay."""

    exact_rating: float | tuple[Any, ...] | None = None  # type: ignore[assignment]


class StakeRow(Stake):
    move: MoveRow  # type: ignore[assignment]


class VerdictRow(format_2.VerdictRow):
    moves: dict[str, list[MoveRow]]  # type: ignore[assignment]
    game: str | None = None
    table: str | None = None
    tournament: str | None = None
    learned: dict[str, Learned] | None = None
    has_scores: bool = False


class RecordRow(format_2.RecordRow):
    verdict: VerdictRow | None = None
    received: datetime | None = None
    stakes: tuple[StakeRow, ...] | None = None
    rules: int | None = None
    refund_of: tuple[str, ...] = ()
    kept_old: dict[str, bool] | None = None
    awaits: str | None = None
    actor: str | None = None


_pack = msgspec.msgpack.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_unpack_account = msgspec.msgpack.Decoder(AccountRow).decode
_split_page = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_unpack_record = msgspec.msgpack.Decoder(RecordRow).decode

# Standings, totals and origins are stored as JSON objects, keyed by field name.
_decode_plain_standing = msgspec.json.Decoder(Standing).decode
_decode_totals = msgspec.json.Decoder(Totals).decode
decode_origin = msgspec.json.Decoder(Origin).decode
encode_totals = encode_origin = msgspec.json.encode


def decode_totals(text: str, version: int) -> Totals:
    totals = _decode_totals(text)
    if version < 3:
        totals.sets_are_unnoted = totals.records > 0
    return totals


@cache
def _standing_decoders() -> list[tuple[bytes, Callable[[bytes], Standing]]]:
    return [
        (f'"{tag}":'.encode(), msgspec.json.Decoder(kind).decode) for tag, kind in kinds().items()
    ]


def decode_standing(stored: bytes) -> Standing:
    for tag, decode in _standing_decoders():
        if tag in stored:
            return decode(stored)
    return _decode_plain_standing(stored)


def encode_standings(standings: Iterable[Standing], rules: Ruleset) -> bytes:
    """One line of JSON for each standing. `division` is written only for outside readers."""
    if rules.divisions:
        return _encode_lines(
            to_builtins(it) | {"division": rules.division_of(it)} for it in standings
        )
    return _encode_lines(standings)


def encode_accounts(accounts: Collection[Account], ending: bytes = b"") -> bytes:
    """Each account's row, followed by `ending`."""
    items: list[object] = [msgspec.Raw(ending)] * (2 * len(accounts))
    items[::2] = [_account_row(account) for account in accounts]
    # One call is far quicker than one for each row. The list's own header is cut off.
    return _pack(items)[len(_pack([None] * len(items))) - len(items) :]


def _account_row(account: Account) -> object:
    if (
        account.named_in
        or account.declared
        or account.recent
        or account.banned
        or account.merged_into
        or account.absorbed
        or account.vacant
        or account.last_rated_in
    ):
        remembered = None
        if account.recent:
            met, unknown = kept_days(account.recent, DAYS_STORED)
            remembered = RecentRow(account.recent.played, met, (unknown.start, unknown.stop))
        return AccountRow(
            name=account.name,
            hidden=account.hidden,
            computer=account.computer,
            last_rated_at=account.last_rated_at,
            latest_record=account.latest_record,
            pools=[*account.standings],
            banned=account.banned,
            merged_into=account.merged_into,
            absorbed=account.absorbed,
            dropped_at=dict(account.dropped_at) or None,
            courses=account.courses,
            named_in=account.named_in,
            declared=account.declared,
            remembered=remembered,
            vacant=account.vacant,
            replaced_names=account.replaced_names,
            last_rated_in=dict(account.last_rated_in) or None,
            name_when_merged=account.name_when_merged,
        )
    return (
        account.name, account.hidden, account.computer,
        account.last_rated_at, account.latest_record, [*account.standings],
        None, False, None, (), None, account.courses,
    )  # fmt: skip


def decode_account(packed: bytes) -> tuple[Account, list[str]]:
    """Returns the account without its standings, and the pools in which those are stored."""
    row = _unpack_account(packed)
    account = Account(
        name=row.name,
        hidden=row.hidden,
        computer=row.computer,
        last_rated_at=row.last_rated_at,
        latest_record=row.latest_record,
        banned=row.banned,
        merged_into=row.merged_into,
        absorbed=row.absorbed,
        declared=row.declared,
        vacant=row.vacant,
        # An older row does not say which game brought its name, so no correction may change that.
        named_in=row.named_in or (row.latest_record + 1 if row.name else 0),
        replaced_names=row.replaced_names,
        courses=row.courses,
        name_when_merged=row.name_when_merged,
    )
    if row.dropped_at:
        account.dropped_at = row.dropped_at
    if row.last_rated_in:
        account.last_rated_in = row.last_rated_in
    if known := row.remembered:
        account.recent = Recent(known.played, known.met, range(*known.unknown), DAYS_STORED)
    return account, row.pools


def encode_pages(pages: Mapping[int, list[Record]]) -> dict[int, bytes]:
    compress = zstd.compress
    return {number: compress(_pack([_row(it) for it in page])) for number, page in pages.items()}


class Page(Sequence[Record]):
    """Decodes each record on first access, since a player's history needs about one a page."""

    __slots__ = ("_number", "_records")

    def __init__(self, number: int, packed: bytes | None) -> None:
        self._number = number
        try:
            self._records: list[Any] = _split_page(zstd.decompress(packed or b""))
        except (zstandard.ZstdError, msgspec.DecodeError):
            raise self._damage() from None

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, slot: int) -> Record:  # type: ignore[override]
        record: Record = self._records[slot]
        if type(record) is not Record:
            try:
                record = self._records[slot] = _record(_unpack_record(self._records[slot]))
            except msgspec.DecodeError:
                raise self._damage() from None
        return record

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self._records)))

    def _damage(self) -> StateDamaged:
        return StateDamaged(f"Page {self._number} of the journal is missing or unreadable")


def decode_page(number: int, packed: bytes | None) -> list[Record]:
    return list(Page(number, packed))


def _row(record: Record) -> RecordRow | tuple[Any, ...]:
    judged: Any = None
    if (verdict := record.verdict) is not None:
        result, sides, margin, neutral = _ending(verdict.contest)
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
            sides,
            margin,
            neutral,
            verdict.game,
        )
        if verdict.table or verdict.tournament or verdict.learned:
            judged += verdict.table, verdict.tournament, verdict.learned, verdict.contest.has_scores
    if record.kind == "game" and record.stakes is None and record.sent_in is None:
        return "game", record.log_id, record.at, record.previous, judged, (), 0, None
    return RecordRow(
        kind=record.kind,
        log_id=record.log_id,
        at=record.at,
        previous=record.previous,
        verdict=judged,
        adjustments=tuple(map(astuple, record.adjustments)),
        replaces=record.replaces,
        note=record.note,
        sent_in=record.sent_in,
        received=record.received,
        stakes=cast(Any, record.stakes),
        rules=record.rules,
        refund_of=record.refund_of,
        kept_old=record.kept_old,
        awaits=record.awaits,
        actor=record.actor,
    )


@lru_cache(256)
def _ending(contest: Contest) -> tuple[Result | None, format_2.SidesRow | None, float, bool]:
    sides = None
    if not contest.has_first_seat:
        left = tuple(seat for seat, has_left in enumerate(contest.left) if has_left)
        sides = format_2.SidesRow(tuple(map(len, contest.sides)), contest.places, left)
    # As an int, the usual margin of 1 takes one byte in place of nine.
    margin = int(contest.margin) if contest.margin == 1 else float(contest.margin)
    return result_of(contest), sides, margin, contest.neutral


def _contest(row: VerdictRow) -> Contest:
    if sides := row.sides:
        left = tuple(seat in sides.left for seat in range(len(row.kinds)))
        return contest_of(row.kinds, left, sides.sizes, sides.places)
    contest = duel(row.result, row.termination == "walkout", *row.kinds)
    if row.margin != 1 or row.neutral or row.has_scores:
        return msgspec.structs.replace(
            contest, margin=row.margin, neutral=row.neutral, has_scores=row.has_scores
        )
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
        row.received,
        row.stakes and tuple(map(_stake, row.stakes)),
        row.rules,
        row.refund_of,
        row.kept_old,
        row.awaits,
        row.actor,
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
        {pool: tuple(map(_move, moves)) for pool, moves in row.moves.items()},
        row.game,
        row.table,
        row.tournament,
        row.learned,
    )


def _stake(row: StakeRow) -> Stake:
    return Stake(row.account, row.pool, row.seat, _move(row.move), row.counts, row.points)


def _move(row: MoveRow) -> Move:
    own = row.exact_rating
    if isinstance(own, tuple):
        own = tuple([tuple(each) if type(each) is list else each for each in own])
    elif own is not None:
        own = "volatility", own, row.deviation, row.volatility, row.played_at
    return Move(row.delta, row.rating, row.games, row.peak, own)
