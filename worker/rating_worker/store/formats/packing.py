"""Zstandard, as all stored rows and pages use it."""

import threading

import zstandard


class _Zstandard(threading.local):
    """Kept per thread: each costs as much to make as to run on a page, and is not thread-safe."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


zstd = _Zstandard()
