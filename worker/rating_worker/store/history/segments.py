"""An archive on disk: gzipped JSON Lines segments, and a manifest that lists their checksums."""

import base64
import gzip
import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import msgspec

from rating_worker.errors import NotFound, RatingError
from rating_worker.ledger.state import Origin
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.files import replacing, sync_folder
from rating_worker.store.formats import FORMAT_VERSION
from rating_worker.store.state.log import BATCH
from rating_worker.wire.entries import Entry, Fields, Shortened, size_of
from rating_worker.wire.ids import START, id_order

MANIFEST = "manifest.json"
# Left by an `erase` of version 0.2. It is the manifest once the realm has that erasure's mark.
NEXT_MANIFEST = "manifest.next.json"
# A segment that `erase` rewrote has that erasure's mark in its name.
_SEGMENT_FILE = re.compile(r"(\d{8})(-[0-9a-f]+)?\.jsonl\.gz")
_BATCH_BYTES = 2 * 2**20


class _Line(msgspec.Struct, omit_defaults=True):
    id: str
    # Names and values in turn, since a name may repeat. In base64 if any of them is not UTF-8.
    fields: list[str]
    base64: bool = False
    # The entry's true size in bytes, if `fields` holds only part of it.
    shortened_from: int = 0


class Segment(msgspec.Struct, frozen=True):
    file: str
    sha256: str
    entries: int
    first_id: str
    last_id: str
    # The size of the entries' fields, uncompressed.
    bytes: int
    shortened: int = 0


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT_VERSION
    realm: str
    in_stream: str
    out_stream: str
    origin: Origin
    # Entries that the realm applied, but that had left the log before they could be archived.
    missing: int = 0
    # Entries that left the log before the realm read them.
    lost: int = 0
    # The state's size in Redis, so that a restore can check for room.
    state_bytes: int = 0
    # What the realm had offloaded, so that a restore keeps that out of Redis.
    offloaded: Offloaded | None = None
    segments: list[Segment] = []

    @property
    def entries(self) -> int:
        return sum(segment.entries for segment in self.segments)

    @property
    def shortened(self) -> int:
        return sum(segment.shortened for segment in self.segments)

    @property
    def first_id(self) -> str | None:
        return self.segments[0].first_id if self.segments else None

    @property
    def last_id(self) -> str:
        return self.segments[-1].last_id if self.segments else START


class _Versioned(msgspec.Struct):
    format: int


_encode_line_into = msgspec.json.Encoder().encode_into
_decode_line = msgspec.json.Decoder(_Line).decode


class Archive:
    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self.directory = directory
        self.manifest = manifest

    @classmethod
    def open(cls, directory: Path, manifest_name: str = MANIFEST) -> "Archive":
        path = directory / manifest_name
        try:
            text = path.read_bytes()
            if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT_VERSION:
                raise RatingError(
                    f"{directory} is in format {version}, and this version reads up to "
                    f"{FORMAT_VERSION}. Upgrade rating-worker."
                )
            manifest = msgspec.json.decode(text, type=Manifest)
            manifest.origin.ruleset.fingerprint()
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(
                f"{path} does not exist. Give the folder that `rating-worker archive` wrote."
            ) from None
        except (msgspec.DecodeError, ValueError):
            raise RatingError(f"{path} is damaged. Put it back from a backup.") from None
        return cls(directory, manifest)

    def check(self) -> None:
        """Raises an error that names every missing or damaged segment."""
        problems = []
        for number, segment in enumerate(self.manifest.segments, 1):
            path, name = self.directory / segment.file, _SEGMENT_FILE.fullmatch(segment.file)
            if not name or int(name[1]) != number:
                problems.append(f"{_file_name(number)} is missing from the manifest")
                break
            if not path.is_file():
                problems.append(f"{path.name} is missing")
            elif _checksum(path) != segment.sha256:
                problems.append(f"{path.name} is damaged")
        if problems:
            raise RatingError(
                f"In the archive {self.directory}, {', '.join(problems)}. "
                "Nothing was changed. Put it back from a backup."
            )

    def batches(self, after: str = START) -> Iterator[list[Entry]]:
        for segment in self.manifest.segments:
            if id_order(segment.first_id) > id_order(after):
                yield from _read(self.directory / segment.file)
            elif id_order(segment.last_id) > id_order(after):
                for batch in _read(self.directory / segment.file):
                    if later := [entry for entry in batch if id_order(entry[0]) > id_order(after)]:
                        yield later

    def append(self, entries: Iterable[Entry]) -> None:
        self.manifest.segments.append(self.write_segment(len(self.manifest.segments) + 1, entries))
        self.save_manifest()

    def entries_of(self, segment: Segment) -> Iterator[Entry]:
        return chain.from_iterable(_read(self.directory / segment.file))

    def write_segment(self, number: int, entries: Iterable[Entry], erasure: str = "") -> Segment:
        """Writes a segment and reads it back. It joins the archive once a manifest lists it."""
        path = self.directory / _file_name(number, erasure)
        written, count, size, first_id, last_id = hashlib.sha256(), 0, 0, "", ""
        shortened = 0
        with replacing(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            for last_id, fields in entries:
                line = _line(last_id, fields)
                packed.write(line)
                written.update(line)
                shortened += isinstance(fields, Shortened)
                count, size, first_id = count + 1, size + sum(map(len, fields)), first_id or last_id
        with gzip.open(path) as unpacked:
            if hashlib.file_digest(unpacked, "sha256").digest() != written.digest():
                raise RatingError(f"{path} did not read back as written. Check the disk.")
        return Segment(path.name, _checksum(path), count, first_id, last_id, size, shortened)

    def save_manifest(self) -> None:
        self.manifest.format = FORMAT_VERSION
        with replacing(self.directory / MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n")

    def settle(self) -> None:
        """Makes this manifest the folder's, and removes every segment that it does not list."""
        self.save_manifest()
        listed = {segment.file for segment in self.manifest.segments}
        for path in list(self.directory.iterdir()):
            name = path.name.removeprefix(".").removesuffix(".partial")
            if _SEGMENT_FILE.fullmatch(name) and path.name not in listed:
                path.unlink()
        (self.directory / NEXT_MANIFEST).unlink(missing_ok=True)
        sync_folder(self.directory)


def _file_name(number: int, erasure: str = "") -> str:
    return f"{number:08}{erasure and '-'}{erasure}.jsonl.gz"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(log_id: str, fields: Fields) -> bytearray:
    try:
        line = _Line(log_id, [field.decode() for field in fields])
    except UnicodeDecodeError:
        line = _Line(log_id, [base64.b64encode(field).decode() for field in fields], base64=True)
    if isinstance(fields, Shortened):
        line.shortened_from = size_of(fields)
    # In place, since a line may be megabytes long.
    text = bytearray()
    _encode_line_into(line, text)
    text += b"\n"
    return text


def _read(path: Path) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    with gzip.open(path) as lines:
        for text in lines:
            line = _decode_line(text)
            fields = list(map(base64.b64decode if line.base64 else str.encode, line.fields))
            if line.shortened_from:
                fields = Shortened(fields, line.shortened_from)
            batch.append((line.id, fields))
            size += len(text)
            if len(batch) == BATCH or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch
