"""Puts the web server together."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from rating_worker.store.realm import Realm
from rating_worker.web import api, failures, pages
from rating_worker.web.headers import CommonHeaders, origins_of


def create_app(realm: Realm, public: bool, origins: Sequence[str] = ()) -> FastAPI:
    # The framework's docs would load from another host, and a redirect would lose a proxy's path.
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
    for kind in failures.KINDS:
        app.add_exception_handler(kind, failures.explain)
    app.add_middleware(CommonHeaders, origins_of(origins))
    return app
