"""Opens a file as its bytes, unpacked if its name says that they are packed."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import zstandard

from rating_worker.errors import RatingError

PACKED_ENDINGS = (".gz", ".zst")
# Small, since a few packed bytes can stand for many megabytes.
_PACKED_AT_ONCE = 1024
# As `zstd --long=31` needs, with which large collections of games are packed.
_LARGEST_WINDOW = 2**31


@contextmanager
def unpacked(raw: IO[bytes], name: str) -> Iterator["io.BufferedReader[Any]"]:
    source: Any = raw
    if name.lower().endswith(".gz"):
        source = gzip.GzipFile(fileobj=raw)
    elif name.lower().endswith(".zst"):
        source = _Zstandard(raw)
    try:
        yield io.BufferedReader(source)
    except (gzip.BadGzipFile, EOFError, zlib.error, zstandard.ZstdError) as error:
        kind = "Zstandard" if isinstance(source, _Zstandard) else "gzip"
        raise RatingError(f"{name} is not a whole {kind} file ({error}). Fetch it again.") from None


class _Zstandard(io.RawIOBase):
    """The library's own reader takes a file that was cut short for a whole one."""

    def __init__(self, raw: IO[bytes]) -> None:
        self._pieces = self._unpack(raw)
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._piece = self._piece or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size

    @staticmethod
    def _unpack(raw: IO[bytes]) -> Iterator[bytes]:
        unpacker = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW)
        frame, packed = None, b""
        while packed := packed or raw.read(_PACKED_AT_ONCE):
            frame = frame or unpacker.decompressobj()
            if piece := frame.decompress(packed):
                yield piece
            frame, packed = (None, frame.unused_data) if frame.eof else (frame, b"")
        if frame:
            raise EOFError("it ends too early")
