"""JSON Lines: one event on each line."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json, to_json

from rating_worker.importers.rows import Options, Row


def read_jsonl(lines: Iterator[str], options: Options, notes: list[str]) -> Iterator[Row]:
    defaults = {**options.constants, **({"type": options.event_type} if options.event_type else {})}
    for number, line in enumerate(lines, 1):
        # Files joined with cat have a byte-order mark in the middle.
        if text := line.strip().removeprefix("\ufeff"):
            yield Row(number, _with_defaults(text, defaults) if defaults else text)


def _with_defaults(text: str, defaults: dict[str, str]) -> str:
    # A line that is no JSON object is reported later, like any other.
    with suppress(ValueError, TypeError):
        if isinstance(event := from_json(text), dict):
            absent = {
                name: value for name, value in defaults.items() if event.get(name) in (None, "")
            }
            return to_json(event | absent).decode()
    return text
