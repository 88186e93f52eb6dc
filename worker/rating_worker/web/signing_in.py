"""The routes behind the form in the pages' header."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from rating_worker.web import sessions
from rating_worker.web.access import tokens_of, viewer_of
from rating_worker.web.forms import own_sessions_form, own_sites_form
from rating_worker.web.rendering import render
from rating_worker.web.throttle import throttle_of

_OWN_PAGE = re.compile(r"[a-z]*(\?[ -~]*)?")

router = APIRouter(include_in_schema=False)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = await own_sites_form(request)
    given = form.get("token", "").strip().encode()
    page = form.get("page", "") if _OWN_PAGE.fullmatch(form.get("page", "")) else ""
    member = tokens_of(request).staff_member(given)
    await throttle_of(request).take_turn(request, given, member is not None)
    if member is None:
        message = "That is no staff token. Try again, or ask whoever runs this service for yours."
        return render(request, "error.html", 401, title="Not signed in", message=message, page=page)
    sessions.begin(request, *member)
    return RedirectResponse(f"./{page}", 303)


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    if viewer_of(request).form_key:
        await own_sessions_form(request)
        sessions.end(request)
    return RedirectResponse("./", 303)
