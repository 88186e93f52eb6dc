"""Reads one JSON list, or JSON Lines: on each line an event, or a game as Lichess exports it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

from pydantic_core import from_json, to_json

from rating_worker.errors import RatingError
from rating_worker.importers.lichess import is_lichess_game, lichess_row
from rating_worker.importers.notes import Notes
from rating_worker.importers.rows import MAX_LINE_CHARACTERS, Options, Row, bounded_lines
from rating_worker.importers.table.grids import CellGrid
from rating_worker.importers.table.header import find_header
from rating_worker.importers.table.records import read_table
from rating_worker.importers.words import listed
from rating_worker.wire.entries import MODELS

# A list is read whole.
MAX_LIST_CHARACTERS = 100_000_000
_MOST_KEYS = 1000
_DEEPEST = 4
_EVENT_KEYS = {"game_id", "event_id", "sides", "white", "player_id"}


def read_json(text: TextIO, options: Options, notes: Notes) -> Iterator[Row]:
    start = []
    while (line := text.readline(MAX_LINE_CHARACTERS + 1)).isspace():
        start.append("\n")
    if not _begins_a_list(line.strip()):
        options.refuse_those_for_tables()
        return _read_lines(bounded_lines(text, chain(start, [line])), options, notes)
    items = _list_in("".join([*start, line, text.read(MAX_LIST_CHARACTERS + 1)]))
    notes.say("Read as one JSON list, whose first item counts as line 1.")
    if not items or any(_is_no_row(item, options) for item in items):
        options.refuse_those_for_tables()
        return _read_lines(map(json.dumps, items), options, notes)
    rows = [dict(_cells(item)) for item in items]
    headings = list(dict.fromkeys(chain.from_iterable(rows)))
    if len(headings) > _MOST_KEYS:
        raise RatingError(f"The items have over {_MOST_KEYS:,} keys. Give all games the same keys.")
    cells = ([row.get(heading, "") for heading in headings] for row in rows)
    return read_table(CellGrid(chain([headings], cells), first_line=0), options, notes)


def _read_lines(lines: Iterator[str], options: Options, notes: Notes) -> Iterator[Row]:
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


def _begins_a_list(line: str) -> bool:
    if line.startswith("["):
        return line[1:].lstrip()[:1] in ("", "{", "[", "]")
    if not line.startswith("{"):
        return False
    with suppress(ValueError, RecursionError):
        found = json.loads(line)
        return _EVENT_KEYS.isdisjoint(found) and not is_lichess_game(found) and bool(_lists(found))
    return line.endswith(("{", "[", ",", ":")) or len(line) >= MAX_LINE_CHARACTERS


def _list_in(text: str) -> list[Any]:
    if len(text) > MAX_LIST_CHARACTERS:
        raise RatingError(
            f"The JSON is over {MAX_LIST_CHARACTERS:,} characters long. Write one game on each "
            "line, as `jq -c '.[]'` does: such a file may be of any size."
        )
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RatingError(
            f"The file is not JSON ({error}). Write one list of games, or one game on each line."
        ) from None
    if isinstance(document, list):
        return document
    lists = _lists(document) if _EVENT_KEYS.isdisjoint(document) else {}
    if len(lists) > 1:
        lists = {path: items for path, items in lists.items() if _holds_games(items)} or lists
    if len(lists) > 1:
        raise RatingError(
            f"The JSON has several lists: {listed(list(lists)[:20])}. Save the one with the games "
            "as a file of its own, as `jq .NAME` does."
        )
    return next(iter(lists.values()), [document])


def _lists(within: dict[str, Any], path: str = "") -> dict[str, list[Any]]:
    """The lists of objects in it, by the keys that lead to them."""
    found = {}
    for key, value in within.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            found[f"{path}.{key}"] = value
        elif isinstance(value, dict) and path.count(".") < _DEEPEST:
            found |= _lists(value, f"{path}.{key}")
    return found


def _holds_games(items: list[Any]) -> bool:
    with suppress(RatingError):
        headings = [heading for heading, _ in _cells(items[0])]
        return find_header(CellGrid([headings]).top(), Options()).columns.can_hold_events
    return is_lichess_game(items[0])


def _is_no_row(item: Any, options: Options) -> bool:
    """Events of several types, and Lichess's games, are read as they are on a line of their own."""
    if not isinstance(item, dict) or is_lichess_game(item):
        return True
    stated = str(item.get("type")).strip().lower()
    return stated in MODELS and stated != options.row_type


def _cells(value: Any, heading: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """`{"home": {"name": "Ana"}, "team": ["Cy"]}` has the columns `home name` and `team 1`."""
    if isinstance(value, dict | list) and heading != "sides" and depth < _DEEPEST:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _cells(part, f"{heading} {key}".strip(), depth + 1)
    elif value is not None:
        yield heading, value.strip() if isinstance(value, str) else json.dumps(value)
