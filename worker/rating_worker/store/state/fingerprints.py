"""A few bytes in Redis for each game id and event id that has been offloaded to the database.

They show that an id is new without a database query. A fingerprint is 56 bits of the id's hash.
Fingerprints are concatenated in buckets, which are the fields of one Redis hash. The buckets are
the leaves of a binary tree over the fingerprint's first bits, numbered as in a heap: n buckets have
the numbers n to 2n - 1, and the next one is added by splitting bucket n in two. A bucket leaves out
the leading bytes that its number implies.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import blake2b

from rating_worker.errors import StateDamaged

_BYTES = 7
_BITS = 8 * _BYTES
# Large enough to spread Redis's overhead per field, small enough to fetch a bucket for every game.
_IN_A_BUCKET = 96
# Prefixed to event ids, so that none equals a game id. No id holds a line break.
EVENT = "\n"


def bucket_count(fingerprints: int) -> int:
    return max(fingerprints // _IN_A_BUCKET, 1)


def width(bucket: int) -> int:
    return _BYTES - (bucket.bit_length() - 1) // 8


def _whole(bucket: int, packed: bytes | None) -> bytes:
    """Returns `packed` if it is intact. Empty buckets are stored too, so None means damage."""
    if packed is None or len(packed) % width(bucket):
        raise StateDamaged("Fingerprints of offloaded games are gone or unreadable")
    return packed


def _tails(bucket: int, packed: bytes) -> list[bytes]:
    step = width(bucket)
    return [packed[start : start + step] for start in range(0, len(packed), step)]


class Probe:
    """The ids' fingerprints, and the bucket of each when the realm has `fingerprints` in all."""

    def __init__(self, ids: Collection[str], fingerprints: int) -> None:
        self._ids = ids
        self.prints = [blake2b(id_.encode(), digest_size=_BYTES).digest() for id_ in ids]
        count = bucket_count(fingerprints)
        depth = count.bit_length()
        root, shift, end, number = 1 << depth, _BITS - depth, 2 * count, int.from_bytes
        deepest = [root | number(each) >> shift for each in self.prints]
        self.buckets = [bucket if bucket < end else bucket >> 1 for bucket in deepest]
        self._implied = _BYTES - width(root)

    def hits(self, contents: Sequence[bytes | None]) -> list[str]:
        """The ids that may be in the database, given what each of `buckets` holds."""
        implied = self._implied
        return [
            id_
            for id_, mark, bucket, packed in zip(
                self._ids, self.prints, self.buckets, contents, strict=True
            )
            # The quick substring search can match across two fingerprints, so confirm each hit.
            if (packed is None or mark[implied:] in packed)
            and mark[-width(bucket) :] in _tails(bucket, _whole(bucket, packed))
        ]


def add(
    ids: Collection[str], before: int, read: Callable[[list[int]], Iterable[bytes | None]]
) -> tuple[dict[int, bytes], range]:
    """The buckets to write and those to delete, to add these ids to `before` fingerprints."""
    count, probe = bucket_count(before), Probe(ids, before + len(ids))
    split = range(count, bucket_count(before + len(ids)))
    wanted = [bucket for bucket in {*split, *probe.buckets} if bucket < 2 * count]
    buckets = {1: b""}
    if before:
        buckets = dict(zip(wanted, map(_whole, wanted, read(wanted)), strict=True))
    for bucket in split:
        halves: tuple[list[bytes], list[bytes]] = [], []
        bit, kept = 7 - (bucket.bit_length() - 1) % 8, width(2 * bucket)
        for tail in _tails(bucket, buckets.pop(bucket)):
            halves[tail[0] >> bit & 1].append(tail[-kept:])
        buckets[2 * bucket], buckets[2 * bucket + 1] = map(b"".join, halves)
    for mark, bucket in zip(probe.prints, probe.buckets, strict=True):
        buckets[bucket] += mark[-width(bucket) :]
    return buckets, split
