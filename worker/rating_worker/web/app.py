"""Puts the web server together."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.sessions import SessionMiddleware

from rating_worker.store.state.realm import Realm
from rating_worker.web import (
    access,
    api,
    changes,
    console,
    events,
    failures,
    game,
    matchmaking,
    pages,
    sessions,
    signing_in,
    staff_api,
)
from rating_worker.web.access import Reach
from rating_worker.web.api_page import add_api_page
from rating_worker.web.gate import Gate, host_names, is_loopback
from rating_worker.web.headers import CommonHeaders, origins_of
from rating_worker.web.logins import NO_TOKENS, Tokens
from rating_worker.web.suspects import SharedSuspects
from rating_worker.web.throttle import Throttle
from rating_worker.web.waiting import WaitingRoom

_ROUTERS: dict[Reach, list[APIRouter]] = {
    Reach.BOARDS: [api.of_boards, pages.of_boards],
    Reach.PLAYERS: [api.of_players, game.router, matchmaking.router, pages.of_players],
    Reach.EVERYTHING: [api.internal, changes.router, pages.internal],
}


def create_app(
    realm: Realm,
    public: bool,
    origins: Sequence[str] = (),
    tokens: Tokens = NO_TOKENS,
    *,
    visitors: str | None = None,
    host: str | None = None,
    allowed_hosts: Sequence[str] = (),
) -> FastAPI:
    """`host` is the address that the app will listen on, or None if it is called in-process."""
    # The framework's docs would load from another host, and a redirect would lose a proxy's path.
    app = FastAPI(
        title="rating-worker",
        version=version("rating-worker"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    tokens, other_hosts = NO_TOKENS if public else tokens, host_names(allowed_hosts)
    on_loopback = host is not None and is_loopback(host or "localhost")
    open_to = access.visitors_reach(visitors, public, tokens, on_loopback or host is None)
    state = app.state
    state.realm, state.tokens, state.waiting_room = realm, tokens, WaitingRoom(realm)
    state.throttle, state.ended_sessions, state.suspects = Throttle(), {}, SharedSuspects(realm)

    for reach in [Reach.BOARDS] if public else _ROUTERS:
        for router in _ROUTERS[reach]:
            app.include_router(router, **access.up_to(reach, open_to, tokens))
    if tokens.write:
        app.include_router(events.router, **access.FOR_WRITERS)
    if tokens.staff:
        app.include_router(signing_in.router)
        app.include_router(console.router, **access.FOR_STAFF)
        app.include_router(staff_api.downloads, **access.FOR_STAFF)
        app.include_router(staff_api.actions, **access.FOR_STAFF_TOKENS)
    add_api_page(app)
    app.mount("/static", StaticFiles(packages=[("rating_worker.web", "static")]))
    for kind in failures.KINDS:
        app.add_exception_handler(kind, failures.explain)

    is_open = open_to == Reach.EVERYTHING or not tokens.has_login
    checks_host = on_loopback and is_open and not public
    app.add_middleware(Gate, visitors=open_to, other_hosts=other_hosts if checks_host else None)
    if tokens.staff:
        # The cookie's signing key need not be secret: each session is signed with its owner's
        # token.
        cookie, seconds = f"ratings-{realm.name}", sessions.LIFETIME_SECONDS
        app.add_middleware(
            SessionMiddleware, secret_key=realm.name, session_cookie=cookie, max_age=seconds
        )
    app.add_middleware(CommonHeaders, origins=origins_of(origins))
    return app
