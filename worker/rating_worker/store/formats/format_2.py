"""Format 2, to and from the ledger's types.

Its rows are format 1's with more fields at the end, each with a default. So reading a row of
format 1 lifts it, and a realm moves to format 2 without anything being rewritten.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import cast

import msgspec
import zstandard

from rating_worker.errors import StateDamaged
from rating_worker.ledger.records import Adjustment, Move, Record, RecordKind, Verdict
from rating_worker.ledger.state import Account, Origin, Totals
from rating_worker.rules.seats import duel, result_of
from rating_worker.rules.standing import Standing
from rating_worker.store.formats.format_1 import AccountRow, MoveRow, RecordRow, VerdictRow

_pack = msgspec.msgpack.Encoder().encode
_unpack_account = msgspec.msgpack.Decoder(AccountRow).decode
_unpack_page = msgspec.msgpack.Decoder(list[RecordRow]).decode
_result_of = lru_cache(256)(result_of)

# These three are JSON, by the names of their fields.
decode_standing = msgspec.json.Decoder(Standing).decode
decode_totals = msgspec.json.Decoder(Totals).decode
decode_origin = msgspec.json.Decoder(Origin).decode
encode_totals = encode_origin = msgspec.json.encode


def encode_account(account: Account) -> bytes:
    row = AccountRow(
        account.name,
        account.hidden,
        account.computer,
        account.last_rated_at,
        account.latest_record,
        [*account.standings],
    )
    return _pack(row)


def decode_account(packed: bytes) -> tuple[Account, list[str]]:
    """Without its standings, which are stored by pool, and the pools in which it has one."""
    row = _unpack_account(packed)
    account = Account(row.name, row.hidden, row.computer, row.last_rated_at, row.latest_record)
    return account, row.pools


def encode_pages(pages: Mapping[int, list[Record]]) -> dict[int, bytes]:
    compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    return {number: compress(_pack(list(map(_row, page)))) for number, page in pages.items()}


def decode_page(number: int, packed: bytes | None) -> list[Record]:
    try:
        return list(map(_record, _unpack_page(zstandard.decompress(packed or b""))))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise StateDamaged(f"Page {number} of the journal is missing or unreadable") from None


def _row(record: Record) -> RecordRow:
    row = RecordRow(record.kind, record.log_id, record.at, record.previous)
    if verdict := record.verdict:
        moves: dict[str, list[MoveRow]] = {}
        for pool, pool_moves in verdict.moves.items():
            rows = moves[pool] = []
            for move in pool_moves:
                old = move.before
                rows.append(
                    MoveRow(
                        move.delta,
                        old.rating,
                        old.games,
                        old.peak,
                        old.exact_rating,
                        old.deviation,
                        old.volatility,
                        old.played_at,
                    )
                )
        contest = verdict.contest
        row.verdict = VerdictRow(
            verdict.game_id,
            verdict.accounts,
            contest.kinds,
            _result_of(contest),
            verdict.rated,
            verdict.termination,
            verdict.half_moves,
            verdict.game_class,
            verdict.reason,
            moves,
        )
    if record.kind != "game":
        row.adjustments = tuple(
            (a.player_id, a.pool, a.delta, a.rating) for a in record.adjustments
        )
        row.replaces, row.note = record.replaces, record.note
    return row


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
    )


def _verdict(row: VerdictRow) -> Verdict:
    return Verdict(
        row.game_id,
        row.accounts,
        duel(row.result, row.termination == "walkout", *row.kinds),
        row.rated,
        row.termination,
        row.half_moves,
        row.game_class,
        row.reason,
        {pool: list(map(_move, moves)) for pool, moves in row.moves.items()},
    )


def _move(row: MoveRow) -> Move:
    own_part = row.exact_rating, row.deviation, row.volatility, row.played_at
    return Move(row.delta, Standing(row.rating, row.games, 0, 0, 0, row.peak, False, "", *own_part))
