"""The commands that keep running: the worker and the web server."""

import math
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import structlog

from rating_worker.cli.options import RULESET, Where, flag, ruleset_or_none, setting
from rating_worker.cli.output import configure_logging, note
from rating_worker.errors import RatingError, RedisFailure, SettingError
from rating_worker.store.connection.embedded import embedded_server
from rating_worker.worker.consume import Worker
from rating_worker.worker.settings import Settings

Host = Annotated[str, setting("host", "The address to serve on.", "HOST")]
Port = Annotated[int, setting("port", "The port to serve on.", "PORT", min=0, max=65535)]


def run(
    where: Where,
    ruleset: Annotated[
        str | None, setting("ruleset", "What a new realm starts with.", RULESET)
    ] = None,
    drain: Annotated[bool, setting("drain", "Exit once caught up.")] = False,
    embedded: Annotated[
        Path | None, setting("embedded", "Run a private Redis that keeps its data here.", "DIR")
    ] = None,
    http: Annotated[
        str | None, setting("http", "Serve /metrics, /healthz and /readyz.", "HOST:PORT")
    ] = None,
    keep_days: Annotated[
        float | None,
        setting("keep-days", "Drop older history from Redis.", "DAYS", min=0, max=36_500),
    ] = None,
    archive: Annotated[
        Path | None, flag("archive", "First hand the database what it lacks.", "DIR")
    ] = None,
    keep_changes_days: Annotated[
        float, setting("keep-changes-days", "How long to keep changes.", "DAYS", min=0, max=36_500)
    ] = Settings.keep_changes_days,
    max_changes: Annotated[
        int | None, setting("max-changes", "A hard cap on changes, read or not.", "N", min=1)
    ] = None,
    allow_eviction: Annotated[
        bool, setting("allow-eviction", "Run even though Redis may evict ratings.")
    ] = False,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        setting("log-level", "debug adds a line for each batch.", case_sensitive=False),
    ] = "info",
) -> None:
    """Rate the games in the log, and keep doing so.

    It saves each entry in the realm's database first, and heals Redis from there after any loss.
    Any number of workers may run on one realm: one works, and the others stand by.

    Examples:
      rating-worker run --ruleset elo
      rating-worker run --embedded ./data --http 127.0.0.1:9464
      rating-worker run --database postgresql://ratings@db/ratings --keep-days 30
      rating-worker run --drain
    """
    configure_logging(log_level)
    if math.isnan(keep_changes_days + (keep_days or 0)):
        raise SettingError("--keep-days and --keep-changes-days need a number, such as 30.")
    settings = Settings(
        ruleset_or_none(ruleset),
        drain,
        allow_eviction,
        keep_changes_days,
        max_changes,
        keep_days,
        archive,
    )
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        realm = where.open(embedded)
        worker = Worker(realm, settings)
        if http:
            stack.enter_context(worker.monitor.serving(http))
        if embedded:
            stack.enter_context(
                embedded_server(embedded, where.redis, worker.monitor.turn, worker.stop.set)
            )
        with realm:
            worker.run()
    structlog.get_logger().info("worker_stopped")


def serve(
    where: Where,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    public: Annotated[
        bool, setting("public", "Serve only the leaderboards and the rules.")
    ] = False,
    visitors: Annotated[
        Literal["nothing", "boards", "players"] | None,
        setting("visitors", "What needs no login.", case_sensitive=False),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        setting("allow-host", "A name to answer to besides localhost. Repeat it for more.", "NAME"),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        setting("allow-origin", "A site whose pages may read the API. Repeat it for more.", "URL"),
    ] = None,
    processes: Annotated[
        int, setting("processes", "How many cores to use.", "N", min=1, max=256)
    ] = 1,
) -> None:
    """Serve ratings as web pages and a JSON API.

    RATING_STAFF=maria:TOKEN,li:TOKEN opens the console to staff. RATING_READ_TOKEN reads
    everything, and RATING_WRITE_TOKEN adds POST /v1/events.

    With staff or a read token, visitors get the boards. With neither, they get every page on
    loopback, and boards and players on any other address.

    Examples:
      rating-worker serve
      rating-worker serve --visitors players --host 0.0.0.0 --port 8080 --processes 4
      rating-worker serve --public --allow-origin https://example.org
    """
    serve_realm(
        where,
        host,
        port,
        processes,
        public=public,
        origins=allow_origin or (),
        visitors=visitors,
        allowed_hosts=allow_host or (),
    )


def serve_realm(where: Where, host: str, port: int, processes: int = 1, **access: Any) -> None:
    """`access` is for `create_app`."""
    try:
        import rating_worker.web.app  # noqa: F401
        from rating_worker.web.access import cuts_names
        from rating_worker.web.serving import serve_forever
    except ModuleNotFoundError:
        raise RatingError(
            'Serving needs the extra "web". In the checkout, run: pip install ".[web]"'
        ) from None
    # The server starts while Redis is down too, and checks this again for each request.
    with where.open() as realm, suppress(RedisFailure):
        if access.get("visitors") == "players" and cuts_names(realm):
            raise SettingError(
                "This realm's ruleset shows only the start of each name, and players' pages "
                "would show it whole. Give --visitors boards, or take name_characters_on_board "
                "out of the ruleset."
            )
    with suppress(KeyboardInterrupt):
        app = partial(_app, where, host, access)
        serve_forever(app, host, port, lambda url: note(f"Serving {url} until Ctrl-C."), processes)


def _app(where: Where, host: str, access: dict[str, Any]) -> Any:
    from rating_worker.web.app import create_app
    from rating_worker.web.logins import Tokens

    configure_logging("warning")
    return create_app(where.open(), host=host, tokens=Tokens.from_environment(), **access)
