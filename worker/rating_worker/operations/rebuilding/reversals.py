"""Entries that a replay rejects though the realm accepted them, or the other way round."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rating_worker.ledger.state import Rejection
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.state.rejected import RejectedIds, rejected_between, rejections_are_known
from rating_worker.store.streams.dead import KEPT
from rating_worker.wire.entries import Entry, parse
from rating_worker.wire.ids import START, id_order

_MOST_LISTED = 1000


@dataclass(frozen=True)
class Reversal:
    log_id: str
    game_id: str | None
    # None for an entry that is newly accepted.
    error: str | None


class Reversals:
    def __init__(self, realm: Realm, live: Head) -> None:
        self.newly_rejected = 0
        self.newly_accepted = 0
        self.listed: list[Reversal] = []
        self.rejections: deque[Rejection] = deque(maxlen=KEPT)
        self._realm = realm
        self._known = rejections_are_known(realm, live)
        # The realm rejected no entry up to this id, so Redis need not be asked about that range.
        self._clean_through = START if live.totals.counts.get("rejected", 1) else live.position
        # Only the newest rejected entries are remembered by id. The others can only be counted.
        self._remembered = 0
        self._rejected_among_forgotten = 0
        self._some_are_forgotten = False

    @property
    def count(self) -> int:
        return self.newly_rejected + self.newly_accepted

    def note(self, entries: Sequence[Entry], rejections: Sequence[Rejection]) -> None:
        if not (self._known and entries):
            return
        first, last = id_order(entries[0][0])[0], id_order(entries[-1][0])[0]
        if id_order(entries[-1][0]) <= id_order(self._clean_through):
            stored = RejectedIds(set(), -1)
        else:
            stored = rejected_between(self._realm, first, last)
        before = stored.log_ids
        errors = {rejection.entry[0]: rejection.error for rejection in rejections}
        if first <= stored.forgotten_through:
            self._some_are_forgotten = True
            entries = [e for e in entries if id_order(e[0])[0] > stored.forgotten_through]
            in_doubt, errors = errors, {id_: errors[id_] for id_, _ in entries if id_ in errors}
            self._rejected_among_forgotten += len(in_doubt) - len(errors)
        if before:
            self._remembered += sum(log_id in before for log_id, _ in entries)
        if before == errors.keys():
            return
        self.rejections += (
            r for r in rejections if r.entry[0] in errors and r.entry[0] not in before
        )
        for log_id, fields in entries:
            if (log_id in before) != (log_id in errors):
                self.newly_rejected += log_id in errors
                self.newly_accepted += log_id in before
                if len(self.listed) < _MOST_LISTED:
                    game_id = getattr(parse(fields), "game_id", None)
                    self.listed.append(Reversal(log_id, game_id, errors.get(log_id)))

    def count_forgotten(self, live: Head) -> None:
        """Counts reversals among rejections too old to be remembered. First `note` all entries."""
        if self._some_are_forgotten:
            forgotten = live.totals.counts.get("rejected", 0) - self._remembered
            surplus = self._rejected_among_forgotten - forgotten
            self.newly_rejected += max(surplus, 0)
            self.newly_accepted += max(-surplus, 0)
            self._rejected_among_forgotten = forgotten
