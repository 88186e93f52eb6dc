"""The command that streams a realm's data to stdout."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
import typer

from rating_worker.analysis import export as rows_of
from rating_worker.analysis.export import ChangeRow, GameRow, StandingRow
from rating_worker.cli.options import ArchiveOption, Where, flag, span_of
from rating_worker.cli.output import note, safe_json
from rating_worker.errors import SettingError
from rating_worker.operations.erase.mentions import Mentions
from rating_worker.queries.reader import Reader
from rating_worker.store.history.handing_over import whole_history
from rating_worker.store.state.log import BATCH
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.dead import dead_letters
from rating_worker.wire.csv_guard import guarded
from rating_worker.wire.ids import START
from rating_worker.words import counted

_ROW_TYPES = {"standings": StandingRow, "games": GameRow, "changes": ChangeRow}
# CSV cannot escape these control characters. Only a name or a reason can hold one, never an id.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_JSON = msgspec.json.Encoder()


def export(
    where: Where,
    what: Annotated[Literal["standings", "games", "changes"], typer.Argument()],
    player: Annotated[str | None, flag("player", "Only this player's.", "ID")] = None,
    since: Annotated[str | None, flag("since", "From this time on.", "TIME")] = None,
    until: Annotated[str | None, flag("until", "Before this time.", "TIME")] = None,
    file_format: Annotated[Literal["csv", "jsonl"], flag("format", "How to write it.")] = "jsonl",
    archive: ArchiveOption = None,
) -> None:
    """Write all standings, games or rating changes to stdout.

    Hidden players are included, and so are games of every class.

    Examples:
      rating-worker export standings --format csv > standings.csv
      rating-worker export games --player ana > ana-games.jsonl
      rating-worker export changes --since 2026-03-01 | gzip > changes.jsonl.gz
    """
    if (span := span_of(since, until)) and what == "standings":
        raise SettingError("Standings are today's. For a past board, use `leaderboard POOL --at`.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with where.open() as realm:
        reader, position = Reader(realm), realm.head().position
        own = None if player is None else rows_of.ids_of_person(reader, player)
        rows: Iterator[msgspec.Struct]
        if what == "games":
            history = whole_history(realm, archive)
            rows = rows_of.games(reader, lambda: history.between(START, position), own, span)
        elif what == "standings":
            rows = rows_of.standings(reader, position, own)
        else:
            rows = rows_of.changes(reader, own, span)
        # Read before the headings are written, so that a refusal prints nothing.
        batch = list(islice(rows, BATCH))
        if file_format == "csv":
            csv.writer(sys.stdout).writerow(_ROW_TYPES[what].__struct_encode_fields__)
        without_entry = 0
        while batch:
            sys.stdout.write(_as_csv(batch) if file_format == "csv" else _as_json_lines(batch))
            without_entry += sum(type(row) is GameRow and row.game is None for row in batch)
            batch = list(islice(rows, BATCH))
        sys.stdout.flush()
        if own and what == "games":
            _note_rejected(realm, own)
    if without_entry:
        note(
            f"The log no longer has {counted(without_entry, 'game')}, so their rows lack the clock "
            "and the name of the game. For those, give its newest archive with --archive DIR."
        )


def _note_rejected(realm: Realm, own: list[str]) -> None:
    """Points to rejected entries that name the player. Not exported: they may hold others' data."""
    mentions, letters = Mentions(own), dead_letters(realm)
    if found := [it.log_id for it in letters if mentions.scrubbed(it.entry) != it.entry]:
        note(
            f"This player is also named in {counted(len(found), 'rejected entry')}, the newest at "
            f"{found[0]}. `rating-worker dead list --json` shows them."
        )


def _as_json_lines(rows: Sequence[msgspec.Struct]) -> str:
    return safe_json(_JSON.encode_lines(rows).decode())


def _as_csv(rows: Sequence[msgspec.Struct]) -> str:
    table = msgspec.to_builtins(list(map(msgspec.structs.astuple, rows)))
    text = io.StringIO()
    csv.writer(text).writerows(zip(*map(_as_cells, zip(*table, strict=True)), strict=True))
    return text.getvalue()


def _as_cells(column: Sequence[Any]) -> Sequence[Any]:
    """Formats a column for CSV. Most columns need no work, and the others repeat their values."""
    kinds = set(map(type, column))
    if list in kinds:
        return [value and _JSON.encode(value).decode() for value in column]
    cells: dict[object, str] = {True: "true", False: "false"} if bool in kinds else {}
    if str in kinds:
        cells |= {
            text: guarded(text if text.isprintable() else _CONTROL.sub("\ufffd", text))
            for text in set(column)
            if isinstance(text, str)
        }
    return list(map(cells.get, column, column)) if cells else column
