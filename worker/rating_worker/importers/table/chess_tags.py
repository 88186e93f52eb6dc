"""Hands the columns that have the names of PGN's tags to PGN's own rules."""

import re
from dataclasses import replace
from typing import Any

from rating_worker.importers.notes import Notes
from rating_worker.importers.pgn import tags as rules
from rating_worker.importers.pgn.times import TELLING_TAGS, ended_at
from rating_worker.importers.rows import DateOrder, Options, without_none
from rating_worker.importers.table.cells import Cells
from rating_worker.importers.table.columns import MOVES, SEATS, TAG, Columns

# Fields of any table that are tags too.
_ALSO_TAGS = {"event": "event", "site": "site", "time_control": "timecontrol"}
_ASIDE = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^()]*\)")
_MOVE = re.compile(r"(?:[KQRBN]?[a-h]?[1-8]?[x@-]?[a-h][1-8]|[O0]-[O0](?:-[O0])?)[^\s,]*")
_ONLINE = re.compile(r"lichess|chess\.com", re.IGNORECASE)


def is_online(cells: Cells) -> bool:
    return bool(_ONLINE.search(cells.get("site", "")))


class ChessTags:
    def __init__(self, columns: Columns, options: Options, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self._tags = {name: tag for name, tag in _ALSO_TAGS.items() if name in columns.index}
        self._tags |= {name: name.removeprefix(TAG) for name in columns.tags}
        self._has_moves = TAG + MOVES in columns.tags
        self._has_times = any(TAG + tag in columns.tags for tag in TELLING_TAGS)
        self.are_there = bool(self._tags)
        self._tags |= {seat: seat for seat in SEATS}

    def fields(
        self, line: int, cells: Cells, more: dict[str, Any], order: DateOrder
    ) -> dict[str, Any]:
        """`more` are the fields that the row has given so far."""
        tags = {
            tag: cells[name]
            for name, tag in self._tags.items()
            if name in cells and rules.is_stated(tag, cells[name])
        }
        source = rules.source_of(tags)
        source = source._replace(online=source.online or is_online(cells))
        fields = rules.circumstances(tags, source, self._notes, line)
        if "sides" in more:
            # Each player in `sides` has a kind of their own.
            fields |= {"white_kind": None, "black_kind": None}
        if "rated" in self._options.constants:
            fields.pop("rated", None)
        if self._has_moves and "half_moves" not in cells:
            counted = _count_half_moves(tags.get(MOVES, ""))
            termination = more.get("termination", "normal")
            fields["half_moves"] = rules.half_moves_of(
                tags, counted, termination, source, self._options, self._notes, line
            )
        if self._has_times:
            options = replace(self._options, date_order=order)
            fields["ended_at"] = ended_at(tags, source.online, options, self._notes, line)
        return without_none(fields)


def _count_half_moves(moves: str) -> int:
    """Without comments and variations, which may hold one another."""
    asides = 1
    while asides:
        moves, asides = _ASIDE.subn(" ", moves)
    return len(_MOVE.findall(moves))
