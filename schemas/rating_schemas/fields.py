"""The form of single fields: every spelling we accept, and what to say about the rest."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema

MAX_ID_LENGTH = 128
MAX_TEXT_LENGTH = 200
MAX_RATING = 1_000_000
MAX_COUNT = 1_000_000_000
MAX_AMOUNT = 1e15
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# As seconds this is the year 5138, as milliseconds 1973: no real game is on the wrong side.
_FIRST_MILLISECOND_TIMESTAMP = 1e11
# Surrogates stand for bytes that were not UTF-8.
_CONTROL_OR_SURROGATE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?", re.A)
_ROUNDS_UP = re.compile(r"\.\d{6}[5-9]")
_TRACEPARENT = re.compile(
    "(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
)
_SLUG = re.compile("[a-z0-9_-]{1,32}")
_POOL = r"[A-Za-z0-9_-]{1,32}(\.[A-Za-z0-9_-]{1,32})?(@([0-9]{4}-[0-9]{2}|current))?"

Seat = Literal["white", "black"]
Result = Literal["white", "black", "draw"]
Mode = Literal["online", "offline", "pass_and_play"]
Kind = Literal["account", "guest", "computer"]
Cause = Literal["game", "annulment", "correction", "set", "merge"]
GameClass = Literal["rated", "casual", "aborted", "abandoned", "computer", "offline"]
Termination = Literal[
    "normal",
    "checkmate",
    "stalemate",
    "agreement",
    "repetition",
    "fifty_moves",
    "insufficient_material",
    "resignation",
    "timeout",
    "aborted",
    "abandoned",
    "walkout",
    "timeout_takeover",
]


def parse_id(value: object) -> str:
    if isinstance(value, str):
        text = value.strip()
        if 0 < len(text) <= MAX_ID_LENGTH and (
            text.isprintable() or not _CONTROL_OR_SURROGATE.search(text)
        ):
            return text
    elif type(value) is int:
        return parse_id(str(value))
    raise ValueError(f"send 1 to {MAX_ID_LENGTH} characters of UTF-8, with no control characters")


def parse_label(value: object) -> str | None:
    """Anything but an id is taken for a producer's own field of that name, and ignored."""
    try:
        return parse_id(value)
    except ValueError:
        return None


def parse_text(value: object) -> str | None:
    if type(value) is int:
        value = str(value)
    if isinstance(value, str) and len(value) <= MAX_TEXT_LENGTH and not _SURROGATE.search(value):
        return value.strip() or None
    raise ValueError(f"send UTF-8 text of at most {MAX_TEXT_LENGTH} characters")


def _text_or_none(value: object) -> str | None:
    """Anything else is taken for a producer's own field of that name, and ignored."""
    try:
        return parse_text(value)
    except ValueError:
        return None


def _parse_name(value: object) -> str:
    if name := parse_text(value):
        return name
    raise ValueError("send a name that is not blank")


def _parse_slug(value: object) -> str:
    if isinstance(value, str) or type(value) is int:
        slug = str(value).strip().lower()
        if _SLUG.fullmatch(slug):
            return slug
    raise ValueError("send 1 to 32 characters from a-z, 0-9, _ and -")


