"""Zstandard, as all stored rows and pages use it."""

import threading

import zstandard


class _Zstandard(threading.local):
    """Making either costs as much as a page does, and no two threads may share one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


zstd = _Zstandard()
