"""What a worker shows of itself over HTTP: metrics, liveness and readiness."""

import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from rating_worker.errors import SettingError
from rating_worker.ledger.state import CLASSES, OUTCOMES
from rating_worker.queries.survey import LEFTOVERS, LOSSES

# Longer than any one turn of the loop can take while Redis merely times out.
STUCK_SECONDS = 30.0


class Monitor:
    def __init__(self, realm: str) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str) -> Counter:
            return Counter(f"rating_{name}", meaning, ["realm"], registry=registry).labels(realm)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"rating_{name}", meaning, ["realm"], registry=registry).labels(realm)

        # Counters are of this process, so add them up over a realm's workers. Gauges are of the
        # realm, and every worker reports them.
        self._realm = realm
        self._entries = Counter(
            "rating_entries", "Entries committed", ["realm", "class", "outcome"], registry=registry
        )
        for outcome in OUTCOMES:
            self._entries_of(outcome)  # so that each is there from the first scrape
        self._dead_letters = counter("dead_letters", "Entries rejected")
        self.lost_races = counter("lost_races", "Times that another commit came first")
        self.lost_entries = counter("lost_entries", "Entries removed from the log unread")
        self.log_restarts = counter("log_restarts", "Times that the log was deleted and made again")
        self.redis_failures = counter("redis_failures", "Times that Redis was down or refused")
        self.healings = counter("healings", "Times that Redis was brought back from the database")
        self.lag_entries = gauge("lag_entries", "Entries not yet applied")
        self.lag_seconds = gauge("lag_seconds", "Age of the oldest entry not yet applied")
        self.active = gauge("active", "1 while this worker commits, 0 while it stands by")
        gauge("ready", "1 while Redis and the database answer this worker").set_function(
            lambda: self.ready
        )
        self.rejecting = gauge("rejecting", "1 if an entry was rejected in the last 15 minutes")
        self._problems = Gauge(
            "rating_problem", "1 while `status` warns of this", ["realm", "kind"], registry=registry
        )
        self.show_problems(set())
        self.batch_seconds = Histogram(
            "rating_batch_seconds",
            "Time from having read a batch to its commit",
            ["realm"],
            registry=registry,
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
        ).labels(realm)
        self.ready = False
        # Why this worker is not rating, while it is not ready.
        self.failure = "not started yet"
        self.on_replica_since: float | None = None
        self._turned_at = time.monotonic()

    def turn(self) -> None:
        self._turned_at = time.monotonic()

    @property
    def needs_restart(self) -> str | None:
        """Why to restart the worker, if at all. A restart does not mend a down or full store."""
        now, on_replica_since = time.monotonic(), self.on_replica_since
        if now - self._turned_at >= STUCK_SECONDS:
            return "the loop is stuck"
        if on_replica_since is not None and now - on_replica_since >= STUCK_SECONDS:
            return "the address of Redis keeps leading to a replica"
        return None

    def show_problems(self, kinds: set[str]) -> None:
        for kind in (*LOSSES, *LEFTOVERS):
            self._problems.labels(self._realm, kind).set(kind in kinds)

    def _entries_of(self, outcome: str) -> Counter:
        labels = (outcome, "applied") if outcome in CLASSES else ("none", outcome)
        return self._entries.labels(self._realm, *labels)

    def count(self, before: Mapping[str, int], after: Mapping[str, int]) -> None:
        for outcome, total in after.items():
            if more := total - before.get(outcome, 0):
                self._entries_of(outcome).inc(more)
        self._dead_letters.inc(after["rejected"] - before["rejected"])

    @contextmanager
    def serving(self, address: str) -> Iterator[None]:
        host, _, port = address.rpartition(":")
        host = host.strip("[]") or "127.0.0.1"

        class Listener(ThreadingHTTPServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        try:
            listener = Listener((host, int(port)), _handler(self))
        except (OSError, ValueError, OverflowError) as error:
            raise SettingError(
                f"Cannot listen on {address!r} ({error}). Give --http a free HOST:PORT."
            ) from None
        with listener:
            threading.Thread(target=listener.serve_forever, args=[0.1], daemon=True).start()
            try:
                yield
            finally:
                listener.shutdown()


def _handler(monitor: Monitor) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            content_type = "text/plain"
            match self.path.partition("?")[0]:
                case "/metrics":
                    encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                    status, body = 200, encode(monitor.registry)
                case "/healthz" | "/readyz" if reason := monitor.needs_restart:
                    status, body = 503, f"{reason}\n".encode()
                case "/healthz" | "/readyz" as path if not monitor.ready:
                    status = 200 if path == "/healthz" else 503
                    body = f"alive, but not rating: {monitor.failure}\n".encode()
                case "/healthz" | "/readyz":
                    status, body = 200, b"ok\n"
                case _:
                    status, body = 404, b"try /metrics, /healthz or /readyz\n"
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes come every few seconds, and would drown the worker's own log."""

    return Handler
