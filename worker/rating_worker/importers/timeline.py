"""Keeps a file's events on disk, and gives them back in the order in which they were played."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from rating_worker.importers.notes import Notes
from rating_worker.importers.rounds import GROUPS, rank
from rating_worker.importers.rows import Row
from rating_worker.rules.problems import quoted
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.scratch import temporary_database
from rating_worker.wire.entries import Entry


class Timeline:
    def __init__(self, notes: Notes) -> None:
        # As if the events had just been appended, since a game's time is judged by its entry's.
        self.id_start = f"{time.time_ns() // 1_000_000}-"
        self._notes = notes
        self._time: float | None = None
        # Steps forward in time from row to row, less the steps back.
        self._trend = 0
        self._tournament: str | None = None
        # Counts the stretches of rows that belong to one tournament.
        self._stretch = 0
        self._round: str | None = None
        self._short_rounds: set[str] = set()
        self._has_rounds = False
        self._database = temporary_database(
            """
            CREATE TABLE events (line INTEGER, data BLOB, time REAL, tournament, round TEXT);
            CREATE TABLE undated (stretch INTEGER, round TEXT, player TEXT, game TEXT);
            """
        )
        self._database.create_function("round_rank", 1, _ranker(self._short_rounds))

    def __del__(self) -> None:
        self._database.close()

    def add(
        self, row: Row, data: bytes, ended_at: datetime | None, players: Sequence[str | None]
    ) -> None:
        """A row without a time, or without a round, keeps its place beside the row before it."""
        if ended_at:
            now, last = ended_at.timestamp(), self._time
            self._trend += 0 if last is None else (now > last) - (now < last)
            self._time = now
        if row.tournament != self._tournament:
            self._tournament, self._round = row.tournament, None
            self._stretch += 1
        if row.round:
            self._take_round(row, () if ended_at else players)
        tournament = ascii(row.tournament) if ended_at and self._round else self._stretch
        values = row.line, data, self._time, tournament, self._round
        self._database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", values)

    def _take_round(self, row: Row, undated_players: Sequence[str | None]) -> None:
        name = " ".join(row.round.lower().split())[:100].encode(errors="replace").decode()
        if (place := rank(name)) is None:
            what = f"Left in the file's order, since the round {quoted(row.round)} is unknown"
            self._notes.count(what, row.line)
            return
        self._round, self._has_rounds = name, True
        if name.startswith("r") and len(name) <= 6:
            self._short_rounds.add(name)
        if undated_players and place[0] != GROUPS:
            game = str(sorted(map(str, undated_players)))
            seats = [(self._stretch, name, player, game) for player in undated_players]
            self._database.executemany("INSERT INTO undated VALUES (?, ?, ?, ?)", seats)

    def close(self) -> None:
        """With no dates, only a player with two opponents in a round shows that rounds restart."""
        restarting = """SELECT stretch FROM undated GROUP BY stretch, round, player
                        HAVING count(DISTINCT game) > 1"""
        self._database.execute(f"UPDATE events SET round = NULL WHERE tournament IN ({restarting})")

    def batches(self) -> Iterator[list[Entry]]:
        """Oldest first, then by round. In a file that runs newest first, so does all else."""
        turned = " DESC" if self._trend < 0 else ""
        keys = [] if self._time is None else ["time"]
        if self._has_rounds:
            keys += [
                f"min(rowid) OVER (PARTITION BY time, tournament){turned}",
                "round_rank(round)",
            ]
        order = ", ".join([*keys, f"rowid{turned}"])
        cursor = self._database.execute(f"SELECT rowid, data FROM events ORDER BY {order}")
        while rows := cursor.fetchmany(BATCH):
            yield [(f"{self.id_start}{number}", [b"data", data]) for number, data in rows]

    def line_of(self, entry_id: str) -> int:
        query = "SELECT line FROM events WHERE rowid = ?"
        return int(self._database.execute(query, [self._number(entry_id)]).fetchone()[0])

    def remove(self, entry_ids: Iterable[str]) -> None:
        numbers = ([self._number(entry_id)] for entry_id in entry_ids)
        self._database.executemany("DELETE FROM events WHERE rowid = ?", numbers)

    def _number(self, entry_id: str) -> int:
        return int(entry_id.removeprefix(self.id_start))


def _ranker(others: set[str]) -> Callable[[str | None], str]:
    """Ranks as text that sorts as they do."""
    return lambda name: "".join(f"{part + 10**9:011}" for part in rank(name or "", others) or ())
