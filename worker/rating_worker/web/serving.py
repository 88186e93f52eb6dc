"""Listens on a port, with one process or several."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import wait

import uvicorn
from starlette.types import ASGIApp

from rating_worker.errors import RatingError, SettingError

# Room for a call to /v1/standings with the most ids, all of the longest kind.
_LONGEST_REQUEST_BYTES = 256 * 1024


def serve_forever(
    app: ASGIApp, host: str, port: int, on_ready: Callable[[str], None], processes: int = 1
) -> None:
    """With several processes, the app must not have reached Redis yet: each makes its own link."""
    ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host or "127.0.0.1", port), family=socket.AF_INET6 if ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise SettingError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Give another --host or --port."
        ) from None
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        h11_max_incomplete_event_size=_LONGEST_REQUEST_BYTES,
    )
    with listener:
        # Connections inherit this. Without it, each reply on a kept one waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port = listener.getsockname()[:2]
        on_ready(f"http://{f'[{host}]' if ipv6 else host}:{port}/")
        if processes == 1:
            uvicorn.Server(config).run([listener])
        else:
            _serve_in_processes(config, listener, processes)


def _serve_in_processes(config: uvicorn.Config, listener: socket.socket, count: int) -> None:
    """They all end if one does, so that whatever restarts `serve` gets to know."""
    if "fork" not in multiprocessing.get_all_start_methods():
        raise SettingError("--processes needs Linux or macOS. Run one `serve` for each core.")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=_serve_as_child, args=(config, listener)) for _ in range(count)]
    try:
        for child in children:
            child.start()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        wait([child.sentinel for child in children])
    finally:
        running = multiprocessing.active_children()
        for process in running:
            process.terminate()
        for process in running:
            process.join()
    raise RatingError("One of the server's processes ended, so the others were stopped.")


def _serve_as_child(config: uvicorn.Config, listener: socket.socket) -> None:
    server, parent = uvicorn.Server(config), multiprocessing.parent_process()
    assert parent

    def end_with_parent() -> None:
        parent.join()
        server.should_exit = True

    # Out of reach of Ctrl-C, which the parent passes on.
    os.setpgid(0, 0)
    threading.Thread(target=end_with_parent, daemon=True).start()
    server.run([listener])
