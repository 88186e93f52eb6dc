"""Opens a file, picks its reader, and spools what it reads."""

import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

from rating_worker.errors import RatingError, SettingError
from rating_worker.importers.json_files import read_json
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Format, Options, Row, bounded_lines
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.importers.table.grids import CsvGrid
from rating_worker.importers.table.records import read_table
from rating_worker.importers.unpacking import PACKED_ENDINGS, unpacked
from rating_worker.progress import Progress, unwatched
from rating_worker.wire.entries import MODELS

_FORMATS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    ".pgn": "pgn",
}
# A zip archive, and the older files of Microsoft Office.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_KINDS = "CSV, workbooks (.xlsx, .xls, .ods), PGN, JSON Lines and JSON lists"


def read_file(
    path: Path, options: Options, screen: Screen, progress: Progress = unwatched
) -> Spool:
    """The path `-` stands for stdin."""
    name = Path(path.name.lower())
    ending = Path(name.stem).suffix if name.suffix in PACKED_ENDINGS else name.suffix
    known_format = options.format or _FORMATS.get(ending)
    _check(options)
    spool = Spool(screen)
    with (
        nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as raw,
        unpacked(raw, str(path)) as source,
    ):
        size = path.stat().st_size if str(path) != "-" and raw.seekable() else None
        file_format = known_format or "jsonl"
        if source.peek(4).startswith(_WORKBOOK_STARTS):
            file_format = known_format = "workbook"
        # A table has been read to its end before its first row comes.
        size = size if file_format in ("jsonl", "pgn") else None
        text = io.TextIOWrapper(source, options.encoding, errors="surrogateescape")
        try:
            for count, row in enumerate(_rows(text, file_format, options, spool.notes)):
                spool.add(row)
                if count % 500 == 0:
                    progress("Checking", *((raw.tell(), size) if size else (count, None)))
        except UnicodeError:
            raise RatingError(
                f"{path} is not in {options.encoding}. Give the right --encoding."
            ) from None
    spool.close()
    if not (known_format or spool.valid or spool.first_games):
        spool.notes.refusals.append(
            f"{path} has no events in JSON. These can be read: {_KINDS}. If it is one of them, "
            "give its name the usual ending, or say which, as in --format csv."
        )
    return spool


def _check(options: Options) -> None:
    try:
        "".encode(options.encoding)
    except LookupError:
        raise SettingError(
            f"There is no encoding {options.encoding!r}. Try utf-16 or cp1252."
        ) from None
    model = MODELS.get(options.row_type)
    if model is None:
        raise SettingError(
            f"--type: no type {options.event_type!r}. Use one of {', '.join(MODELS)}."
        )
    fields = [name for name in model.model_fields if name != "type"]
    if unknown := sorted(set(options.constants) - set(fields)):
        raise SettingError(f"--set: no field {unknown[0]!r}. Use one of {', '.join(fields)}.")
    for name, headings in options.columns.items():
        if len(headings) > 1 and name not in ("white", "black", "result"):
            raise SettingError(
                f"--column {name} is given more than once, and one column holds it. Only white "
                "and black (for a team) and result (for sets) can be repeated."
            )


def _rows(text: TextIO, file_format: Format, options: Options, notes: Notes) -> Iterator[Row]:
    if file_format == "workbook":
        from rating_worker.importers.table.workbooks import sheet_with_games

        return read_table(sheet_with_games(text.buffer, options, notes), options, notes)
    if options.sheet:
        raise SettingError("--sheet is for workbooks, and this file is none. Leave it out.")
    if file_format == "csv":
        return read_table(CsvGrid(bounded_lines(text)), options, notes)
    if file_format == "jsonl":
        return read_json(text, options, notes)
    options.refuse_those_for_tables()
    if options.event_type not in (None, "game.ended"):
        raise SettingError("A PGN file holds only games. Leave --type out.")
    try:
        from rating_worker.importers.pgn.games import read_pgn
    except ModuleNotFoundError:
        raise RatingError(
            'Reading PGN needs the extra "pgn". In the checkout, run: pip install ".[pgn]"'
        ) from None
    return read_pgn(bounded_lines(text), options, notes)
