"""Slows down the guessing of tokens."""

import asyncio
import hashlib
import time
from dataclasses import dataclass

from fastapi import HTTPException, Request

FREE_TRIES = 5
SECONDS_A_TRY = 1.0
_LONGEST_WAIT_SECONDS = 10
_FORGOTTEN_AFTER_SECONDS = 15 * 60
_MOST_REMEMBERED = 10_000


@dataclass
class _Guesser:
    wrong: int = 0
    last_wrong_at: float = 0
    next_turn_at: float = 0


class Throttle:
    """After a few wrong tokens, an address gets one try a second, however many it sends at once.

    A right token waits as well, or a quick answer would give it away. But a token that has worked
    from that address before does not wait, so a guesser cannot lock out others behind the same
    proxy.
    """

    def __init__(self) -> None:
        self._guessers: dict[str, _Guesser] = {}
        self._proven: set[tuple[str, bytes]] = set()

    async def take_turn(self, request: Request, secret: bytes, is_right: bool) -> None:
        address, now = request.client.host if request.client else "", time.monotonic()
        attempt = address, hashlib.sha256(secret).digest()
        if is_right and attempt in self._proven:
            return
        guesser = self._guessers.get(address)
        if guesser is None or now - guesser.last_wrong_at > _FORGOTTEN_AFTER_SECONDS:
            guesser = _Guesser()
        wait = 0.0
        if guesser.wrong >= FREE_TRIES:
            wait = max(guesser.next_turn_at - now, 0) + SECONDS_A_TRY
            if wait > _LONGEST_WAIT_SECONDS:
                detail = "Too many wrong tokens have come from this address. Try again shortly."
                raise HTTPException(429, detail, {"Retry-After": str(_LONGEST_WAIT_SECONDS)})
            guesser.next_turn_at = now + wait
        if is_right:
            if len(self._proven) >= _MOST_REMEMBERED:
                self._proven.pop()
            self._proven.add(attempt)
        else:
            guesser.wrong, guesser.last_wrong_at = guesser.wrong + 1, now
            self._guessers.pop(address, None)
            self._guessers[address] = guesser
            if len(self._guessers) > _MOST_REMEMBERED:
                del self._guessers[next(iter(self._guessers))]
        if wait:
            await asyncio.sleep(wait)


def throttle_of(request: Request) -> Throttle:
    throttle: Throttle = request.app.state.throttle
    return throttle
