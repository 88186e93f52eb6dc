"""A private Redis or Valkey server, for as long as a `with` block lasts."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Thread

from rating_worker.errors import RatingError, SettingError, Unavailable
from rating_worker.store.address import parse_address
from rating_worker.store.files import sole_use_of
from rating_worker.store.server import Server
from rating_worker.store.torn_writes import SERVER_LOG, drop_torn_write

_LOOPBACK = "127.0.0.1"


def server_program() -> str | None:
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    # It is started in another folder.
    return found and str(Path(found).absolute())


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


@contextmanager
def embedded_server(
    directory: Path,
    url: str,
    while_waiting: Callable[[], None] = lambda: None,
    once_stopped: Callable[[], None] = lambda: None,
) -> Iterator[None]:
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
        # Redis's own repair leaves half a commit in the file, and applies it at the next start.
        "aof-load-truncated": "no",
        "save": "",
        "logfile": SERVER_LOG,
        "requirepass": address.options.get("password", ""),
    }
    with sole_use_of(directory, "embedded server") as lock:
        while True:
            with _running(program, settings, directory, lock) as process:
                if _comes_up(process, url, while_waiting):
                    Thread(target=_watch, args=[process, once_stopped], daemon=True).start()
                    yield
                    if process.returncode is None:
                        return
                    raise RatingError(
                        f"The embedded server has stopped. If {directory / SERVER_LOG} does not "
                        "say why, it was killed, perhaps for lack of memory. Mend that, and run "
                        "this again."
                    )
            if not drop_torn_write(directory):
                raise RatingError(
                    f"The embedded server did not start. See {directory / SERVER_LOG}, and "
                    '"Redis will not start" in docs/runbook.md.'
                )


@contextmanager
def _running(
    program: str, settings: dict[str, str], directory: Path, lock: int
) -> Iterator[subprocess.Popen[bytes]]:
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
        yield process
    finally:
        process.terminate()
        process.wait()


def _watch(process: subprocess.Popen[bytes], once_stopped: Callable[[], None]) -> None:
    process.wait()
    once_stopped()


def _comes_up(
    process: subprocess.Popen[bytes], url: str, while_waiting: Callable[[], None]
) -> bool:
    """Redis listens while it loads its files, so only an answer shows that it could."""
    with closing(Server(url, any_key="")) as server:
        while process.poll() is None:
            with suppress(Unavailable):
                server.call("PING")
                return True
            while_waiting()
            time.sleep(0.02)
    return False
