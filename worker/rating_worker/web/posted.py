"""Turns the body of `POST /v1/events` into entries, or refuses it whole."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from rating_schemas import PlayerBanned, RulesetAdopted
from rating_schemas.fields import is_true
from rating_worker.errors import Rejected, SettingError
from rating_worker.ledger.fold import adopted_ruleset
from rating_worker.rules.classify import as_seen_by, classify
from rating_worker.rules.loading import load_ruleset
from rating_worker.rules.match import Match
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Fields, Parsed, Unreadable, parse

MOST_EVENTS = 500
LARGEST_BODY_BYTES = 2**20
DEEPEST_NESTING = 16
BODY_SECONDS = 10

# The most lenient ruleset: any field that it requires of a game, every other requires too.
_LEAST_DEMANDING = load_ruleset("elo")
_TOO_DEEP = f"body: nested more than {DEEPEST_NESTING} deep; leave out what ratings do not need."
_NO_REFUND = (
    "refund: player.banned refunds nothing. To ban and refund, send player_id and refund to "
    "POST /v1/ban, with a token of RATING_STAFF. Nothing was appended."
)


@dataclass(frozen=True)
class Posted:
    entry: Fields
    event: Parsed


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(
        413, f"The body is over {LARGEST_BODY_BYTES:,} bytes. Send fewer events at a time."
    )
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY_BYTES:
        raise too_large
    body = bytearray()
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LARGEST_BODY_BYTES:
                    raise too_large
        return bytes(body)
    raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} s. Send it again.")


def read_events(body: bytes, beside: Fields) -> list[Posted]:
    """Parses the body into log entries. The fields in `beside` are added to every entry."""
    try:
        given = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        if "recursion" in str(error):
            raise SettingError(_TOO_DEEP) from None
        raise SettingError(
            f"body: not JSON ({error}); send an event or a list, in UTF-8."
        ) from None
    objects = given if isinstance(given, list) else [given]
    if not 1 <= len(objects) <= MOST_EVENTS or not all(type(each) is dict for each in objects):
        raise SettingError(f"body: send one JSON object, or a list of 1 to {MOST_EVENTS} of them.")
    if _is_too_deep(given):
        raise SettingError(_TOO_DEEP)
    entries = [[b"data", to_json(each), *beside] for each in objects]
    posted = [Posted(entry, parse(entry)) for entry in entries]
    for each, sent in zip(posted, objects, strict=True):
        if isinstance(each.event, PlayerBanned) and is_true(sent.get("refund")):
            raise SettingError(_NO_REFUND)
    return posted


async def refuse_hopeless(realm: Realm, posted: list[Posted]) -> None:
    """Raises for an event that both the most lenient ruleset and the realm's would reject.

    An event that only the realm's ruleset rejects is left to the worker, which keeps a dead letter.
    """
    problems = [_problem(_LEAST_DEMANDING, each.event) for each in posted]
    if not any(problems):
        return
    # The realm's ruleset may ignore the type, or abort a short game that has no result.
    in_force = await run_in_threadpool(realm.head)
    for number, (each, problem) in enumerate(zip(posted, problems, strict=True), 1):
        if problem and (in_force.origin is None or _problem(in_force.ruleset, each.event)):
            which = f"Event {number} of {len(posted)}: " if len(posted) > 1 else ""
            raise SettingError(f"{which}{problem}. Nothing was appended.")


def _problem(ruleset: Ruleset, event: Parsed) -> str | None:
    try:
        if isinstance(event, Unreadable):
            if event.type not in ruleset.ignore_event_types:
                raise Rejected(event.error)
        elif isinstance(event, Match):
            classify(*as_seen_by(ruleset, event))
        elif isinstance(event, RulesetAdopted):
            adopted_ruleset(event)
    except Rejected as rejection:
        return str(rejection)
    return None


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    return bool(level)
