"""JSON Lines: on each line one event, or a game as Lichess exports it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from rating_worker.importers.lichess import is_lichess_game, lichess_row
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import Options, Row


def read_jsonl(lines: Iterator[str], options: Options, notes: Notes) -> Iterator[Row]:
    defaults = {**options.constants, **({"type": options.event_type} if options.event_type else {})}
    for number, line in enumerate(lines, 1):
        # Files joined with cat have a byte-order mark in the middle.
        text = line.strip().removeprefix("\ufeff")
        # Most lines are our own games, which need not be parsed here as well.
        if (not defaults and '"game_id"' in text) or (event := _object(text)) is None:
            if text:
                yield Row(number, text)
        elif is_lichess_game(event):
            if row := lichess_row(number, event, options.constants, notes):
                yield row
        else:
            absent = {n: value for n, value in defaults.items() if event.get(n) in (None, "")}
            yield Row(number, to_json(event | absent).decode() if defaults else text)


def _object(text: str) -> dict[str, Any] | None:
    # A line that is no JSON object is reported later, like any other.
    with suppress(ValueError, TypeError):
        if isinstance(found := from_json(text), dict):
            return found
    return None
