"""A private Redis or Valkey server, for as long as a `with` block lasts."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rating_worker.errors import RatingError, SettingError
from rating_worker.store.address import parse_address
from rating_worker.store.files import sole_use_of

_LOOPBACK = "127.0.0.1"
_START_SECONDS = 10.0


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


@contextmanager
def embedded_server(directory: Path, url: str) -> Iterator[None]:
    address = parse_address(url)
    host, port, _ = address.nodes[0]
    plain = not address.topology and not {"connection_class", "username"} & set(address.options)
    if not plain or host not in (_LOOPBACK, "localhost"):
        raise SettingError("--embedded needs a URL like redis://127.0.0.1:PORT. Change --redis.")
    program = server_program()
    if program is None:
        raise RatingError(
            "--embedded needs redis-server or valkey-server on PATH. Install one, for example "
            "with `apt-get install redis-server` or `brew install redis`."
        )
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise RatingError(
            f"Cannot use port {port} ({error.strerror}). If Redis is there already, leave "
            "--embedded out; else give another port in --redis."
        ) from None
    directory.mkdir(parents=True, exist_ok=True)
    settings = {
        "bind": _LOOPBACK,
        "port": str(port),
        "appendonly": "yes",
        # By default Redis acknowledges some writes before they are in the file.
        "appendfsync": "always",
        "save": "",
        "logfile": "server.log",
        "requirepass": address.options.get("password", ""),
    }
    with sole_use_of(directory, "embedded server") as lock:
        # Settings go by stdin, to keep the password off the process list. In a session of its own,
        # the server does not get the terminal's Ctrl-C before the worker has stopped.
        process = subprocess.Popen(
            [program, "-"],
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=[lock],
        )
        try:
            assert process.stdin
            with process.stdin:
                for name, value in settings.items():
                    escaped = "".join(f"\\x{byte:02x}" for byte in value.encode())
                    process.stdin.write(f'{name} "{escaped}"\n'.encode())
            _wait_until_listening(process, port, directory)
            yield
        finally:
            process.terminate()
            process.wait()


def _wait_until_listening(process: subprocess.Popen[bytes], port: int, directory: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((_LOOPBACK, port)) == 0:
                return
        time.sleep(0.02)
    raise RatingError(f"The embedded server did not start. See {directory / 'server.log'}.")
