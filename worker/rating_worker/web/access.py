"""Who may read more than the boards, and who may append. No token is ever logged or shown."""

import base64
import binascii
import hashlib
import hmac
import os
from dataclasses import dataclass
from typing import Any, Self

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

READ_VARIABLE = "RATING_READ_TOKEN"
WRITE_VARIABLE = "RATING_WRITE_TOKEN"


@dataclass(frozen=True, repr=False)
class Tokens:
    """Empty where none is set."""

    read: str = ""
    write: str = ""

    @classmethod
    def from_environment(cls) -> Self:
        # Not from flags, which `ps` shows. A secret that came from a file often ends in a newline.
        return cls(*(os.environ.get(name, "").strip() for name in (READ_VARIABLE, WRITE_VARIABLE)))


NO_TOKENS = Tokens()


def is_public(request: Request) -> bool:
    """Whether this request gets only what `--public` serves."""
    token = _tokens(request).read
    return bool(request.app.state.public or (token and not _carries(request, token, basic=True)))


async def _require_reader(request: Request) -> None:
    if is_public(request):
        raise HTTPException(
            401,
            f"Send the server's {READ_VARIABLE}, as a bearer token or as a Basic password.",
            # Basic, so that a browser asks for it.
            {"WWW-Authenticate": 'Basic realm="ratings", charset="UTF-8"'},
        )


async def _refuse_wrong_token(request: Request) -> None:
    """A wrong token must not quietly get the public view, and `around` looks a player up."""
    if "authorization" in request.headers or "around" in request.query_params:
        await _require_reader(request)


async def _require_writer(request: Request) -> None:
    # Never Basic, which a browser would add to a form that another site posts.
    if not _carries(request, _tokens(request).write, basic=False):
        raise HTTPException(
            401,
            f"Send the server's {WRITE_VARIABLE} in the header `Authorization: Bearer TOKEN`.",
            {"WWW-Authenticate": "Bearer"},
        )


def _guard(*checks: Any) -> dict[str, Any]:
    refusal = {"description": "The token is wrong or missing"}
    return {"dependencies": [Depends(check) for check in checks], "responses": {401: refusal}}


# Arguments for `include_router`. HTTPBearer only tells the OpenAPI document.
FOR_EVERYONE = _guard(_refuse_wrong_token)
FOR_READERS = _guard(_require_reader, HTTPBearer(scheme_name=READ_VARIABLE, auto_error=False))
FOR_WRITERS = _guard(_require_writer, HTTPBearer(scheme_name=WRITE_VARIABLE, auto_error=False))


def _tokens(request: Request) -> Tokens:
    tokens: Tokens = request.app.state.tokens
    return tokens


def _carries(request: Request, token: str, basic: bool) -> bool:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    given = value.encode("latin-1").strip()
    if basic and scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except binascii.Error:
            return False
    elif scheme.lower() != "bearer":
        return False
    # Digests have one length, so the time taken does not even tell the token's.
    digests = (hashlib.sha256(secret).digest() for secret in (given, os.fsencode(token)))
    return hmac.compare_digest(*digests)
