"""Reads an entry of the log, whatever its bytes, as an event or as the reason why it is none."""

from dataclasses import dataclass
from typing import Any, TypeGuard, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from rating_schemas import GameAnnulled, GameCorrected, GameEnded, InboundEvent
from rating_schemas.fields import Id
from rating_worker.rules.aliases import ALIAS, is_alias
from rating_worker.rules.match import Match
from rating_worker.rules.problems import describe, quoted
from rating_worker.wire.matches import match_of
from rating_worker.wire.quick import game_from_flat_fields, game_from_json

MAX_ENTRY_BYTES = 16 * 1024
GAME_TYPES = ("game.ended", "game.corrected")
# See wire/options.py.
OPTION_FIELDS = (b"answer", b"traceparent", b"quiet_import", b"command_receipt", b"then_rebuilt")
# The field that `import --backfill` adds beside `data`. Unlike an option, it affects ratings.
BACKFILL = [b"import_backfill", b"1"]
_SURELY_SMALL = MAX_ENTRY_BYTES // 2

# Names and values in turn, as Redis holds them.
Fields = list[bytes]
Entry = tuple[str, Fields]


class Shortened(list[bytes]):
    """Some of the fields of an entry that is too large to be worth holding in memory."""

    def __init__(self, fields: Fields, size: int) -> None:
        super().__init__(fields)
        # The size of the whole entry, in bytes.
        self.size = size


MODELS = {model.model_fields["type"].default: model for model in get_args(InboundEvent)}
_VALIDATORS = {name: model.__pydantic_validator__.validate_python for name, model in MODELS.items()}
_ID = TypeAdapter(Id)


@dataclass(frozen=True, slots=True)
class Unreadable:
    error: str
    game_id: str | None = None
    # The event's type, if that could be read, or else the default type.
    type: str = "game.ended"

    @property
    def type_is_known(self) -> bool:
        return self.type in MODELS


# A game, or a corrected version of one, is always a match.
Parsed = Match | InboundEvent | Unreadable


def type_of(event: Parsed) -> str:
    return GAME_TYPES[event.event_id is not None] if isinstance(event, Match) else event.type


def amends_a_game(event: Parsed) -> TypeGuard[Match | GameAnnulled]:
    return event.event_id is not None if type(event) is Match else type(event) is GameAnnulled


def size_of(fields: Fields) -> int:
    return fields.size if isinstance(fields, Shortened) else sum(map(len, fields))


def is_too_large(fields: Fields) -> bool:
    """Aliases do not count as size, so that `erase` cannot push an entry over the limit."""
    if (size := size_of(fields)) <= MAX_ENTRY_BYTES or isinstance(fields, Shortened):
        return size > MAX_ENTRY_BYTES
    aliases = filter(is_alias, ALIAS.findall(b" ".join(fields).decode(errors="replace")))
    # The 4 is for two escaped quotes, which an alias has and a numeric id did not.
    return size - sum(len(alias) + 4 for alias in aliases) > MAX_ENTRY_BYTES


def to_fields(event: InboundEvent) -> Fields:
    given = event.model_dump_json(include=event.model_fields_set | {"type"}, exclude_none=True)
    return [b"data", given.encode()]


def parse_all(entries: list[Entry]) -> list[Parsed]:
    return [parse(fields) for _, fields in entries]


def parse(fields: Fields) -> Parsed:
    found = None
    # This keeps a `Shortened` entry off the fast path.
    if type(fields) is list:
        match fields:
            case [b"data", data] | [b"type", b"game.ended", b"data", data]:
                found = game_from_json(data) if len(data) < _SURELY_SMALL else None
            case [b"data", _, b"import_backfill", _]:
                if type(game := parse(fields[:2])) is Match:
                    game.is_backfill = game.event_id is None
                return game
            case _ if len(b"".join(fields)) > MAX_ENTRY_BYTES:
                pass
            case [b"data", data, option, _] if option in OPTION_FIELDS:
                found = game_from_json(data)
            case _:
                found = game_from_flat_fields(fields)
    return as_parsed(read_event(fields)) if found is None else match_of(found)


def as_parsed(event: InboundEvent | Unreadable) -> Parsed:
    if not isinstance(event, GameEnded | GameCorrected):
        return event
    match = match_of(event)
    if isinstance(event, GameCorrected):
        match.event_id, match.reason, match.actor = event.event_id, event.reason, event.actor
    return match


def read_event(fields: Fields) -> InboundEvent | Unreadable:
    """Parses an entry with the public pydantic models, never with the fast path in quick.py."""
    if is_too_large(fields):
        return Unreadable(
            f"entry: {size_of(fields)} bytes is over the limit of {MAX_ENTRY_BYTES}; "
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
