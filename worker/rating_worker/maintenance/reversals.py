"""Entries that a replay rejects though the realm accepted them, or the other way round."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rating_worker.ledger.entries import Entry, id_order, parse
from rating_worker.ledger.state import Rejection
from rating_worker.store.dead import KEPT
from rating_worker.store.realm import Checkpoint, Realm

_MOST_LISTED = 1000


@dataclass(frozen=True)
class Reversal:
    log_id: str
    game_id: str | None
    # None for an entry that is newly accepted.
    error: str | None


class Reversals:
    def __init__(self, realm: Realm, live: Checkpoint) -> None:
        self.newly_rejected = 0
        self.newly_accepted = 0
        self.listed: list[Reversal] = []
        self.rejections: deque[Rejection] = deque(maxlen=KEPT)
        self._realm = realm
        # Where the state is lost, so is the knowledge of what was rejected.
        stored = realm.server.ask("ZCARD", realm.keys.rejected)
        has_state = live.origin is not None or realm.server.call("EXISTS", realm.keys.games)
        self._known = stored or (has_state and not live.totals.counts.get("rejected"))

    @property
    def count(self) -> int:
        return self.newly_rejected + self.newly_accepted

    def note(self, entries: Sequence[Entry], rejections: Sequence[Rejection]) -> None:
        if not self._known:
            return
        span = id_order(entries[0][0])[0], id_order(entries[-1][0])[0]
        stored = self._realm.server.ask("ZRANGE", self._realm.keys.rejected, *span, "BYSCORE")
        before = {log_id.decode() for log_id in stored or ()}
        errors = {rejection.entry[0]: rejection.error for rejection in rejections}
        if before == errors.keys():
            return
        self.rejections += (each for each in rejections if each.entry[0] not in before)
        for log_id, fields in entries:
            if (log_id in before) != (log_id in errors):
                self.newly_rejected += log_id in errors
                self.newly_accepted += log_id in before
                if len(self.listed) < _MOST_LISTED:
                    game_id = getattr(parse(fields), "game_id", None)
                    self.listed.append(Reversal(log_id, game_id, errors.get(log_id)))
