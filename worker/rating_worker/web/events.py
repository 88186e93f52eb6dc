"""`POST /v1/events`, for game servers that do not speak Redis."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from rating_schemas import GameJudged
from rating_worker.client.questions import ASKING
from rating_worker.errors import NoAnswer, RedisFailure, SettingError
from rating_worker.rules.match import Match
from rating_worker.web import posted
from rating_worker.web.api import Problem
from rating_worker.web.parameters import ServedRealm
from rating_worker.web.waiting import TOO_MANY, Wait, WaitingRoom, waiting_room
from rating_worker.wire.entries import Fields


class Appended(BaseModel):
    log_ids: list[str]


_PROBLEMS = {
    401: "The token is wrong or missing",
    408: f"The body took over {posted.BODY_SECONDS} s",
    413: f"The body is over {posted.LARGEST_BODY_BYTES:,} bytes",
    422: "An event is malformed, and none was appended",
    429: TOO_MANY,
    503: "Redis is down or refused. Send the events again.",
}
_EVENT = {"type": "object", "description": "An event, as its JSON Schema describes it."}
_EVENTS = {"type": "array", "items": _EVENT, "minItems": 1, "maxItems": posted.MOST_EVENTS}
_EXAMPLE = {
    "game_id": "g1",
    "white": "ana",
    "black": "ben",
    "result": "white",
    "rated": True,
    "half_moves": 41,
    "clock_seconds": 300,
    "ended_at": "2026-03-25T16:00:00Z",
}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": GameJudged, "description": "With `wait`: the game's answer"},
    202: {"model": Appended, "description": "All are in the log"},
    **{status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
}
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": {"anyOf": [_EVENT, _EVENTS]}, "example": _EXAMPLE}},
}

router = APIRouter(prefix="/v1")


@router.post("/events", responses=_RESPONSES, openapi_extra={"requestBody": _BODY})
async def events(request: Request, realm: ServedRealm, wait: Wait = None) -> Response:
    """Appends one event or a list, all or none. With `wait`, one game gets its answer."""
    beside: Fields = [] if wait is None else [*ASKING]
    if trace := request.headers.get("traceparent"):
        beside += b"traceparent", trace.encode()
    given = posted.read_events(await posted.read_body(request), beside)
    room = waiting_room(request)
    try:
        await posted.refuse_hopeless(realm, given)
        if wait is not None:
            return await _ask(room, given, wait)
        return _appended(await room.link.append_all_or_none([each.entry for each in given]))
    except RedisFailure as failure:
        advice = "Resend the request: a repeat counts once."
        return JSONResponse({"detail": f"{failure} {advice}"}, 503, {"Retry-After": "1"})


async def _ask(room: WaitingRoom, given: list[posted.Posted], seconds: float) -> Response:
    entry, game = given[0].entry, given[0].event
    if len(given) > 1 or not isinstance(game, Match):
        raise SettingError("wait: it takes one game.ended or game.corrected. Leave it out.")
    with room.place():
        try:
            answer = await room.link.asker.ask(entry, game.game_id, seconds, patient=False)
        except NoAnswer as late:
            return _appended([late.log_id])
    return Response(answer.model_dump_json(), media_type="application/json")


def _appended(log_ids: list[str]) -> Response:
    return JSONResponse({"log_ids": log_ids}, 202)