def _parse_pool(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(_POOL, pool := value.strip().lower(), re.ASCII):
        return pool
    return _parse_slug(value)


def parse_game(value: object) -> str:
    slug = _parse_slug(value)
    if slug == "overall":
        raise ValueError("'overall' names a pool; send the game that was played, such as chess")
    return slug


def _number(value: object) -> float:
    """NaN for whatever is no number, so that it fails every range check."""
    if type(value) is int or type(value) is float:
        return value
    if isinstance(value, str) and _DECIMAL.fullmatch(value.strip()):
        return float(value)
    return math.nan


def _whole(low: int, high: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        number = value if type(value) is int else _number(value)
        if low <= number <= high and number % 1 == 0:
            return int(number)
        raise ValueError(f"send a whole number from {low} to {high}")

    return parse


def _parse_amount(value: object) -> float:
    number = value if type(value) is int else _number(value)
    if 0 <= number < MAX_AMOUNT:
        return number
    raise ValueError("send a number, 0 or more, of at most 15 digits")


def parse_moment(value: object) -> datetime:
    try:
        if isinstance(value, str) and _RFC_3339.fullmatch(text := value.strip().upper()):
            if text[17:19] == "60":  # a leap second, which datetime cannot hold
                text = f"{text[:17]}59{text[19:]}"
            moment = datetime.fromisoformat(text)
            if _ROUNDS_UP.search(text):
                moment += timedelta(microseconds=1)
            if moment.tzinfo is not UTC:
                moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        elif isinstance(value, datetime):
            moment = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        elif (number := max(_number(value), 0)) < _FIRST_MILLISECOND_TIMESTAMP:
            moment = EPOCH + timedelta(seconds=number)
        else:
            moment = EPOCH + timedelta(milliseconds=number)
    except (ValueError, OverflowError):
        raise ValueError(
            "send RFC 3339, such as 2026-03-25T16:00:00Z, or Unix seconds or milliseconds"
        ) from None
    if moment == EPOCH or moment.year == 1:
        raise ValueError("this is a zero value, as from an unset variable; send the real time")
    return moment


def _word(meanings: Mapping[str, object], advice: str) -> Callable[[object], Any]:
    def parse(value: object) -> Any:
        if type(value) is str and value in meanings:
            return meanings[value]
        word = str(value).strip().lower()
        for spelling in (word, word.replace(" ", "_").replace("-", "_")):
            if spelling in meanings:
                return meanings[spelling]
        raise ValueError(f"send {advice}")

    return parse


def _one_of(*words: str) -> BeforeValidator:
    return BeforeValidator(_word({word: word for word in words}, f"one of {', '.join(words)}"))


_RESULTS = {
    "white": "white",
    "black": "black",
    "draw": "draw",
    "1-0": "white",
    "0-1": "black",
    "1/2-1/2": "draw",
    "½-½": "draw",
    "*": None,
}
parse_result = _word(_RESULTS, "white, black or draw (or 1-0, 0-1, 1/2-1/2)")
_parse_spelled_flag = _word(
    {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False},
    "true or false",
)


def _parse_flag(value: object) -> Any:
    return value if type(value) is bool else _parse_spelled_flag(value)


def is_true(value: object) -> bool:
    """Spelled as a flag is. The rest is false, since it may be a producer's own field."""
    try:
        return value is not None and _parse_flag(value)
    except ValueError:
        return False


def _parse_score(value: object) -> float:
    if abs(number := _number(value)) < MAX_AMOUNT:
        return number
    raise ValueError("send a number")


def _or_as_text(parse: Callable[[object], object]) -> BeforeValidator:
    """For a field that only some rulesets read. They refuse the text, and the others ignore it."""

    def lenient(value: object) -> object:
        try:
            return parse(value)
        except ValueError:
            return ascii(value).strip("'")[:MAX_TEXT_LENGTH]

    return BeforeValidator(lenient)


def parse_traceparent(value: object) -> str | None:
    """None unless it is in the W3C's form."""
    text = value.strip() if isinstance(value, str) else ""
    return text if _TRACEPARENT.fullmatch(text) else None


def _schema(**schema: object) -> WithJsonSchema:
    return WithJsonSchema(schema, mode="validation")


Id = Annotated[
    str,
    BeforeValidator(parse_id),
    _schema(
        anyOf=[
            {
                "type": "string",
                "maxLength": MAX_ID_LENGTH,
                "pattern": r"^ *[^\s\x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$",
            },
            {"type": "integer"},
        ]
    ),
]
Name = Annotated[
    str,
    BeforeValidator(_parse_name),
    _schema(type="string", minLength=1, maxLength=MAX_TEXT_LENGTH),
]
Text = Annotated[
    str | None, BeforeValidator(parse_text), _schema(type="string", maxLength=MAX_TEXT_LENGTH)
]
PoolName = Annotated[
    str, BeforeValidator(_parse_pool), _schema(type="string", pattern=f"^{_POOL}$")
]
GameName = Annotated[
    str,
    BeforeValidator(parse_game),
    _schema(type="string", pattern="^[A-Za-z0-9_-]{1,32}$", **{"not": {"const": "overall"}}),
]
Count = Annotated[
    int,
    BeforeValidator(_whole(0, MAX_COUNT)),
    _schema(type="integer", minimum=0, maximum=MAX_COUNT),
]
Place = Annotated[
    int,
    BeforeValidator(_whole(1, MAX_COUNT)),
    _schema(type="integer", minimum=1, maximum=MAX_COUNT),
]
Rating = Annotated[
    int,
    BeforeValidator(_whole(-MAX_RATING, MAX_RATING)),
    _schema(type="integer", minimum=-MAX_RATING, maximum=MAX_RATING),
]
Amount = Annotated[float, BeforeValidator(_parse_amount), _schema(type="number", minimum=0)]
PositiveAmount = Annotated[Amount, Field(gt=0), _schema(type="number", exclusiveMinimum=0)]
Moment = Annotated[
    datetime,
    BeforeValidator(parse_moment),
    _schema(
        anyOf=[
            {"type": "string", "pattern": f"^{_RFC_3339.pattern}$"},
            {"type": "number", "exclusiveMinimum": 0},
        ]
    ),
]
Flag = Annotated[bool, BeforeValidator(_parse_flag)]
ScoreOrText = Annotated[int | float | str, _or_as_text(_parse_score), _schema(type="number")]
FlagOrText = Annotated[bool | str, _or_as_text(_parse_flag), _schema(type="boolean")]
Label = Annotated[str | None, BeforeValidator(parse_label), _schema(type="string")]
TextOrIgnored = Annotated[str | None, BeforeValidator(_text_or_none), _schema(type="string")]
TrueOrIgnored = Annotated[bool, BeforeValidator(is_true)]
Traceparent = Annotated[str | None, BeforeValidator(parse_traceparent), _schema(type="string")]
ResultWord = Annotated[
    Result | None,
    BeforeValidator(parse_result),
    _schema(enum=list(_RESULTS)),
]
TerminationWord = Annotated[Termination, _one_of(*get_args(Termination))]
ModeWord = Annotated[Mode, _one_of(*get_args(Mode))]
KindWord = Annotated[Kind, _one_of(*get_args(Kind))]
ListedKindWord = Annotated[Literal["account", "computer"], _one_of("account", "computer")]
