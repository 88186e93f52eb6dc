"""Turns every failure into a status and a sentence, for a programmer or for a visitor."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from rating_worker.errors import NotFound, RatingError, SettingError
from rating_worker.web.access import tokens_of, viewer_of
from rating_worker.web.rendering import render

_UNAVAILABLE = "Ratings cannot be read just now. Try again shortly."
_FOR_VISITORS = {
    401: ("Sign in to see this", "This page is for the site's staff."),
    403: ("Not open to visitors", "This page is for the site's staff."),
    404: ("Not found", "There is nothing at this address."),
    405: ("Not possible", "This address does not take such a request."),
    422: ("Broken link", "This link is incomplete, mistyped or out of date."),
    503: ("Not available just now", _UNAVAILABLE),
}


class Missing(NotFound):
    """A `NotFound` whose message is written for visitors, and is shown on the error page."""


class NotYet(Missing):
    """A `Missing` for something that may soon exist, so the error page refreshes itself."""


@contextmanager
def missing(message: str) -> Iterator[None]:
    """Turns a `NotFound` in the block into a `Missing` with this message for the visitor."""
    try:
        yield
    except NotFound:
        raise Missing(message) from None


def explain(request: Request, error: Exception) -> Response:
    status, detail = _for_programmers(request, error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if "GET" in headers.get("Allow", ""):
        headers["Allow"] = "GET, HEAD"
    if status == 503:
        # The full message names internal hosts, and perhaps a player.
        structlog.get_logger().warning("not_available", cause=type(error).__name__)
        detail = detail if viewer_of(request).sees_everything else _UNAVAILABLE
    if request.url.path.startswith("/v1"):
        return JSONResponse({"detail": detail}, status, headers)
    title, message = _FOR_VISITORS.get(status, ("Not available", detail))
    passing, is_new = status == 503 or isinstance(error, NotYet), False
    if isinstance(error, Missing):
        message = str(error)
    elif isinstance(error, NotFound):
        title, message = "No ratings yet", "No game has been rated here yet."
        passing = is_new = True
    elif status == 401:
        message += " Sign in above." if tokens_of(request).staff else " Reload it to sign in."
    elif status == 403 and request.method == "POST":
        title, message = "Form refused", detail
    facts = {"title": title, "message": message, "passing": passing, "is_new": is_new}
    response = render(request, "error.html", status, **facts)
    response.headers.update(headers)
    return response


def _for_programmers(request: Request, error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][1]}: {problem['msg']}" for problem in error.errors())
        return 422, f"{'; '.join(problems)}."
    if isinstance(error, HTTPException):
        allowed = (error.headers or {}).get("Allow", "GET")
        words = {404: _no_such_route(request), 405: f"Only {allowed} is served here."}
        return error.status_code, words.get(error.status_code, error.detail)
    if isinstance(error, NotFound | SettingError):
        return 404 if isinstance(error, NotFound) else 422, str(error)
    return 503, str(error)


def _no_such_route(request: Request) -> str:
    if not request.url.path.startswith("/v1"):
        return "There is nothing at this address."
    alike = get_close_matches(request.url.path, request.app.openapi()["paths"], 1, 0.75)
    guess = f" Did you mean {alike[0]}?" if alike else ""
    return f"There is nothing at this address.{guess} Ids go in the query. /docs lists every route."


KINDS = (RatingError, RequestValidationError, HTTPException)
