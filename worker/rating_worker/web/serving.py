"""Listens on a port, with one process or several."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from rating_worker.errors import SettingError

# Room for a call to /v1/standings with the most ids, all of the longest kind.
_LONGEST_REQUEST_BYTES = 256 * 1024


def serve_forever(
    make_app: Callable[[], ASGIApp],
    host: str,
    port: int,
    on_ready: Callable[[str], None],
    processes: int = 1,
) -> None:
    """Each of several processes makes its own app, so `make_app` must be fit for pickling."""
    # Build the app here even for several processes, so that a wrong setting is reported only once.
    app, ipv6 = make_app(), ":" in host
    try:
        listener = socket.create_server(
            (host or "127.0.0.1", port), family=socket.AF_INET6 if ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise SettingError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Give another --host or --port."
        ) from None
    config = uvicorn.Config(
        app if processes == 1 else partial(_in_child, make_app),
        factory=processes > 1,
        workers=processes,
        log_level="warning",
        access_log=False,
        h11_max_incomplete_event_size=_LONGEST_REQUEST_BYTES,
    )
    with listener:
        # Connections inherit this. Without it, each keep-alive reply waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port = listener.getsockname()[:2]
        on_ready(f"http://{f'[{host}]' if ipv6 else host}:{port}/")
        if processes == 1:
            uvicorn.Server(config).run([listener])
        else:
            Multiprocess(config, [listener]).run()


def _in_child(make_app: Callable[[], ASGIApp]) -> ASGIApp:
    def end_with_parent() -> None:
        """Stops this child when the parent dies, or the child would keep the port open."""
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    return make_app()
