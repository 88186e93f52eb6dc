"""Keeps a file's events on disk, and gives them back in the order in which they were played."""

import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import msgspec

from rating_worker.importers.ids import nth_twin
from rating_worker.importers.notes import Notes
from rating_worker.importers.rounds import GROUPS, rank, stage_of
from rating_worker.importers.rows import Row
from rating_worker.importers.tournaments import Tournaments, day_of
from rating_worker.rules.match import Match
from rating_worker.rules.problems import quoted
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.scratch import temporary_database
from rating_worker.wire.entries import Entry

_SCHEMA = """
-- `id` is a game's, or a derived one. Rows are sorted by `time`. Invalid rows lack `data`.
CREATE TABLE events (
    line INTEGER, data BLOB, id TEXT, identity TEXT, score TEXT, ended_at REAL,
    time REAL, tournament, round TEXT, series INTEGER, singled_out INTEGER
);
-- The games that name their round. `players` is a JSON list, and `time` the game's own, if any.
CREATE TABLE paired (
    event INTEGER PRIMARY KEY, stretch INTEGER, series INTEGER, time REAL, round TEXT, players TEXT
);
CREATE TABLE ranks (round TEXT PRIMARY KEY, rank TEXT);
"""
_ONCE_FILLED = """
CREATE INDEX by_id ON events (id);
CREATE TABLE repeated AS SELECT id FROM events GROUP BY id HAVING count(*) > 1;
UPDATE events SET singled_out = 1 WHERE id IN repeated;
CREATE TABLE twins AS
    SELECT rowid AS event, row_number() OVER (PARTITION BY id ORDER BY rowid) AS number
    FROM events WHERE id IN repeated AND identity NOT NULL;
"""
# Python's sqlite3 is several times slower to pass None, bytes and bool than other values.
_ABSENT = ""
_INSERT = "INSERT INTO events VALUES ({})".format(", ".join(["NULLIF(?, '')"] * 11))

# An id that a row has been given, and the identity that it is the digest of.
Derived = tuple[str, str]


class _Paired(NamedTuple):
    place: tuple[int, ...]
    time: float | None
    event: int
    players: str


