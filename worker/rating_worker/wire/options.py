"""What an entry asks of the worker besides being applied. None of it changes a rating.

Options are read apart from the event, so that an unreadable entry still gets its answer.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from rating_schemas.fields import is_true, parse_traceparent
from rating_worker.wire.entries import OPTION_FIELDS, Entry, Fields

_IN_BROKEN_JSON = re.compile(rb'"(answer|traceparent)"\s*:\s*"?([\w-]{1,55})')


class EntryOptions(msgspec.Struct, gc=False):
    answer: bool
    traceparent: str | None
    # Do not announce this entry's rating changes.
    quiet: bool
    # Set if a command is waiting for this entry's outcome. See store/streams/receipts.py.
    receipt: bytes | None
    # On the last entry of a quiet import: the number of players to announce in `ratings.rebuilt`.
    then_rebuilt: int


class _InJson(msgspec.Struct, gc=False):
    answer: Any = None
    traceparent: Any = None


_decode = msgspec.json.Decoder(_InJson).decode


def options_in(entries: Sequence[Entry]) -> dict[str, EntryOptions]:
    """Each entry's options, by log id. Empty if a quick scan finds no option in the batch."""
    parts: Fields = []
    for _, fields in entries:
        parts += fields
    everything = b"".join(parts)
    # On long text, `rfind` takes half the time of `in`.
    may_be_in_json = max(map(everything.rfind, [b"answer", b"traceparent"])) >= 0
    if not may_be_in_json and {*parts[::2]}.isdisjoint(OPTION_FIELDS):
        return {}
    return {log_id: _options(fields) for log_id, fields in entries}


def _options(fields: Fields) -> EntryOptions:
    """`answer` and `traceparent` may be in the JSON or beside it; the others only beside it."""
    if len(fields) == 2:
        flat = {fields[0]: fields[1]}
    else:
        flat = dict(zip(fields[::2], fields[1::2], strict=True))
    inside = _in_json(flat.get(b"data", b"{}"))
    traceparent = inside.traceparent or _text(flat.get(b"traceparent"))
    return EntryOptions(
        inside.answer is True or is_true(inside.answer) or is_true(_text(flat.get(b"answer"))),
        traceparent and parse_traceparent(traceparent),
        b"quiet_import" in flat and is_true(_text(flat[b"quiet_import"])),
        flat.get(b"command_receipt"),
        _count(flat.get(b"then_rebuilt", b"")),
    )


def _in_json(data: bytes) -> _InJson:
    try:
        return _decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _InJson(**{name.decode(): _text(it) for name, it in _IN_BROKEN_JSON.findall(data)})


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode(errors="replace")


def _count(value: bytes) -> int:
    return int(value[:12]) if value.isdigit() else 0
