"""Reads an entry of the log, whatever its bytes, as an event or as the reason why it is none."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeGuard, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from rating_schemas import GameAnnulled, GameCorrected, GameEnded, InboundEvent
from rating_schemas.fields import EPOCH, Id
from rating_worker.rules.flat_fields import match_from_flat_fields
from rating_worker.rules.match import Match
from rating_worker.rules.problems import describe, quoted
from rating_worker.rules.seats import match_of
from rating_worker.rules.typed_json import match_from_typed_json

MAX_ENTRY_BYTES = 16 * 1024
START = "0-0"
GAME_TYPES = ("game.ended", "game.corrected")
# A ruleset cannot ignore these. It can any type that we learned later, as it could before.
FIRST_TYPES = (*GAME_TYPES, "game.annulled", "rating.set", "player.hidden", "ruleset.adopted")
# See wishes.py.
WISH_FIELDS = (b"answer", b"traceparent", b"quiet_import", b"command_receipt")
_SURELY_SMALL = MAX_ENTRY_BYTES // 2

# Names and values in turn, as Redis holds them.
Fields = list[bytes]
Entry = tuple[str, Fields]


class Shortened(list[bytes]):
    """Some of the fields of an entry that is too large to be worth holding in memory."""

    def __init__(self, fields: Fields, size: int) -> None:
        super().__init__(fields)
        # Of the whole entry, in bytes.
        self.size = size


MODELS = {model.model_fields["type"].default: model for model in get_args(InboundEvent)}
_VALIDATORS = {name: model.__pydantic_validator__.validate_python for name, model in MODELS.items()}
_ID = TypeAdapter(Id)
# The years 2000 to 2099. A producer may choose its own ids, and those need not be times at all.
_MILLISECONDS_OF_REAL_IDS = range(946_684_800_000, 4_102_444_800_000)


@dataclass(frozen=True, slots=True)
class Unreadable:
    error: str
    game_id: str | None = None
    # As far as it could be read.
    type: str = "game.ended"

    @property
    def type_is_known(self) -> bool:
        return self.type in MODELS


# A game, or a corrected version of one, is always a match.
Parsed = Match | InboundEvent | Unreadable


def amends_a_game(event: Parsed) -> TypeGuard[Match | GameAnnulled]:
    return event.event_id is not None if type(event) is Match else type(event) is GameAnnulled


def size_of(fields: Fields) -> int:
    return fields.size if isinstance(fields, Shortened) else sum(map(len, fields))


def id_order(log_id: str) -> tuple[int, int]:
    milliseconds, _, sequence = log_id.partition("-")
    return int(milliseconds), int(sequence)


def id_is_a_time(log_id: str) -> bool:
    return id_order(log_id)[0] in _MILLISECONDS_OF_REAL_IDS


def id_is_too_high(log_id: str) -> bool:
    """Redis then numbers all later entries on from it, so their ids tell no time either."""
    return id_order(log_id)[0] >= _MILLISECONDS_OF_REAL_IDS.stop


def id_time(log_id: str) -> datetime:
    """An id that is too high is read as microseconds or nanoseconds."""
    milliseconds = int(log_id.partition("-")[0])
    while milliseconds >= _MILLISECONDS_OF_REAL_IDS.stop:
        milliseconds //= 1000
    return EPOCH + timedelta(milliseconds=milliseconds)


def to_fields(event: InboundEvent) -> Fields:
    given = event.model_dump_json(include=event.model_fields_set | {"type"}, exclude_none=True)
    return [b"data", given.encode()]


def parse_all(entries: list[Entry]) -> list[Parsed]:
    return [parse(fields) for _, fields in entries]


def parse(fields: Fields) -> Parsed:
    found = None
    # A shortened entry is no plain list.
    if type(fields) is list:
        match fields:
            case [b"data", data] | [b"type", b"game.ended", b"data", data]:
                found = match_from_typed_json(data) if len(data) < _SURELY_SMALL else None
            case _ if len(b"".join(fields)) > MAX_ENTRY_BYTES:
                pass
            case [b"data", data, wish, _] if wish in WISH_FIELDS:
                found = match_from_typed_json(data)
            case _:
                found = match_from_flat_fields(fields)
    return found or as_parsed(read_event(fields))


def as_parsed(event: InboundEvent | Unreadable) -> Parsed:
    return match_of(event) if isinstance(event, GameEnded | GameCorrected) else event


def read_event(fields: Fields) -> InboundEvent | Unreadable:
    """By the public models, with no short cut."""
    if (size := size_of(fields)) > MAX_ENTRY_BYTES:
        return Unreadable(
            f"entry: {size} bytes is over the limit of {MAX_ENTRY_BYTES}; "
            "leave out what ratings do not need, such as the moves"
        )
    texts = [field.decode(errors="surrogateescape") for field in fields]
    flat = dict(zip(texts[::2], texts[1::2], strict=True))
    if data := flat.get("data"):
        return _parse_json(data.encode(errors="surrogateescape"), _word(flat.get("type")))
    return _validate(flat, _word(flat.get("type")))


def _word(value: object) -> str:
    return "" if value is None else str(value).strip().lower()


def _parse_json(data: bytes, outer_type: str) -> InboundEvent | Unreadable:
    if outer_type and outer_type not in MODELS:
        return _validate({}, outer_type)
    try:
        body = from_json(data, cache_strings="keys")
    except ValueError as error:
        problem = f"data: not JSON ({error}); send one JSON object, in UTF-8"
        return Unreadable(problem, None, outer_type or "game.ended")
    if type(body) is not dict:
        problem = "data: not an object; send one JSON object"
        return Unreadable(problem, None, outer_type or "game.ended")
    inner_type = _word(body["type"]) if "type" in body else ""
    if outer_type and inner_type and outer_type != inner_type:
        return Unreadable(
            f"type: {quoted(outer_type)} beside data but {quoted(inner_type)} in it; send one type",
            _game_id(body),
            outer_type,
        )
    return _validate(body, outer_type or inner_type)


def _validate(body: dict[str, Any], type_name: str) -> InboundEvent | Unreadable:
    validate = _VALIDATORS.get(type_name or "game.ended")
    if validate is None:
        return Unreadable(
            f"type: got {quoted(type_name)}; send one of {', '.join(MODELS)}, "
            "or list it under ignore_event_types in the ruleset",
            _game_id(body),
            type_name,
        )
    try:
        event: InboundEvent = validate(body)
    except ValidationError as error:
        return Unreadable(describe(error), _game_id(body), type_name or "game.ended")
    return event


def _game_id(body: dict[str, Any]) -> str | None:
    try:
        return _ID.validate_python(body.get("game_id"))
    except ValidationError:
        return None
