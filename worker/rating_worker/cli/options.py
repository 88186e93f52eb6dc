"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer
from pydantic import TypeAdapter

from rating_schemas.fields import Moment
from rating_worker.errors import RatingError, SettingError
from rating_worker.importers.dates import DayAndMonth, to_rfc3339
from rating_worker.importers.rows import DateOrder, Format, Options
from rating_worker.importers.zones import zone_named
from rating_worker.queries.spans import Span
from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.connection.address import DEFAULT_URL
from rating_worker.store.database.url import VARIABLE
from rating_worker.store.state.keys import DEFAULT_REALM
from rating_worker.store.state.realm import Realm


def setting(name: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    """An option that its RATING_* variable can supply too."""
    variable = more.pop("envvar", f"RATING_{name.upper().replace('-', '_')}")
    return typer.Option(f"--{name}", help=help, metavar=metavar, envvar=variable, **more)


def flag(name: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    """An option that says what this one call is to do, and so is never taken from a variable."""
    return typer.Option(f"--{name}", help=help, metavar=metavar, **more)


Json = Annotated[bool, flag("json", "Print JSON.")]
DryRun = Annotated[bool, flag("dry-run", "Show what would happen, and change nothing.")]
PlayerId = Annotated[str, typer.Argument(metavar="ID", help="The player's id.")]
GameId = Annotated[str, typer.Argument(metavar="ID", help="The game's id.")]
Limit = Annotated[int, flag("limit", "The most rows to show.", "N", min=1, max=10**9)]
Csv = Annotated[bool, flag("csv", "Print CSV, for a spreadsheet.")]
Pool = Annotated[str, typer.Argument(metavar="POOL", help="Such as overall or fast.")]
ArchiveOption = Annotated[
    Path | None, setting("archive", "An archive with entries that the database lacks.", "DIR")
]
RULESET = "NAME_OR_FILE"


def one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise SettingError("Give --json or --csv, not both.")


def ruleset_or_none(name_or_file: str | None) -> Ruleset | None:
    return None if name_or_file is None else load_ruleset(name_or_file)


def time_or_none(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    dates = DayAndMonth()
    dates.see(text, 1)
    try:
        return TypeAdapter(Moment).validate_python(to_rfc3339(text, dates.settle()))
    except (ValueError, RatingError):
        raise SettingError(
            f"{option} got {text!r}. Write 2026-03-25 or 2026-03-25T16:00Z."
        ) from None


def span_of(since: str | None, until: str | None) -> Span:
    return Span(time_or_none("--since", since), time_or_none("--until", until))


@dataclass(frozen=True)
class Where:
    redis: Annotated[str, setting("redis", "Where Redis is.", "URL", envvar="RATING_REDIS_URL")] = (
        DEFAULT_URL
    )
    realm: Annotated[
        str | None, setting("realm", "Which rating world.", "NAME", show_default=DEFAULT_REALM)
    ] = None
    in_stream: Annotated[str | None, setting("in-stream", "A new realm's log.", "KEY")] = None
    out_stream: Annotated[str | None, setting("out-stream", "A new realm's changes.", "KEY")] = None
    database: Annotated[
        str | None,
        setting(
            "database", "The realm's database, if it is not a local file.", "URL", envvar=VARIABLE
        ),
    ] = None

    def open(self, embedded_in: Path | None = None) -> Realm:
        name = DEFAULT_REALM if self.realm is None else self.realm
        return Realm(self.redis, name, self.in_stream, self.out_stream, self.database, embedded_in)


@dataclass(frozen=True)
class Reading:
    format: Annotated[
        Format | None, flag("format", "Else by the file's ending, and jsonl for stdin.")
    ] = None
    column: Annotated[
        list[str] | None,
        flag(
            "column",
            "The column that holds a field. Repeat it for a team or sets.",
            "FIELD=HEADING",
        ),
    ] = None
    unused: Annotated[
        list[str] | None, flag("unused", "A column that says nothing about the games.", "HEADING")
    ] = None
    lowest_wins: Annotated[bool, flag("lowest-wins", "The lower score is the better.")] = False
    sheet: Annotated[list[str] | None, flag("sheet", "The workbook's sheet to read.", "NAME")] = (
        None
    )
    constants: Annotated[
        list[str] | None, flag("set", "A field's value in rows that have none.", "FIELD=VALUE")
    ] = None
    event_type: Annotated[
        str | None, flag("type", "What the rows are, such as rating.set.", "TYPE")
    ] = None
    date_order: Annotated[
        DateOrder | None, flag("date-order", "Whether 03/04/2026 has the day or the month first.")
    ] = None
    time_zone: Annotated[
        str | None, flag("time-zone", "Of times that name none, such as Europe/Berlin.", "ZONE")
    ] = None
    header: Annotated[
        str | None, flag("header", "The headings of a table that has none.", "HEADING,...")
    ] = None
    results: Annotated[
        list[str] | None,
        flag("result", "What a result means: white, black, draw or unplayed.", "TEXT=MEANING"),
    ] = None
    partners: Annotated[
        str | None, flag("partners", "What separates a side's players in one cell.", "TEXT")
    ] = None
    encoding: Annotated[str, flag("encoding", "Such as cp1252.", "NAME", show_default="UTF-8")] = (
        Options.encoding
    )

    def options(self) -> Options:
        event_type = self.event_type.strip().lower() if self.event_type else None
        constants = field_values("--set", self.constants)
        columns: dict[str, list[str]] = {}
        for text in self.column or ():
            ((name, heading),) = field_values("--column", [text]).items()
            columns.setdefault(name, []).append(heading)
        zone = zone_named(self.time_zone.strip()) if self.time_zone else None
        if self.time_zone and zone is None:
            raise SettingError(
                f"There is no time zone {self.time_zone!r}. Write it as America/Chicago or +05:30."
            )
        if len(set(self.sheet or ())) > 1:
            raise SettingError(
                "--sheet is given more than once, and one sheet is read at a time. Import each by "
                "itself, the oldest first, or copy their rows into one sheet."
            )
        return Options(
            self.format,
            self.encoding,
            event_type,
            columns,
            constants,
            self.date_order,
            zone,
            self.header,
            dict(map(_result_meaning, self.results or ())),
            self.partners,
            self.lowest_wins,
            self.sheet[0] if self.sheet else None,
            self.unused or [],
        )


def _result_meaning(text: str) -> tuple[str, str]:
    written, equals, meaning = text.rpartition("=")
    if not equals or meaning.strip().lower() not in ("white", "black", "draw", "unplayed"):
        raise SettingError(f"--result got {text!r}. Write TEXT=white, black, draw or unplayed.")
    return written, meaning.strip().lower()


def field_values(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for text in given or ():
        field, equals, value = text.partition("=")
        if not equals:
            raise SettingError(f"{option} got {text!r}. Write it as FIELD=VALUE.")
        pairs[field.strip().lower()] = value.strip()
    return pairs


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turns each parameter of a dataclass type, such as `Where`, into its fields' options."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    parameters = [parameter for name, parameter in own.items() if name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in get_type_hints(group)})
        command(**given)

    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    gathering.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering
