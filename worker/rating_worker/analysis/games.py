"""Every game of a realm in its latest version, read from the journal in constant memory."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from rating_worker.errors import StateDamaged
from rating_worker.ledger.journal import Journal
from rating_worker.ledger.records import Record, Verdict
from rating_worker.ledger.times import time_of
from rating_worker.progress import Progress, unwatched
from rating_worker.queries.reader import Reader
from rating_worker.store.log import BATCH


class JudgedGame(NamedTuple):
    verdict: Verdict
    # The entry that brought this version.
    log_id: str
    ended_at: datetime
    annulled: bool = False
    # Each record of a game that was corrected or annulled, newest first. Else empty.
    versions: tuple[Record, ...] = ()


def judged_games(reader: Reader, progress: Progress = unwatched) -> Iterator[JudgedGame]:
    """In log order. A corrected game comes once, where its last correction is."""
    journal = reader.journal
    for start in range(1, journal.length + 1, BATCH):
        numbers = range(start, min(start + BATCH, journal.length + 1))
        judged = [
            (number, record, record.verdict)
            for number, record in zip(numbers, map(journal.__getitem__, numbers), strict=True)
            if record.verdict and record.kind != "annulment"
        ]
        with reader.stored.finding_games([verdict.game_id for *_, verdict in judged]) as latest:
            progress("Reading history", start, journal.length)
        for number, record, verdict in judged:
            if (newest := latest.get(verdict.game_id)) is None:
                raise StateDamaged("The id of a game in the journal is gone")
            if newest == number and not record.replaces:
                yield JudgedGame(verdict, record.log_id, record.at)
                continue
            versions = _versions(reader, newest)
            annulled = versions[0].kind == "annulment"
            if versions[annulled].replaces == record.replaces:
                yield JudgedGame(verdict, record.log_id, time_of(versions), annulled, versions)


def _versions(reader: Reader, number: int) -> tuple[Record, ...]:
    """Without those that a worker has added since the reader began."""
    while number > reader.journal.length:
        number = Journal(number, reader.stored.page)[number].replaces
    return tuple(reader.journal.versions(number))
