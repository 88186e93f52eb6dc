"""Where a database is. No message quotes a URL, since it may hold a password."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import platformdirs

from rating_worker.errors import SettingError

VARIABLE = "RATING_DATABASE_URL"
GIVE_IT = f"Give it in --database or {VARIABLE}"
_POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")
_HOST = re.compile(r"(\[.*\]|[^:]*)(:\d*)?")
_SECRET_OPTIONS = ("password", "sslpassword")
SIGNPOST = ".url"
_ENDINGS = (".sqlite", SIGNPOST)


@dataclass(frozen=True)
class Location:
    url: str = field(repr=False)
    without_password: str
    # None for PostgreSQL.
    file: Path | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        place = self.without_password.partition("://")[2].partition("?")[0].rpartition("@")[2]
        return f"database {self.file or place}"


def of_file(file: Path) -> Location:
    url = f"sqlite:///{quote(str(file.absolute()))}"
    return Location(url, url, file.absolute())


def parse_url(url: str) -> Location:
    scheme, _, rest = url.strip().partition("://")
    rest, _, query = rest.partition("?")
    if scheme.lower() == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        return of_file(Path(unquote(rest[1:])))
    login, _, place = rest.rpartition("@")
    # After a stray @ / or ? in the password, part of it would be taken for the host, and shown.
    hosts = place.partition("/")[0].split(",")
    is_cut_short = re.search("[@/]", login) or not all(map(_HOST.fullmatch, hosts))
    if scheme.lower() not in _POSTGRESQL or not (rest or query) or is_cut_short:
        raise unusable()
    user, _, password = login.partition(":")
    options = [option for option in query.split("&") if option]
    public = [each for each in options if each.partition("=")[0] not in _SECRET_OPTIONS]
    secrets = [password, *(each.partition("=")[2] for each in options if each not in public)]
    return Location(
        f"postgresql://{rest}{query and '?'}{query}",
        f"postgresql://{user}{user and '@'}{place}{'?' * bool(public)}{'&'.join(public)}",
        secrets=tuple(form for each in secrets if each for form in (each, unquote(each))),
    )


def default_file(redis_address: str, realm: str) -> Path:
    # The digest keeps apart the names that differ only in case, or in what a file name cannot hold.
    digest = hashlib.sha256(f"{redis_address} {realm}".encode()).hexdigest()[:8]
    readable = re.sub("[^A-Za-z0-9.]+", "-", redis_address).strip("-")[:60]
    return Path(platformdirs.user_data_dir("rating-worker"), f"{readable}-{realm}-{digest}.sqlite")


def realms_in_data_folder(redis_address: str) -> list[str]:
    """The realms of this Redis that have a default file here, or a signpost to another database."""
    start, _, _ = default_file(redis_address, "\n").name.partition("\n")
    folder = default_file(redis_address, "").parent
    files = {it.with_suffix(".sqlite") for it in folder.glob(f"{start}*") if it.suffix in _ENDINGS}
    names = {file: file.stem.removeprefix(start).rpartition("-")[0] for file in files}
    return [name for file, name in names.items() if file == default_file(redis_address, name)]


def unusable() -> SettingError:
    return SettingError(
        "The database's URL is not usable. Write sqlite:///FILE or "
        "postgresql://USER:PASSWORD@HOST:PORT/NAME, and percent-encode any @ / or ? in the "
        "password."
    )
