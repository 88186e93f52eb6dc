"""Loopback ports that stay free while a server starts on them, or is down for a restart.

A port that the system picks will not do: while nothing listens on it, the system may pick it again.
"""

import socket
from contextlib import ExitStack

# Linux picks ports from 32768 up, and macOS from 49152.
_PORTS = range(20_000, 32_000)
_BLOCK = 100


def _listen(port):
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return None


def _unused_ports():
    """Listening on the first port of a block claims the rest, against tests that run beside."""
    with ExitStack() as claims:
        for first in _PORTS[::_BLOCK]:
            if claim := _listen(first):
                claims.enter_context(claim)
                for port in range(first + 1, first + _BLOCK):
                    if probe := _listen(port):
                        probe.close()
                        yield port


_UNUSED = _unused_ports()


def unused_port():
    return next(_UNUSED)
