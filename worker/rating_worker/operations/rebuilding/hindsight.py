"""The first fold of a recompute, and its rulings, which wait in a temporary file."""

import json
import pickle
from collections.abc import Sequence

from rating_worker.ledger.fold import Apply, fold
from rating_worker.ledger.hindsight import Deciding, Redoing, sent_in
from rating_worker.ledger.state import Changes, Origin, Totals
from rating_worker.ledger.working import WorkingState
from rating_worker.operations.rebuilding.placing import Placing, is_backfill
from rating_worker.store.state.scratch import Scratch, temporary_database
from rating_worker.wire.entries import Entry, Parsed


class Hindsight:
    def __init__(self, origin: Origin) -> None:
        self._scratch, self._deciding = Scratch(), Deciding()
        self.state = WorkingState(origin, Totals(), self._scratch)
        self.placing = Placing()
        self._through = origin.recomputed_through
        self._database = temporary_database(
            "CREATE TABLE rulings (log_id TEXT, ruling BLOB); CREATE INDEX at ON rulings (log_id);"
        )

    def __del__(self) -> None:
        self._database.close()

    @property
    def changes_anything(self) -> bool:
        return self._deciding.has_amendments

    def learn(self, entries: Sequence[Entry], events: Sequence[Parsed]) -> Changes:
        changes = fold(self.state, entries, events, self._deciding.apply)
        self._scratch.save_records(changes)
        rows = ((log_id, pickle.dumps(ruling)) for log_id, ruling in self._deciding.rulings)
        self._database.executemany("INSERT INTO rulings VALUES (?, ?)", rows)
        self._deciding.rulings.clear()
        if self._deciding.has_amendments:
            made = zip(entries, events, changes.outcomes, strict=True)
            self.placing.add(
                (entry, it) for entry, it, did in made if is_backfill(it) and did.record
            )
        return changes

    def for_batch(self, entries: Sequence[Entry], events: Sequence[Parsed]) -> Apply:
        """Returns the function with which the second fold applies this batch of entries."""
        log_ids = [sent_in(it, entry[0]) for entry, it in zip(entries, events, strict=True)]
        rows = self._database.execute(
            "SELECT * FROM rulings WHERE log_id IN (SELECT value FROM json_each(?)) ORDER BY rowid",
            [json.dumps(log_ids)],
        )
        return Redoing(((log_id, pickle.loads(it)) for log_id, it in rows), self._through).apply
