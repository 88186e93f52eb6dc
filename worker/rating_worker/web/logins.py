"""The tokens that a server knows. No token is ever logged or shown."""

import hashlib
import hmac
import os
from dataclasses import dataclass
from typing import Self

from rating_schemas.fields import parse_label
from rating_worker.errors import SettingError

READ_VARIABLE = "RATING_READ_TOKEN"
WRITE_VARIABLE = "RATING_WRITE_TOKEN"
STAFF_VARIABLE = "RATING_STAFF"


@dataclass(frozen=True, repr=False)
class Tokens:
    """The server's tokens. A token that is not set is empty."""

    read: str = ""
    write: str = ""
    # (name, token) pairs. A name may have two tokens while one is replacing the other.
    staff: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        own = [token for _, token in self.staff]
        if len(set(own) - {self.read, self.write}) < len(own):
            raise SettingError(
                f"A token in {STAFF_VARIABLE} is also another's, or is the read or write token. "
                "Make one for each person, with `openssl rand -hex 32`."
            )

    @classmethod
    def from_environment(cls) -> Self:
        # Not from flags, which `ps` shows. A secret that came from a file often ends in a newline.
        names = READ_VARIABLE, WRITE_VARIABLE, STAFF_VARIABLE
        read, write, staff = (os.environ.get(name, "").strip() for name in names)
        entries = filter(str.strip, staff.split(","))
        return cls(read, write, tuple(_member(*each) for each in enumerate(entries, 1)))

    @property
    def has_login(self) -> bool:
        return bool(self.read or self.staff)

    def staff_member(self, given: bytes) -> tuple[str, str] | None:
        found = [member for member in self.staff if is_token(given, member[1])]
        return found[0] if found else None


NO_TOKENS = Tokens()


def is_token(given: bytes, token: str) -> bool:
    # Compare digests, which have a fixed length, so that timing does not reveal the token's length.
    digests = (hashlib.sha256(secret).digest() for secret in (given, os.fsencode(token)))
    return hmac.compare_digest(*digests) and bool(token)


def _member(number: int, entry: str) -> tuple[str, str]:
    written, _, token = entry.partition(":")
    if not (name := parse_label(written)) or not token.strip():
        raise SettingError(
            f"Entry {number} of {STAFF_VARIABLE} lacks a name or a token. "
            "Write it as maria:TOKEN,li:TOKEN."
        )
    return name, token.strip()
