"""Decides which database a process uses for the realm."""

import threading
from pathlib import Path

import msgspec

from rating_worker.store.database.sql import Database
from rating_worker.store.database.url import SIGNPOST, Location, of_file, parse_url


class DatabaseNote(msgspec.Struct, frozen=True):
    """What the realm's head remembers of its database."""

    id: str
    # Without a password.
    url: str
    host: str
    # Whether the user chose the location, and so knows what to back up.
    is_named: bool


class DatabaseChoice:
    def __init__(self, given: str | None, default_file: Path, is_embedded: bool) -> None:
        self.given = parse_url(given) if given else None
        self.default_file, self._is_embedded = default_file, is_embedded
        # From the last head that named a database, so it is still known after Redis is emptied.
        self.remembered: DatabaseNote | None = None
        # A file with the URL of a database other than the default, for when Redis has lost it.
        self.signpost = default_file.with_suffix(SIGNPOST)
        self._opened: dict[Location, Database] = {}
        self._opening = threading.Lock()

    @property
    def location(self) -> Location:
        # An embedded server's folder may have been copied or moved, and holds its own database.
        if self.remembered and not (self._is_embedded and self.default_file.exists()):
            return self.given or parse_url(self.remembered.url)
        return self.given or self.without_redis

    @property
    def without_redis(self) -> Location:
        try:
            return parse_url(self.signpost.read_text())
        except OSError:
            return of_file(self.default_file)

    def is_named(self, location: Location) -> bool:
        if (note := self.remembered) and note.url == location.without_password:
            return bool(self.given) or self._is_embedded or note.is_named
        return bool(self.given) or self._is_embedded or location.file != self.default_file

    def open(self, location: Location) -> Database:
        with self._opening:
            if location not in self._opened:
                self._opened[location] = Database(location)
            return self._opened[location]

    def close(self) -> None:
        for database in list(self._opened.values()):
            database.close()
