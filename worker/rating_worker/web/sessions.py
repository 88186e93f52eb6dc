"""Staff sessions. The cookie holds the whole session, so it works in every process of a server.

A session's proof is an HMAC keyed with its owner's token. So removing a token ends only that
token's sessions, and nobody can forge another person's session.
"""

import hmac
import os
import secrets
import time

import msgspec
from fastapi import Request

from rating_worker.web.access import tokens_of
from rating_worker.web.throttle import throttle_of

LIFETIME_SECONDS = 12 * 3600


class Session(msgspec.Struct):
    name: str
    # Random. A form that carries it came from a page of this session.
    form_key: str
    until: int
    proof: str = ""

    def proof_by(self, token: str) -> str:
        facts = msgspec.json.encode([self.name, self.form_key, self.until])
        return hmac.new(os.fsencode(token), facts, "sha256").hexdigest()


def begin(request: Request, name: str, token: str) -> None:
    session = Session(name, secrets.token_hex(16), int(time.time()) + LIFETIME_SECONDS)
    session.proof = session.proof_by(token)
    request.session.clear()
    request.session.update(msgspec.structs.asdict(session))


def end(request: Request) -> None:
    """Signs out. From now on this process, but no other, also refuses copies of the cookie."""
    ended: dict[str, int] = request.app.state.ended_sessions
    for form_key in [key for key, until in ended.items() if until < time.time()]:
        del ended[form_key]
    ended[request.session["form_key"]] = request.session["until"]
    request.session.clear()


async def current(request: Request) -> Session | None:
    if not request.scope.get("session"):
        return None
    try:
        session = msgspec.convert(dict(request.session), Session)
        given = session.proof.encode()
        own = (token for name, token in tokens_of(request).staff if name == session.name)
        is_right = any(hmac.compare_digest(session.proof_by(it).encode(), given) for it in own)
    except (msgspec.ValidationError, UnicodeError):
        request.session.clear()
        return None
    # A forged cookie is a way to guess a token, so it is throttled like any other guess.
    await throttle_of(request).take_turn(request, given, is_right)
    has_ended = session.until < time.time() or session.form_key in request.app.state.ended_sessions
    if is_right and not has_ended:
        return session
    request.session.clear()
    return None
