"""Posts one signed event to a receiver, as the Standard Webhooks specification says."""

import base64
import hashlib
import re
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, unquote, urlsplit

from standardwebhooks import Webhook

from rating_worker.errors import SettingError

SECRET_VARIABLE = "RATING_WEBHOOK_SECRET"
SECONDS_A_REQUEST = 15.0
_MOST_READ = 64 * 1024


class Receiver:
    """A webhook's address and signer. Errors never quote the URL, which may hold a secret."""

    def __init__(self, url: str, secret: str) -> None:
        try:
            parts = urlsplit(url)
            self.host, self.port = (parts.hostname or "").encode("idna").decode(), parts.port
            if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", self.host):
                raise ValueError
        except ValueError:
            raise SettingError("Give the receiver as https://HOST/PATH, or with http.") from None
        self.signer = _signer(secret)
        self.is_https = parts.scheme == "https"
        self.path = quote(
            f"{parts.path or '/'}?{parts.query}".removesuffix("?"), "/?&=%:@+,;!$'()*"
        )
        self.headers = {"content-type": "application/json", "user-agent": "rating-worker"}
        if parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self.headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"


def _signer(secret: str) -> Webhook:
    key = secret.removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        if decoded := base64.b64decode(key + "=" * (-len(key) % 4), validate=True):
            return Webhook(decoded)
    raise SettingError(
        f"Set {SECRET_VARIABLE} to a secret in base64, which may begin with whsec_, and give the "
        "receiver the same. `openssl rand -base64 32` makes one."
    )


class Connection:
    """One connection to the receiver, kept open between events."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        kind = HTTPSConnection if receiver.is_https else HTTPConnection
        self._connection = kind(receiver.host, receiver.port, timeout=SECONDS_A_REQUEST)
        self._socket: socket.socket | None = None
        self._deadline: float | None = None

    def post(self, event_id: str, body: bytes) -> str | None:
        """Posts the event. Returns what went wrong, or None if the receiver accepted it."""
        receiver, now = self._receiver, datetime.now(UTC)
        # An event's id may hold any text, and a header may not.
        message_id = f"msg_{hashlib.sha256(event_id.encode()).hexdigest()[:32]}"
        headers = receiver.headers | {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": receiver.signer.sign(message_id, now, body.decode()),
        }
        was_open = self._connection.sock is not None
        self._deadline = deadline = time.monotonic() + SECONDS_A_REQUEST
        try:
            status = self._exchange(body, headers)
        except (OSError, HTTPException) as error:
            self.close()
            if time.monotonic() >= deadline:
                return f"the receiver gave no answer within {SECONDS_A_REQUEST:g} s"
            if was_open:
                # The receiver may just have closed an idle connection, so try a new one.
                return self.post(event_id, body)
            cause = getattr(error, "strerror", None) or type(error).__name__
            return f"the receiver cannot be reached ({cause})"
        finally:
            self._deadline = None
        if 300 <= status < 400:
            return f"the receiver answered {status}, and no redirect is followed"
        return None if 200 <= status < 300 else f"the receiver answered {status}"

    def _exchange(self, body: bytes, headers: dict[str, str]) -> int:
        self._connection.request("POST", self._receiver.path, body, headers)
        self._socket = self._connection.sock
        with self._connection.getresponse() as response:
            with suppress(OSError, HTTPException):
                response.read(_MOST_READ)
            if not response.isclosed():
                self.close()
            return response.status

    def cut_off(self, only_if_overdue: bool) -> None:
        """Aborts a request from another thread. A socket timeout never ends a trickling answer."""
        deadline = self._deadline
        if self._socket and deadline and (time.monotonic() > deadline or not only_if_overdue):
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()
