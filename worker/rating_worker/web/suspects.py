"""The findings of `suspects`, which reads all history. So requests share its last run."""

import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from fastapi import Request
from pydantic import BaseModel

from rating_worker.analysis.suspects import Finding, suspects
from rating_worker.queries.reader import Reader, look
from rating_worker.store.state.realm import Realm

FRESH_SECONDS = 10 * 60
_PATIENCE_SECONDS = 2.0


class Suspects(BaseModel):
    as_of: datetime | None
    """Null while the first reading of the history is under way: ask again."""
    findings: list[Finding]


@dataclass
class _Run:
    generations: set[str]
    records: int
    began: float = field(default_factory=time.monotonic)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    findings: Future[list[Finding]] = field(default_factory=Future)


class SharedSuspects:
    def __init__(self, realm: Realm) -> None:
        self._realm, self._lock = realm, threading.Lock()
        self._run: _Run | None = None

    def forget(self) -> None:
        with self._lock:
            if self._run and self._run.findings.done():
                self._run = None

    def latest(self, reader: Reader) -> Suspects:
        with self._lock:
            run = self._run
            if run is None or (run.findings.done() and _is_stale(run, reader)):
                run = self._run = _Run(reader.stored.expected, reader.totals.records)
                # A daemon, so that the server can stop without waiting for it.
                threading.Thread(target=self._find, args=[run.findings], daemon=True).start()
        is_done = wait([run.findings], _PATIENCE_SECONDS).done
        if not is_done or run.generations != reader.stored.expected:
            return Suspects(as_of=None, findings=[])
        found = run.findings.result()
        accounts = reader.accounts({id_ for each in found for id_ in each.players})
        banned = {id_ for id_, account in accounts.items() if account.banned}
        return Suspects(
            as_of=run.at,
            findings=[replace(it, banned=sorted(banned.intersection(it.players))) for it in found],
        )

    def _find(self, findings: Future[list[Finding]]) -> None:
        try:
            findings.set_result(look(self._realm, lambda reader: suspects(reader, None)))
        except Exception as error:
            findings.set_exception(error)


def _is_stale(run: _Run, reader: Reader) -> bool:
    """Whether to run again. Always so in a new generation, since players may have been erased."""
    if run.findings.exception() or run.generations != reader.stored.expected:
        return True
    return run.records != reader.totals.records and time.monotonic() - run.began > FRESH_SECONDS


def suspects_of(request: Request) -> SharedSuspects:
    shared: SharedSuspects = request.app.state.suspects
    return shared
