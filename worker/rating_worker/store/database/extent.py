"""How much of a realm's history is in the database."""

import hashlib

import msgspec

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.wire.ids import START

FIELD = "offloaded"


class Offloaded(msgspec.Struct, frozen=True):
    """What has been offloaded. This field of the head changes without overtaking any worker."""

    # Random, and the same in every generation. Empty until the first offload.
    lineage: str = ""
    # The suffix of the tables' names. A rebuild renumbers the records, so it gets new tables.
    generation: str = ""
    # The number of offloaded pages, the log id of their last record, and the last page's digest.
    pages: int = 0
    through: str = START
    digest: str = ""
    # The offloaded pages that also stay in Redis, since they hold an adopted ruleset.
    kept: tuple[int, ...] = ()
    event_ids: int = 0
    fingerprints: int = 0

    @property
    def records(self) -> int:
        return self.pages * PAGE_RECORDS

    @property
    def is_empty(self) -> bool:
        return not (self.pages or self.event_ids)

    def has_page(self, number: int) -> bool:
        return number < self.pages and number not in self.kept

    def encode(self) -> bytes:
        return msgspec.json.encode(self) if self.lineage else b""

    @staticmethod
    def decode(stored: bytes | str | None) -> "Offloaded":
        return msgspec.json.decode(stored, type=Offloaded) if stored else Offloaded()


def digest_of(page: bytes) -> str:
    return hashlib.sha256(page).hexdigest()[:24]
