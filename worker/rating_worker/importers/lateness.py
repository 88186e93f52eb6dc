"""Notices games that would be rated long after later ones, and so give other ratings."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rating_worker.importers.histories import records_of
from rating_worker.ledger.records import Record
from rating_worker.ledger.times import LEEWAY, occurred_at
from rating_worker.ledger.working import WorkingState
from rating_worker.queries.reader import Reader

_MOST_LATE = timedelta(days=30)


def could_be_late_before() -> datetime:
    """No game after this time can be late, since the realm has none from far in the future."""
    return datetime.now(UTC) + LEEWAY - _MOST_LATE


@dataclass(frozen=True)
class Late:
    entry_id: str
    why: str


class Lateness:
    def __init__(self) -> None:
        # By account: the time and entry of its oldest new game in the file.
        self._oldest: dict[str, tuple[datetime, str]] = {}
        # By account: its latest rated game or set that still waits in the log.
        self._waiting: dict[str, tuple[datetime, str]] = {}

    def see_new(self, record: Record, time: datetime) -> None:
        for player_id in record.previous:
            if player_id not in self._oldest or time < self._oldest[player_id][0]:
                self._oldest[player_id] = time, record.log_id

    def see_waiting(self, record: Record) -> None:
        if record.kind == "set" or (record.is_version and record.verdict and record.verdict.moves):
            found = occurred_at(record), record.kind
            for player_id in record.previous:
                self._waiting[player_id] = max(found, self._waiting.get(player_id, found))

    def find(self, reader: Reader | None, state: WorkingState) -> Late | None:
        """It reads the players' history backwards, only as far as can matter."""
        for player_id, (time, kind) in self._waiting.items():
            if late := self._against(state.holder(player_id), time, kind):
                return late
        if reader is None or not (known := reader.stored.accounts(self._oldest)):
            return None
        stored = reader.state()
        journal, seen = stored.journal, set()
        since = min(self._oldest[player_id][0] for player_id in known) + _MOST_LATE
        for number in records_of(stored, known, since):
            record, players = journal[number], []
            time = record.at
            if record.kind == "set":
                players = list(record.previous)
            elif record.verdict and record.game_id not in seen:
                if record.replaces:
                    seen.add(record.game_id)
                if (game := journal.game(number)).stands_as_rated:
                    players, time = list(filter(None, game.verdict.accounts)), game.time
            for player_id in players if time > since else ():
                if late := self._against(state.holder(player_id), time, record.kind):
                    return late
        return None

    def _against(self, player_id: str, time: datetime, kind: str) -> Late | None:
        oldest, entry_id = self._oldest.get(player_id, (time, ""))
        if time - oldest <= _MOST_LATE:
            return None
        what = "rating that was set" if kind == "set" else "rated game"
        return Late(
            entry_id,
            f"a game of {oldest:%Y-%m-%d} is over {_MOST_LATE.days} days older than a {what} of "
            f"{player_id!r}, from {time:%Y-%m-%d}",
        )
