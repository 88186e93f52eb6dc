"""Results go to stdout; logs, notes and progress to stderr. Control characters are escaped."""

import csv
import json
import logging
import re
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import msgspec
from pydantic import BaseModel
from rich.cells import cell_len

from rating_worker.progress import Progress
from rating_worker.wire.csv_guard import guarded

# Control characters, line separators, bytes that were no text, and marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?[\d,.]+%?\??|-|")
_BLOCKS = "▁▂▃▄▅▆▇█"


def safe(text: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def safe_json(text: str) -> str:
    """Escapes the characters that a terminal would act on, but that JSON encoders leave as is."""
    if text.isascii():
        return text
    return _UNSAFE.sub(
        lambda match: match[0] if match[0] == "\n" else json.dumps(match[0])[1:-1], text
    )


def say(text: object = "") -> None:
    print(safe(text), flush=True)


def note(text: object) -> None:
    print(safe(text), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(_as_json(value))


def show_json_list(items: Iterable[object]) -> None:
    """Prints a JSON list item by item. The list is closed even if `items` raises midway."""
    before = "[\n"
    try:
        for item in items:
            print(before, textwrap.indent(_as_json(item), "  "), sep="", end="")
            before = ",\n"
    finally:
        if before == ",\n":
            print("\n]")
    if before != ",\n":
        print("[]")


def _as_json(value: object) -> str:
    plain = msgspec.to_builtins(value, enc_hook=lambda model: model.model_dump(mode="json"))
    return json.dumps(plain, indent=2)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table. It is never cut to the terminal's width, since half an id is useless."""
    body = [["-" if cell is None else safe(cell) for cell in row] for row in rows]
    columns = list(zip(headings, *body, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
    for row in [headings, *body]:
        cells = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if right else cell + padding)
        print("  ".join(cells).rstrip())


def show_csv(columns: Sequence[str], rows: Iterable[BaseModel]) -> None:
    def text_stays_text(value: object) -> object:
        if not isinstance(value, str):
            return str(value).lower() if isinstance(value, bool) else value
        return guarded(safe(value))

    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    print(",".join(columns))
    for row in rows:
        fields = row.model_dump(mode="json")
        writer.writerow([text_stays_text(fields[column]) for column in columns])


def when(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds")[:19]


def sparkline(values: Sequence[int]) -> str:
    low, spread = min(values), max(values) - min(values)
    return "".join(_BLOCKS[round((value - low) / spread * 7) if spread else 3] for value in values)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    # rich and structlog are imported late, so that quick look-ups do not wait for them to load.
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
    )
    tasks: dict[str, bars.TaskID] = {}
    reported_at = time.monotonic()
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as display:

        def advance(stage: str, done: int, total: int | None) -> None:
            nonlocal reported_at
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=total)
            display.update(tasks[stage], completed=done, total=total)
            if not console.is_terminal and time.monotonic() - reported_at > 5:
                reported_at, task = time.monotonic(), display.tasks[tasks[stage]]
                left = f"{task.percentage:.0f}%, about {task.time_remaining or 0:.0f} s left"
                note(f"{stage}: {left if total else f'{done:,} done'}")

        yield advance


def configure_logging(level: str) -> None:
    import structlog

    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(repr_native_str=True)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
