"""What every answer has in common: its headers, HEAD, and the origins that may read the API."""

import re
from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rating_worker.errors import SettingError

_POLICY = b"default-src 'self'; img-src data:; base-uri 'none'; form-action 'self'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    # Ratings move, and an upgrade changes the style sheet along with the pages.
    (b"cache-control", b"no-cache"),
]
_AFTER_A_LOGIN = [(b"cache-control", b"no-store"), (b"x-frame-options", b"DENY")]
_ORIGIN = re.compile(r"(https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)/?")


def origins_of(given: Sequence[str]) -> list[str]:
    """Normalises the origins to the form that browsers send, since they are matched exactly."""
    origins = []
    for text in " ".join(given).replace(",", " ").split():
        if not (match := _ORIGIN.fullmatch(text.lower())):
            raise SettingError(
                f"--allow-origin got {text!r}. Name each site by its scheme and host, with no "
                "path or wildcard, such as https://example.org."
            )
        origins.append(match[1].removesuffix(":443" if match[1].startswith("https") else ":80"))
    return origins


def _secured(name: bytes, value: bytes, scope: Scope) -> tuple[bytes, bytes]:
    """Marks a cookie as `secure` if the request came over TLS, directly or through a proxy."""
    if name == b"set-cookie" and (
        scope["scheme"] == "https" or (b"x-forwarded-proto", b"https") in scope["headers"]
    ):
        return name, value + b"; secure"
    return name, value


class CommonHeaders:
    """Plain ASGI middleware, since Starlette's `BaseHTTPMiddleware` costs more than most routes."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = self._api = app
        if origins:
            self._api = CORSMiddleware(app, origins, ["GET", "HEAD"], ["Authorization"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = dict(_HEADERS)
                if (viewer := scope["state"].get("viewer")) and viewer.has_login:
                    headers.update(_AFTER_A_LOGIN)
                own = [_secured(name, value, scope) for name, value in message["headers"]]
                for name, _ in own:
                    headers.pop(name, None)
                message["headers"] = [*own, *headers.items()]
            await send(message)

        scope.setdefault("state", {})
        if scope.get("method") == "HEAD":
            # Copy the scope: the server must still see HEAD in the original, to omit the body.
            scope = {**scope, "method": "GET"}
        app = self._api if scope.get("path", "").startswith("/v1/") else self._app
        await app(scope, receive, send_with_headers)
