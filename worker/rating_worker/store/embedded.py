"""A private Redis or Valkey server, for as long as a `with` block lasts."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rating_worker.errors import RatingError, SettingError, Unavailable
from rating_worker.store.address import parse_address
from rating_worker.store.files import sole_use_of
from rating_worker.store.server import Server

_LOOPBACK = "127.0.0.1"
_LOG = "server.log"


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


@contextmanager
def embedded_server(
    directory: Path, url: str, while_waiting: Callable[[], None] = lambda: None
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
        "logfile": _LOG,
        "requirepass": address.options.get("password", ""),
    }
    with sole_use_of(directory, "embedded server") as lock:
        while True:
            with _running(program, settings, directory, lock) as process:
                if _comes_up(process, url, while_waiting):
                    yield
                    return
            if not drop_torn_write(program, directory):
                raise RatingError(f"The embedded server did not start. See {directory / _LOG}.")


def drop_torn_write(program: str, directory: Path) -> bool:
    """If that is why the server has just refused to start. Nobody was told of that write.

    Any other damage is left alone, since the checker would drop all that follows it.
    """
    log, folder = directory / _LOG, directory / "appendonlydir"
    manifest = folder / "appendonly.aof.manifest"
    if not (log.exists() and manifest.exists()):
        return False
    # Each line is "file NAME ...". Valkey 9.1's checker cannot be given the manifest itself.
    newest = manifest.read_text().rpartition("file ")[2].partition(" ")[0]
    last_words = log.read_text(errors="replace").rstrip().rpartition("\n")[2]
    if f"Unexpected end of file reading the append only file {newest}." not in last_words:
        return False
    size = (folder / newest).stat().st_size
    with log.open("ab") as output:
        # Under this name, the server's program is the checker.
        command = ["redis-check-aof", "--fix", newest]
        subprocess.run(
            command, executable=program, cwd=folder, input=b"y\n", stdout=output, stderr=output
        )
    return (folder / newest).stat().st_size < size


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