class Timeline:
    def __init__(self, notes: Notes) -> None:
        # As if the events had just been appended, since a game's time is judged by its entry's.
        self.id_start = f"{time.time_ns() // 1_000_000}-"
        self.tournaments = Tournaments()
        self._notes = notes
        self._time: float | None = None
        # Steps forward in time from row to row, less the steps back.
        self._trend = 0
        self._tournament: str | None = None
        # Counts the stretches of rows that belong to one tournament.
        self._stretch = 0
        self._round: str | None = None
        self._rounds: set[str] = set()
        self._count = 0
        self._unsaved: list[tuple[Any, ...]] = []
        self._database = temporary_database(_SCHEMA)

    def __del__(self) -> None:
        self._database.close()

    def add(
        self, row: Row, data: bytes, game: Match | None, derived: Derived | None, singled_out: bool
    ) -> None:
        """A row without a time, or without a round, keeps its place beside the row before it."""
        ended_at = game.ended_at.timestamp() if game and game.ended_at else None
        # Events that go in as they were written keep their order too.
        now = None if type(row.content) is str else ended_at
        if now is not None:
            last, self._time = self._time, now
            self._trend += 0 if last is None else (now > last) - (now < last)
        if row.tournament != self._tournament:
            self._tournament, self._round = row.tournament, None
            self._stretch += 1
        series = self.tournaments.see(row.label, now) if row.label else None
        if game and row.round and self._take_round(row):
            players = msgspec.json.encode(sorted(map(str, game.player_ids))).decode()
            paired = self._count + 1, self._stretch, series, now, self._round, players
            self._database.execute("INSERT INTO paired VALUES (?, ?, ?, ?, ?, ?)", paired)
        own_id, identity = derived or (game.game_id if game else _ABSENT, _ABSENT)
        self._append(
            (
                row.line,
                bytearray(data),
                own_id,
                identity,
                row.score_in_id,
                _ABSENT if ended_at is None else ended_at,
                _ABSENT if self._time is None else self._time,
                ascii(row.tournament) if now is not None and self._round else self._stretch,
                self._round or _ABSENT,
                _ABSENT if series is None else series,
                int(singled_out),
            )
        )

    def add_invalid(self, derived: Derived) -> None:
        """It counts among its twins, so that their ids stay the same once it has been mended."""
        self._append((_ABSENT, _ABSENT, *derived, *[_ABSENT] * 7))

    def _append(self, values: tuple[Any, ...]) -> None:
        self._count += 1
        self._unsaved.append(values)
        if len(self._unsaved) == BATCH:
            self._save()

    def _save(self) -> None:
        self._database.executemany(_INSERT, self._unsaved)
        self._unsaved.clear()

    def _take_round(self, row: Row) -> bool:
        name = " ".join(row.round.lower().split())[:100].encode(errors="replace").decode()
        if rank(name) is None:
            if name.strip("?-"):
                what = f"Not ordered by round, since the round {quoted(row.round)} is unknown"
                self._notes.count(what, row.line)
            return False
        self._round = name
        self._rounds.add(name)
        return True

    def close(self) -> None:
        self._save()
        self._database.executescript(_ONCE_FILLED)
        self._number_twins()
        self.tournaments.settle()
        self._order_rounds()

    def _number_twins(self) -> None:
        query = """SELECT event, number, id, data FROM twins CROSS JOIN events
                   WHERE events.rowid = event AND number > 1"""
        for event, number, digest, data in self._database.execute(query):
            own_id = nth_twin(digest, number)
            values = own_id, data and data.replace(digest.encode(), own_id.encode(), 1), event
            self._database.execute("UPDATE events SET id = ?, data = ? WHERE rowid = ?", values)

    def sharing_an_id(self) -> Iterator[Iterator[tuple[str, bytes]]]:
        """For each id that several games have, their entries' ids and their JSON."""
        query = """SELECT id, ? || rowid, data FROM events WHERE id IN repeated AND data NOT NULL
                   ORDER BY id, rowid"""
        for _, rows in groupby(self._database.execute(query, [self.id_start]), lambda row: row[0]):
            yield (row[1:] for row in rows)

    def has(self, game_id: str) -> bool:
        query = "SELECT 1 FROM events WHERE id = ?"
        return bool(self._database.execute(query, [game_id]).fetchone())

    def entries_with(self, game_ids: Iterable[str]) -> list[tuple[str, str]]:
        """Pairs of an entry's id and its game's, starting at the older end of the file."""
        query = """SELECT ? || rowid, id FROM events
                   WHERE id IN (SELECT value FROM json_each(?)) AND data NOT NULL ORDER BY rowid"""
        wanted = msgspec.json.encode(list(game_ids)).decode()
        found = self._database.execute(query, [self.id_start, wanted]).fetchall()
        return found[::-1] if self._trend < 0 else found

    def renumber(self, entry_id: str, old_id: str, new_id: str) -> None:
        data = self._column("data", entry_id).replace(old_id.encode(), new_id.encode(), 1)
        query = "UPDATE events SET id = ?, data = ?, singled_out = 1 WHERE rowid = ?"
        self._database.execute(query, [new_id, data, self._number(entry_id)])

    def _order_rounds(self) -> None:
        places = {name: rank(name, self._rounds) or () for name in self._rounds}
        # As text that sorts as they do.
        ranks = ((name, "".join(f"{n + 10**9:011}" for n in it)) for name, it in places.items())
        self._database.executemany("INSERT INTO ranks VALUES (?, ?)", ranks)

        def paired(group: str, condition: str) -> Iterator[tuple[int, _Paired]]:
            query = f"""SELECT {group}, round, time, event, players FROM paired WHERE {condition}
                        ORDER BY {group}, time"""
            for key, name, *rest in self._database.execute(query):
                yield key, _Paired(places[name], *rest)

        undated = groupby(paired("stretch", "time IS NULL"), key=lambda it: it[0])
        restarting = [key for key, games in undated if _rounds_restart(it for _, it in games)]
        self._database.execute(
            "UPDATE events SET round = NULL WHERE tournament IN (SELECT value FROM json_each(?))",
            [str(restarting)],
        )
        dated = paired("series", "time NOT NULL AND series NOT NULL")
        for label, games in groupby(dated, lambda it: self.tournaments.label(it[0], it[1].time)):
            self._let_rounds_win(label, [game for _, game in games])

    def _let_rounds_win(self, label: str, by_time: list[_Paired]) -> None:
        """The games trade places among themselves, so other tournaments stay where they are."""
        by_time.sort(key=lambda game: (game.time, game.place))
        in_order = all(stage_of(a.place) <= stage_of(b.place) for a, b in pairwise(by_time))
        if in_order or _rounds_restart(by_time, stages=True):
            return
        by_round = sorted(by_time, key=lambda it: (GROUPS,) if it.place[0] == GROUPS else it.place)
        moves = [(old.time, new.event) for old, new in zip(by_time, by_round, strict=True)]
        self._database.executemany("UPDATE events SET time = ? WHERE rowid = ?", moves)
        self._notes.count(
            f"Ordered by round in {quoted(label)}, whose times contradict its rounds",
            self.line_of(f"{self.id_start}{by_round[0].event}"),
            rows=len(moves),
        )

    def game_ids(self) -> Iterator[list[str]]:
        last = ""
        query = "SELECT DISTINCT id FROM events WHERE id > ? ORDER BY id LIMIT ?"
        while some := [id_ for (id_,) in self._database.execute(query, [last, BATCH])]:
            yield some
            last = some[-1]

    def single_out(self, game_ids: Iterable[str]) -> None:
        query = "UPDATE events SET singled_out = 1 WHERE id = ?"
        self._database.executemany(query, zip(game_ids, strict=True))

    def single_out_before(self, moment: datetime) -> None:
        query = "UPDATE events SET singled_out = 1 WHERE ended_at < ?"
        self._database.execute(query, [moment.timestamp()])

    def batches(self, only_singled_out: bool = False) -> Iterator[list[Entry]]:
        """Oldest first, then by round. In a file that runs newest first, so does all else."""
        turned = " DESC" if self._trend < 0 else ""
        keys = [] if self._time is None else ["time"]
        if self._rounds:
            keys += [
                f"min(rowid) OVER (PARTITION BY time, tournament){turned}",
                "(SELECT rank FROM ranks WHERE ranks.round = events.round)",
            ]
        order = ", ".join([*keys, f"rowid{turned}"])
        where = "WHERE data NOT NULL" + " AND singled_out" * only_singled_out
        query = f"SELECT ? || rowid, data, series, time FROM events {where} ORDER BY {order}"
        cursor = self._database.execute(query, [self.id_start])
        while rows := cursor.fetchmany(BATCH):
            yield [
                (entry_id, [b"data", data if series is None else self._labelled(data, series, at)])
                for entry_id, data, series, at in rows
            ]

    def _labelled(self, data: bytes, series: int, timestamp: float | None) -> bytes:
        """Labels are added on the way out, since they depend on the whole file and the realm."""
        label = self.tournaments.label(series, timestamp).encode(errors="replace").decode()
        return b'%b,"tournament":%b}' % (data[:-1], msgspec.json.encode(label))

    def line_of(self, entry_id: str) -> int:
        return int(self._column("line", entry_id))

    def identity_of(self, entry_id: str) -> tuple[str | None, str]:
        """The text that the row's id was derived from, if it was, and the score in that text."""
        return self._column("identity", entry_id), self._column("score", entry_id) or ""

    def rewrite(self, entry_id: str, change: Callable[[bytes], bytes]) -> None:
        values = change(self._column("data", entry_id)), self._number(entry_id)
        self._database.execute("UPDATE events SET data = ? WHERE rowid = ?", values)

    def remove(self, entry_ids: Iterable[str]) -> None:
        numbers = ([self._number(entry_id)] for entry_id in entry_ids)
        self._database.executemany("DELETE FROM events WHERE rowid = ?", numbers)

    def _column(self, name: str, entry_id: str) -> Any:
        query = f"SELECT {name} FROM events WHERE rowid = ?"
        return self._database.execute(query, [self._number(entry_id)]).fetchone()[0]

    def _number(self, entry_id: str) -> int:
        return int(entry_id.removeprefix(self.id_start))


def _rounds_restart(games: Iterable[_Paired], stages: bool = False) -> bool:
    """Whether rounds start over: a player has two opponents in one, or plays it on two days.

    With `stages`, 2.1 and 2.2 are one round as far as opponents go.
    """
    opponents: dict[tuple[tuple[int, ...], str], str] = {}
    days: dict[tuple[tuple[int, ...], str], int] = {}
    for game in games:
        if game.place[0] == GROUPS:
            continue
        place, day = stage_of(game.place) if stages else game.place, day_of(game.time or 0)
        if days.setdefault((game.place, game.players), day) != day:
            return True
        for player in msgspec.json.decode(game.players):
            if opponents.setdefault((place, player), game.players) != game.players:
                return True
    return False
