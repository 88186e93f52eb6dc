"""Puts the web server together, and turns every failure into a status and one sentence."""

import socket
from collections.abc import Awaitable, Callable
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from rating_worker.errors import NotFound, RatingError, SettingError
from rating_worker.store.realm import Realm
from rating_worker.web import api, pages

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}
# Room for a call to /v1/standings with the most ids, all of the longest kind.
_LONGEST_REQUEST_BYTES = 256 * 1024


def create_app(realm: Realm, public: bool) -> FastAPI:
    # The interactive docs would load from another host, and a redirect would lose a proxy's path.
    app = FastAPI(
        title="rating-worker",
        version=version("rating-worker"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.realm, app.state.public = realm, public
    for module in (api, pages):
        app.include_router(module.for_everyone)
        if not public:
            app.include_router(module.internal)
    app.mount("/static", StaticFiles(packages=[("rating_worker.web", "static")]))
    for kind in (RatingError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)

    @app.middleware("http")
    async def add_headers(
        request: Request, respond: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    return app


def _explain(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][1]}: {problem['msg']}" for problem in error.errors())
        status, message = 422, f"{'; '.join(problems)}."
    elif isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        message = "There is nothing at this address." if status == 404 else "Only GET is served."
    elif isinstance(error, NotFound | SettingError):
        status, message = 404 if isinstance(error, NotFound) else 422, str(error)
    elif request.app.state.public:
        # The full message names internal hosts, and perhaps a player.
        status, message = 503, "Ratings cannot be read just now. Try again shortly."
    else:
        status, message = 503, str(error)
    if request.url.path.startswith("/v1"):
        return JSONResponse({"detail": message}, status, headers)
    response = pages.render(request, "error.html", status, message=message)
    response.headers.update(headers or {})
    return response


def serve_forever(
    realm: Realm, host: str, port: int, public: bool, on_ready: Callable[[str], None]
) -> None:
    ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host or "127.0.0.1", port), family=socket.AF_INET6 if ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise SettingError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Give another --host or --port."
        ) from None
    config = uvicorn.Config(
        create_app(realm, public),
        log_level="warning",
        h11_max_incomplete_event_size=_LONGEST_REQUEST_BYTES,
    )
    with listener:
        # Connections inherit this. Without it, each reply on a kept one waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port = listener.getsockname()[:2]
        on_ready(f"http://{f'[{host}]' if ipv6 else host}:{port}/")
        uvicorn.Server(config).run([listener])
