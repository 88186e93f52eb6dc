"""Mends the append-only file of a server that a crash cut off in the middle of a write.

`redis-check-aof` will not do: it drops all that follows the first flaw, even acknowledged writes.
"""

import os
import re
import time
from pathlib import Path
from typing import BinaryIO

import structlog

from rating_worker.store.files import replacing

log = structlog.get_logger()

SERVER_LOG = "server.log"
_ANOTHER_COMMAND = re.compile(rb"\r\n\*\d+\r\n\$\d+\r\n[A-Za-z]+\r\n")


def drop_torn_write(directory: Path) -> bool:
    """Cuts off a torn write if that is why the server did not start. Returns whether it did.

    No client was told that this write had succeeded, so nothing acknowledged is lost.
    """
    server_log, folder = directory / SERVER_LOG, directory / "appendonlydir"
    manifest = folder / "appendonly.aof.manifest"
    if not (server_log.exists() and manifest.exists()):
        return False
    # Each line is "file NAME ...".
    newest = manifest.read_text().rpartition("file ")[2].partition(" ")[0]
    last_words = server_log.read_text(errors="replace").rstrip().rpartition("\n")[2]
    if f"Unexpected end of file reading the append only file {newest}." not in last_words:
        return False
    with (folder / newest).open("r+b") as file:
        start, last_command = _starts_of_unfinished_write_and_command(file)
        file.seek(start)
        torn = file.read()
        # A corrupt length earlier in the file also looks like a torn end, but commands follow it.
        if not torn or _ANOTHER_COMMAND.search(torn, last_command - start):
            return False
        copy = directory / f"torn-{time.time_ns()}.aof"
        with replacing(copy) as kept:
            kept.write(torn)
        file.truncate(start)
    log.warning("torn_write_dropped", bytes=len(torn), copy=str(copy))
    return True


def _starts_of_unfinished_write_and_command(file: BinaryIO) -> tuple[int, int]:
    size, open_since = os.fstat(file.fileno()).st_size, None
    while True:
        start, name = file.tell(), _next_command(file, size)
        if name is None:
            return (start if open_since is None else open_since), start
        if name == b"MULTI":
            open_since = start
        elif name == b"EXEC":
            open_since = None


def _next_command(file: BinaryIO, size: int) -> bytes | None:
    """Reads a command and returns its name, or None at the file's end. Redis checked the syntax."""
    if not (header := file.readline()).endswith(b"\n"):
        return None
    # A timestamp, under `aof-timestamp-enabled`.
    if header.startswith(b"#"):
        return b"#"
    parts = []
    for _ in range(int(header[1:])):
        line = file.readline()
        if not line.endswith(b"\n") or file.tell() + (length := int(line[1:]) + 2) > size:
            return None
        parts.append(file.read(length))
    return parts[0][:-2]
