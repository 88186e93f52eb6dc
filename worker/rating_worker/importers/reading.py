"""Opens a file, picks its reader, and spools what it reads."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from rating_worker.errors import RatingError, SettingError
from rating_worker.importers.jsonl import read_jsonl
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Format, Options, Row, bounded_lines
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.importers.table.records import read_csv
from rating_worker.progress import Progress, unwatched
from rating_worker.wire.entries import MODELS

_FORMATS: dict[str, Format] = {".csv": "csv", ".tsv": "csv", ".tab": "csv", ".pgn": "pgn"}


def read_file(
    path: Path, options: Options, screen: Screen, progress: Progress = unwatched
) -> Spool:
    """`-` is stdin."""
    name = path.name.lower()
    file_format = options.format or _FORMATS.get(Path(name.removesuffix(".gz")).suffix, "jsonl")
    _check(options, file_format)
    reader, spool = _reader(file_format), Spool(screen)
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as raw:
        size = path.stat().st_size if str(path) != "-" and raw.seekable() else None
        try:
            source = gzip.GzipFile(fileobj=raw) if name.endswith(".gz") else raw
            text = io.TextIOWrapper(source, options.encoding, errors="surrogateescape")
            for count, row in enumerate(reader(bounded_lines(text), options, spool.notes)):
                spool.add(row)
                if count % 500 == 0:
                    streaming = size and file_format != "csv"
                    progress("Checking", *((raw.tell(), size) if streaming else (count, None)))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise RatingError(
                f"{path} is not a whole gzip file ({error}). Fetch it again."
            ) from None
        except UnicodeError:
            raise RatingError(
                f"{path} is not in {options.encoding}. Give the right --encoding."
            ) from None
    if file_format == "jsonl" and spool.invalid and not spool.valid and not options.format:
        spool.notes.say("Read as JSON Lines, one object a line. Else give --format csv or pgn.")
    spool.close()
    return spool


def _check(options: Options, file_format: Format) -> None:
    try:
        "".encode(options.encoding)
    except LookupError:
        raise SettingError(
            f"There is no encoding {options.encoding!r}. Try utf-16 or cp1252."
        ) from None
    model = MODELS.get(options.event_type or "game.ended")
    if model is None:
        raise SettingError(
            f"--type: no type {options.event_type!r}. Use one of {', '.join(MODELS)}."
        )
    fields = [name for name in model.model_fields if name != "type"]
    if unknown := sorted(set(options.constants) - set(fields)):
        raise SettingError(f"--set: no field {unknown[0]!r}. Use one of {', '.join(fields)}.")
    for name, value in (
        ("column", options.columns),
        ("header", options.header),
        ("result", options.results),
        ("partners", options.partners),
    ):
        if value and file_format != "csv":
            raise SettingError(f"--{name} is for CSV files. Leave it out, or give --format csv.")
    if file_format == "pgn" and options.event_type not in (None, "game.ended"):
        raise SettingError("A PGN file holds only games. Leave --type out.")


def _reader(file_format: Format) -> Callable[[Iterator[str], Options, Notes], Iterator[Row]]:
    if file_format != "pgn":
        return read_csv if file_format == "csv" else read_jsonl
    try:
        from rating_worker.importers.pgn.games import read_pgn
    except ModuleNotFoundError:
        raise RatingError(
            'Reading PGN needs the extra "pgn". In the checkout, run: pip install ".[pgn]"'
        ) from None
    return read_pgn
