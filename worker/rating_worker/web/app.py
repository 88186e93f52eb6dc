"""Puts the web server together."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from rating_worker.store.state.realm import Realm
from rating_worker.web import access, api, changes, events, failures, game, matchmaking, pages
from rating_worker.web.access import NO_TOKENS, Tokens
from rating_worker.web.api_page import add_api_page
from rating_worker.web.headers import CommonHeaders, origins_of
from rating_worker.web.waiting import WaitingRoom


def create_app(
    realm: Realm, public: bool, origins: Sequence[str] = (), tokens: Tokens = NO_TOKENS
) -> FastAPI:
    # The framework's docs would load from another host, and a redirect would lose a proxy's path.
    app = FastAPI(
        title="rating-worker",
        version=version("rating-worker"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.realm, app.state.public = realm, public
    app.state.tokens, app.state.waiting_room = tokens, WaitingRoom(realm)
    guarded = bool(tokens.read) and not public
    for router in (api.for_everyone, pages.for_everyone):
        app.include_router(router, **(access.FOR_EVERYONE if guarded else {}))
    for router in (
        ()
        if public
        else (api.internal, changes.internal, game.internal, matchmaking.internal, pages.internal)
    ):
        app.include_router(router, **(access.FOR_READERS if guarded else {}))
    if tokens.write and not public:
        app.include_router(events.router, **access.FOR_WRITERS)
    add_api_page(app)
    app.mount("/static", StaticFiles(packages=[("rating_worker.web", "static")]))
    for kind in failures.KINDS:
        app.add_exception_handler(kind, failures.explain)
    app.add_middleware(CommonHeaders, origins_of(origins))
    return app
