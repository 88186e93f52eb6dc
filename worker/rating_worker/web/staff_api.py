"""The console's actions as routes of the API, for a site's own admin tool."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import quote

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import from_json

from rating_worker.analysis.export import all_about
from rating_worker.errors import SettingError
from rating_worker.store.state.realm import Realm
from rating_worker.web.access import viewer_of
from rating_worker.web.actions import ACTIONS, Action, Report
from rating_worker.web.api import PROBLEMS
from rating_worker.web.parameters import Id, ServedRealm
from rating_worker.web.posted import read_body

_STATUSES = {"queued": 202, "rejected": 409}

actions = APIRouter(
    prefix="/v1",
    responses={
        **PROBLEMS,
        202: {"model": Report, "description": "In the log, and a worker will apply it"},
        409: {"model": Report, "description": "Refused, whole or in part"},
    },
)
downloads = APIRouter(prefix="/v1", responses=PROBLEMS)


def _route(kind: type[Action]) -> Callable[[Request, Realm], Awaitable[Response]]:
    # It reads the body itself, since the framework would do so before it checks the token.
    async def act(request: Request, realm: ServedRealm) -> Response:
        try:
            given = from_json(await read_body(request), allow_inf_nan=False)
        except ValueError:
            given = None
        if not isinstance(given, dict):
            raise SettingError("body: send one JSON object, in UTF-8.")
        report = await asyncio.to_thread(kind.of(given).run, realm, viewer_of(request).staff)
        return JSONResponse(report.model_dump(), _STATUSES.get(report.outcome, 200))

    return act


for _name, _kind in ACTIONS.items():
    _body = {"application/json": {"schema": _kind.model_json_schema()}}
    actions.post(
        f"/{_name}",
        name=_name,
        description=_kind.__doc__,
        response_model=Report,
        openapi_extra={"requestBody": {"required": True, "content": _body}},
    )(_route(_kind))


@downloads.get("/export")
def export(realm: ServedRealm, id: Id) -> Response:
    """A player's standings, games and changes, as `export --player` gives them."""
    file = f"attachment; filename*=UTF-8''{quote(f'player-{id}.json', safe='')}"
    return Response(
        msgspec.json.encode(all_about(realm, id)),
        media_type="application/json",
        headers={"content-disposition": file},
    )
