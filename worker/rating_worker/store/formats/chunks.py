"""Entries of the log as the database stores them: a few chunks, compressed together.

A chunk is what a worker read at once. Its bounds are kept because changes of rank are announced
once per commit, and a worker that heals Redis must announce the same changes again.
"""

from collections.abc import Sequence

import msgspec
import zstandard

from rating_worker.store.formats.packing import zstd
from rating_worker.wire.entries import Entry, Shortened


class _Row(msgspec.Struct, array_like=True, gc=False):
    entries: list[Entry]
    lengths: list[int]
    # The index of each entry that was too large to keep whole -> its true size.
    shortened: dict[int, int]


_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(_Row).decode


def encode_chunks(chunks: Sequence[list[Entry]]) -> bytes:
    entries = chunks[0] if len(chunks) == 1 else [entry for chunk in chunks for entry in chunk]
    # Searching is cheaper than counting along, since a read takes only a few such entries.
    shortened = {entries.index(it): it[1].size for it in entries if type(it[1]) is Shortened}
    row = _pack(_Row(entries, list(map(len, chunks)), shortened))
    return zstd.compress(row)


def decode_chunks(packed: bytes) -> list[list[Entry]]:
    """Raises `ValueError` if they are damaged."""
    try:
        row = _unpack(zstd.decompress(packed))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise ValueError("damaged") from None
    for index, size in row.shortened.items():
        log_id, fields = row.entries[index]
        row.entries[index] = log_id, Shortened(fields, size)
    chunks, start = [], 0
    for length in row.lengths:
        chunks.append(row.entries[start : start + length])
        start += length
    return chunks
