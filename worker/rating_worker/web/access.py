"""Who may see and do what."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from rating_worker.errors import SettingError
from rating_worker.store.state.realm import Realm
from rating_worker.web.logins import READ_VARIABLE, STAFF_VARIABLE, WRITE_VARIABLE, Tokens


class Reach(IntEnum):
    """How much a viewer may see. Each level includes the levels before it."""

    NOTHING = 0
    BOARDS = 1
    PLAYERS = 2
    EVERYTHING = 3


@dataclass(frozen=True)
class Viewer:
    """Who a request is from."""

    reach: Reach
    # Logged in with the read token or as staff. Only such a viewer is shown reasons and actors.
    has_login: bool = False
    # The staff member's name, if the viewer may make changes.
    staff: str | None = None
    # The CSRF key that the viewer's forms must carry, if they have signed in.
    form_key: str | None = None
    is_writer: bool = False
    has_wrong_token: bool = False

    @property
    def sees_players(self) -> bool:
        return self.reach >= Reach.PLAYERS

    @property
    def sees_everything(self) -> bool:
        return self.reach == Reach.EVERYTHING


def visitors_reach(visitors: str | None, public: bool, tokens: Tokens, is_local: bool) -> Reach:
    """Returns how much a request without a login may see."""
    if public and visitors not in (None, "boards"):
        raise SettingError(f"--public serves the boards, and --visitors says {visitors}. Give one.")
    if visitors:
        return Reach[visitors.upper()]
    if public or tokens.has_login:
        return Reach.BOARDS
    return Reach.EVERYTHING if is_local else Reach.PLAYERS


def cuts_names(realm: Realm) -> bool:
    head = realm.head()
    return bool(head.origin and head.ruleset.name_characters_on_board)


def viewer_of(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    return viewer


def tokens_of(request: Request) -> Tokens:
    tokens: Tokens = request.app.state.tokens
    return tokens


def _needing(reach: Reach) -> Callable[[Request], Awaitable[None]]:
    async def check(request: Request) -> None:
        viewer = viewer_of(request)
        # Player pages would reveal names that the ruleset shortens. Check this on each request,
        # since the realm may adopt such a ruleset at any time.
        if viewer.reach == Reach.PLAYERS >= reach and await asyncio.to_thread(
            cuts_names, request.app.state.realm
        ):
            viewer = request.state.viewer = replace(viewer, reach=Reach.BOARDS)
        # `around` looks a player up.
        is_look_up = "around" in request.query_params and tokens_of(request).has_login
        needed = max(reach, Reach.PLAYERS) if is_look_up else reach
        # A wrong token must not quietly get a visitor's view.
        if viewer.reach < needed or viewer.has_wrong_token:
            raise _login_needed(tokens_of(request))

    return check


def _login_needed(tokens: Tokens) -> HTTPException:
    if tokens.read:
        return HTTPException(
            401,
            f"Send the server's {READ_VARIABLE}, as a bearer token or as a Basic password.",
            # Basic, so that a browser asks for it.
            {"WWW-Authenticate": 'Basic realm="ratings", charset="UTF-8"'},
        )
    if tokens.staff:
        return _bearer_needed(f"a token of {STAFF_VARIABLE}")
    return HTTPException(
        403,
        "This is not open to visitors, and the server has no login. Whoever runs it can set "
        f"{STAFF_VARIABLE} or {READ_VARIABLE}, or change --visitors.",
    )


def _bearer_needed(which: str) -> HTTPException:
    detail = f"Send {which} in the header `Authorization: Bearer TOKEN`."
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _require_writer(request: Request) -> None:
    if not viewer_of(request).is_writer:
        raise _bearer_needed(f"the server's {WRITE_VARIABLE}")


async def _require_staff(request: Request) -> None:
    if not viewer_of(request).staff:
        raise _bearer_needed(f"a token of {STAFF_VARIABLE}")


async def _require_staff_token(request: Request) -> None:
    """Requires a bearer token. A browser also sends its cookie with other pages' requests."""
    if viewer_of(request).form_key:
        raise _bearer_needed(f"a token of {STAFF_VARIABLE}")
    await _require_staff(request)


def _guard(check: Any, variable: str | None) -> dict[str, Any]:
    # HTTPBearer checks nothing here. It only declares the token in the OpenAPI document.
    told = [HTTPBearer(scheme_name=variable, auto_error=False)] if variable else []
    return {
        "dependencies": [Depends(each) for each in (check, *told)],
        "responses": {401: {"description": "The token is wrong or missing"}} if variable else {},
    }


def up_to(reach: Reach, visitors: Reach, tokens: Tokens) -> dict[str, Any]:
    """Returns the arguments for `include_router` that let in only viewers with this reach."""
    if not tokens.has_login:
        return _guard(_needing(reach), None)
    variable = READ_VARIABLE if tokens.read else STAFF_VARIABLE
    return _guard(_needing(reach), variable if visitors < reach else None)


FOR_WRITERS = _guard(_require_writer, WRITE_VARIABLE)
FOR_STAFF = _guard(_require_staff, STAFF_VARIABLE)
FOR_STAFF_TOKENS = _guard(_require_staff_token, STAFF_VARIABLE)
