"""The console's forms. Each is answered with a preview, which asks for a reason, then a report."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from rating_worker.errors import NotFound, RatingError, SettingError
from rating_worker.queries.reader import look
from rating_worker.store.state.realm import Realm
from rating_worker.web.access import viewer_of
from rating_worker.web.actions import ACTIONS, Action
from rating_worker.web.forms import Form, own_sessions_form
from rating_worker.web.names import Named, names
from rating_worker.web.parameters import ServedRealm
from rating_worker.web.rendering import render
from rating_worker.web.suspects import suspects_of

_CHANGES_SHOWN = 100
# The preview's form adds these fields itself, so they are not carried over from the first form.
_OF_THE_STEP = ("csrf", "confirmed", "reason", "event_id", "dry_run")

router = APIRouter(include_in_schema=False)


def _answer(request: Request, realm: Realm, kind: type[Action], form: Form) -> Response:
    carried = [(name, value) for name, value in form.multi_items() if name not in _OF_THE_STEP]
    given: dict[str, Any] = dict(carried)
    if "places" in form:
        given["places"] = form.getlist("places")
    reason, event_id = form.get("reason", "").strip(), form.get("event_id", "")
    is_confirmed = "confirmed" in form and bool(reason and event_id)
    # The preview creates the event id, so that confirming it twice counts once.
    event_id = event_id or secrets.token_hex(16)
    try:
        action = kind.of(
            given | {"reason": reason, "event_id": event_id, "dry_run": not is_confirmed}
        )
        report = action.run(realm, viewer_of(request).staff)
    except (SettingError, NotFound) as error:
        message = f"{error} Nothing was changed. Go back, and try again."
        code = 404 if isinstance(error, NotFound) else 422
        return render(request, "error.html", code, title="Not possible", message=message)
    shown, known = report.changes[:_CHANGES_SHOWN], dict[str, Named]()
    # What the worker has done must be told even if Redis fails just afterwards.
    with suppress(RatingError):
        known = look(realm, lambda reader: names(reader, (each.player_id for each in shown)))
    lacks_reason = "confirmed" in form and not is_confirmed
    return render(
        request,
        "action.html",
        422 if lacks_reason else 409 if report.errors else 200,
        action=action,
        report=report,
        shown=shown,
        names=known,
        carried=carried,
        lacks_reason=lacks_reason,
    )


def _route(kind: type[Action]) -> Callable[[Request, Realm], Awaitable[Response]]:
    async def act(request: Request, realm: ServedRealm) -> Response:
        form = await own_sessions_form(request)
        return await asyncio.to_thread(_answer, request, realm, kind, form)

    return act


for _name, _kind in ACTIONS.items():
    router.post(f"/{_name}")(_route(_kind))


@router.post("/look-again")
async def look_again(request: Request) -> Response:
    await own_sessions_form(request)
    suspects_of(request).forget()
    return RedirectResponse("suspects", 303)
