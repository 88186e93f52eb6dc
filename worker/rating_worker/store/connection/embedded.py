"""A private Redis or Valkey server, for as long as a `with` block lasts."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread

from rating_worker.errors import RatingError, SettingError, Unavailable
from rating_worker.store.connection.address import parse_address
from rating_worker.store.connection.server import Server
from rating_worker.store.connection.torn_writes import SERVER_LOG, drop_torn_write
from rating_worker.store.files import sole_use_of

_LOOPBACK = "127.0.0.1"


def server_program() -> str | None:
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    # Absolute, since the server is started in another working directory.
    return found and str(Path(found).absolute())


def reserve_port() -> int:
    """A free port, which the system will not pick for another program while Redis starts."""
    with socket.create_server((_LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        # Closing first leaves the port in TIME_WAIT, where only an explicit bind can take it.
        with socket.create_connection((_LOOPBACK, port)):
            listener.accept()[0].close()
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
        _check_free(port)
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
                    f"The embedded server did not start. See {directory / SERVER_LOG}. If its "
                    "files are damaged, move appendonlydir away: the worker then heals it from "
                    "the realm's database."
                )


def _check_free(port: int) -> None:
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise RatingError(
            f"Cannot use port {port} ({error.strerror}). If Redis is there already, leave "
            "--embedded out. If it is another program, give another port in --redis."
        ) from None


@contextmanager
def _running(
    program: str, settings: dict[str, str], directory: Path, lock: int
) -> Iterator[subprocess.Popen[bytes]]:
    # Settings go by stdin, to keep the password off the process list. They are written before the
    # server starts, since a server that got none would listen on every interface.
    with TemporaryFile(dir=directory) as file, _group_that_ends_with_us() as group:
        for name, value in settings.items():
            escaped = "".join(f"\\x{byte:02x}" for byte in value.encode())
            file.write(f'{name} "{escaped}"\n'.encode())
        file.seek(0)
        process = subprocess.Popen(
            [program, "-"],
            cwd=directory,
            stdin=file,
            stdout=subprocess.DEVNULL,
            process_group=group,
            pass_fds=[lock],
        )
        try:
            yield process
        finally:
            process.terminate()
            process.wait()


@contextmanager
def _group_that_ends_with_us() -> Iterator[int]:
    """Yields a separate process group, so that Ctrl-C does not stop Redis before the worker."""
    # However this process ends, even by SIGKILL, the pipe closes and the shell stops its group.
    command = ["/bin/sh", "-c", "read _; kill -TERM 0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as shell:
        try:
            yield shell.pid
        finally:
            # A server that dies in an AOF rewrite leaves a child process, which ignores SIGTERM.
            with suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)


def _watch(process: subprocess.Popen[bytes], once_stopped: Callable[[], None]) -> None:
    process.wait()
    once_stopped()


def _comes_up(
    process: subprocess.Popen[bytes], url: str, while_waiting: Callable[[], None]
) -> bool:
    """Whether the server answers PING before it exits. Its port opens before its files load."""
    with closing(Server(url, any_key="")) as server:
        while process.poll() is None:
            with suppress(Unavailable):
                server.call("PING")
                return True
            while_waiting()
            time.sleep(0.02)
    return False
