"""Finds out who each request is from, before any route sees it."""

import base64
import binascii
import ipaddress
import re
from collections.abc import Sequence

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rating_worker.errors import SettingError
from rating_worker.web import failures, sessions
from rating_worker.web.access import Reach, Viewer, tokens_of
from rating_worker.web.logins import NO_TOKENS, is_token
from rating_worker.web.throttle import throttle_of

_HOST = re.compile(r"([a-z0-9_.-]+?|\[[0-9a-f:.]+\])\.?(?::\d{1,5})?")
_SET_BY_PROXIES = {"x-forwarded-for", "x-forwarded-host", "x-real-ip", "forwarded", "via"}
_WRONG_HOST = (
    "This server asks for no login, so it answers only to localhost and other loopback names. "
    "To use another name, give it to `rating-worker serve --allow-host NAME`."
)


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name.lower().rpartition(".")[2] == "localhost"


def host_names(given: Sequence[str]) -> set[str]:
    names = set()
    for text in " ".join(given).replace(",", " ").split():
        if not (match := _HOST.fullmatch(text.lower())):
            raise SettingError(
                f"--allow-host got {text!r}. Give a name such as ratings.example.org, with no "
                "scheme, path or wildcard."
            )
        names.add(match[1])
    return names


class Gate:
    def __init__(self, app: ASGIApp, visitors: Reach, other_hosts: set[str] | None) -> None:
        """With `other_hosts`, only those host names and loopback names are served.

        This stops DNS rebinding, where a site points its own name at 127.0.0.1 to read this server.
        """
        self._app, self._visitors, self._other_hosts = app, visitors, other_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            request = Request(scope)
            request.state.viewer = self._visitor(request)
            if not self._serves(request.headers.get("host", "")):
                app = JSONResponse({"detail": _WRONG_HOST}, 400)
            elif tokens_of(request) != NO_TOKENS:
                try:
                    request.state.viewer = await self._viewer(request)
                except HTTPException as refusal:
                    app = failures.explain(request, refusal)
        await app(scope, receive, send)

    def _visitor(self, request: Request) -> Viewer:
        # A proxy can bring anybody to a server on loopback.
        if not _SET_BY_PROXIES.isdisjoint(request.headers):
            return Viewer(min(self._visitors, Reach.PLAYERS))
        return Viewer(self._visitors)

    def _serves(self, host: str) -> bool:
        if self._other_hosts is None:
            return True
        match = _HOST.fullmatch(host.lower())
        return bool(match and (is_loopback(match[1]) or match[1] in self._other_hosts))

    async def _viewer(self, request: Request) -> Viewer:
        tokens = tokens_of(request)
        scheme, _, value = request.headers.get("authorization", "").partition(" ")
        # Browsers add Basic credentials to forms that other sites post, so Basic may only read.
        is_bearer = scheme.lower() == "bearer"
        if not is_bearer and (session := await sessions.current(request)):
            return Viewer(Reach.EVERYTHING, True, session.name, session.form_key)
        if not (is_bearer or (scheme and tokens.has_login)):
            return self._visitor(request)
        given = _secret(scheme.lower(), value.encode("latin-1").strip())
        member, is_reader = tokens.staff_member(given), is_token(given, tokens.read)
        is_writer = is_bearer and is_token(given, tokens.write)
        await throttle_of(request).take_turn(request, given, bool(member or is_reader or is_writer))
        if member or is_reader:
            staff = member[0] if member and is_bearer else None
            return Viewer(Reach.EVERYTHING, True, staff, is_writer=is_writer)
        reach = self._visitor(request).reach
        return Viewer(reach, is_writer=is_writer, has_wrong_token=tokens.has_login)


def _secret(scheme: str, value: bytes) -> bytes:
    try:
        if scheme == "basic":
            return base64.b64decode(value).partition(b":")[2]
    except binascii.Error:
        return b""
    return value if scheme == "bearer" else b""
