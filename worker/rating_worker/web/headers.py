"""What every answer has in common: its headers, HEAD, and the origins that may read the API."""

import re
from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rating_worker.errors import SettingError

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; base-uri 'none'"),
    (b"x-content-type-options", b"nosniff"),
    # Ratings move, and an upgrade changes the style sheet along with the pages.
    (b"cache-control", b"no-cache"),
]
_ORIGIN = re.compile(r"(https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)/?")


def origins_of(given: Sequence[str]) -> list[str]:
    """As a browser writes them, or it would never match."""
    origins = []
    for text in " ".join(given).replace(",", " ").split():
        if not (match := _ORIGIN.fullmatch(text.lower())):
            raise SettingError(
                f"--allow-origin got {text!r}. Name each site by its scheme and host, with no "
                "path or wildcard, such as https://example.org."
            )
        origins.append(match[1].removesuffix(":443" if match[1].startswith("https") else ":80"))
    return origins


class CommonHeaders:
    """Plain ASGI: the framework's own kind of middleware costs more than most routes do."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = self._api = app
        if origins:
            self._api = CORSMiddleware(app, origins, ["GET", "HEAD"], ["Authorization"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                message["headers"] = [
                    *message["headers"],
                    *(h for h in _HEADERS if h[0] not in own),
                ]
            await send(message)

        if scope.get("method") == "HEAD":
            # A copy, since the server goes by the original when it leaves the body out.
            scope = {**scope, "method": "GET"}
        app = self._api if scope.get("path", "").startswith("/v1/") else self._app
        await app(scope, receive, send_with_headers)
