"""Turns every failure into a status and a sentence, for a programmer or for a visitor."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from rating_worker.errors import NotFound, RatingError, SettingError
from rating_worker.web.access import is_public
from rating_worker.web.rendering import render

_UNAVAILABLE = "Ratings cannot be read just now. Try again shortly."
_FOR_VISITORS = {
    401: ("Password needed", "This page is for the site's staff. Reload it to sign in."),
    404: ("Not found", "There is nothing at this address."),
    405: ("Not possible", "These pages can only be read."),
    422: ("Broken link", "This link is incomplete, mistyped or out of date."),
    503: ("Not available just now", _UNAVAILABLE),
}


class Missing(NotFound):
    """In words for a visitor."""


@contextmanager
def missing(message: str) -> Iterator[None]:
    """What a page says if the block does not find what the visitor asked for."""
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
        detail = _UNAVAILABLE if is_public(request) else detail
    if request.url.path.startswith("/v1"):
        return JSONResponse({"detail": detail}, status, headers)
    title, message = _FOR_VISITORS.get(status, ("Not available", detail))
    passing = status == 503
    if isinstance(error, Missing):
        message = str(error)
    elif isinstance(error, NotFound):
        title, message, passing = "No ratings yet", "No game has been rated here yet.", True
    response = render(request, "error.html", status, title=title, message=message, passing=passing)
    response.headers.update(headers)
    return response


def _for_programmers(request: Request, error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][1]}: {problem['msg']}" for problem in error.errors())
        return 422, f"{'; '.join(problems)}."
    if isinstance(error, HTTPException):
        allowed = (error.headers or {}).get("Allow", "GET")
        words = {404: "There is nothing at this address.", 405: f"Only {allowed} is served here."}
        return error.status_code, words.get(error.status_code, error.detail)
    if isinstance(error, NotFound | SettingError):
        return 404 if isinstance(error, NotFound) else 422, str(error)
    return 503, str(error)


KINDS = (RatingError, RequestValidationError, HTTPException)
