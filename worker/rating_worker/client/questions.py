"""Matches the worker's answers to the waiting calls of `rate`. Both clients use it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from rating_schemas import GameCorrected, GameEnded, GameJudged
from rating_worker.errors import NoAnswer, RatingError, SettingError, Unavailable
from rating_worker.store.connection.primary import Primary, Route
from rating_worker.store.connection.server import backoff
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.answer_feed import AnswerFeed
from rating_worker.wire.entries import Fields, to_fields

ASKING = b"answer", b"true"
# The longest wait before a caller checks for a new primary, or the reader retries Redis.
LONGEST_PAUSE_SECONDS = 0.2
# The reader stays this long after the last call, so that a busy site starts it only once.
_LINGER_SECONDS = 1.0

IsAlive = Callable[[], bool]


class _Addressee(msgspec.Struct):
    log_id: str
    game_id: str | None


_decode_addressee = msgspec.json.Decoder(_Addressee).decode


def asking(event: GameEnded | GameCorrected) -> Fields:
    if not isinstance(event, GameEnded | GameCorrected):
        raise SettingError("Only a GameEnded or a GameCorrected gets an answer. Use emit.")
    return [*to_fields(event), *ASKING]


class Question:
    """One call of `rate`. The caller sends the game while `unsent`, and polls `answer`.

    Between polls, the caller waits for `pause` seconds, or until `wake` is called.
    """

    def __init__(
        self, primary: Primary, game_id: str, timeout: float, wake: Callable[[], object]
    ) -> None:
        if not timeout >= 0:
            raise SettingError("Give a timeout of 0 seconds or more.")
        self.game_id = game_id
        self.wake = wake
        # Answers by log id. An answer can arrive before the reply that tells us our entry's id.
        self.heard: dict[str, bytes] = {}
        self.log_ids: list[str] = []
        self.failure: RatingError | None = None
        self._primary = primary
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._route: Route | None = None
        self._outage: Unavailable | None = None
        self._delays = backoff()

    @property
    def unsent(self) -> bool:
        """True until the game is sent, and again once a restart or failover may have lost it."""
        return self._route is None or self._route is not self._primary.route

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def sent(self, log_id: str, route: Route | None) -> None:
        self.log_ids.append(log_id)
        self._route, self._outage = route, None

    def not_sent(self, outage: Unavailable) -> None:
        self._outage = outage

    def pause(self) -> float:
        return min(next(self._delays) if self.unsent else LONGEST_PAUSE_SECONDS, self.seconds_left)

    def answer(self) -> GameJudged | None:
        """Returns the answer, or None if it has not come yet. Raises on a failure or a timeout."""
        for log_id in self.log_ids:
            if body := self.heard.get(log_id):
                return GameJudged.model_validate_json(body)
        if self.failure:
            raise self.failure
        if self.seconds_left:
            return None
        if self.unsent:
            cause = self._outage or "The connection to Redis was lost."
            raise Unavailable(f"{cause} Send the game again: a repeat counts once.")
        raise NoAnswer(
            f"No answer came within {self._timeout:g} s. The game is in the log, and will be "
            "judged. Send it again for the answer. Check the worker with `rating-worker status`.",
            self.log_ids[-1],
        )


class Questions:
    """The waiting calls. They share one reader of `feed`, which runs until `reader_is_done`."""

    def __init__(self, realm: Realm, start_reader: Callable[[], IsAlive]) -> None:
        self.feed = AnswerFeed(realm)
        self._realm = realm
        self._lock = threading.Lock()
        self._by_game: dict[str, list[Question]] = {}
        self._start_reader = start_reader
        self._reader_is_alive: IsAlive | None = None
        self._linger_until = 0.0

    def add(self, question: Question) -> None:
        with self._lock:
            self._by_game.setdefault(question.game_id, []).append(question)
            # A reader can also end with its event loop, or be left behind by a fork.
            if not (self._reader_is_alive and self._reader_is_alive()):
                # A new feed skips what was answered while nobody was waiting.
                self.feed = AnswerFeed(self._realm)
                self._reader_is_alive = self._start_reader()

    def remove(self, question: Question) -> None:
        with self._lock:
            self._by_game[question.game_id].remove(question)
            if not self._by_game[question.game_id]:
                del self._by_game[question.game_id]
            self._linger_until = time.monotonic() + _LINGER_SECONDS

    def stop_lingering(self) -> bool:
        """Lets the reader stop as soon as it is idle. Returns False if calls are still waiting."""
        self._linger_until = 0.0
        return not self._by_game

    def reader_is_done(self) -> bool:
        with self._lock:
            if self._by_game or time.monotonic() < self._linger_until:
                return False
            self._reader_is_alive = None
            return True

    def deliver(self, bodies: list[bytes]) -> None:
        with self._lock:
            for body in bodies if self._by_game else ():
                with suppress(msgspec.DecodeError):  # somebody else's entry
                    to = _decode_addressee(body)
                    # The answer to an entry that was too large to read names no game.
                    for question in (
                        self._by_game.get(to.game_id, ()) if to.game_id else self._all()
                    ):
                        question.heard[to.log_id] = body
                        question.wake()

    def fail(self, failure: RatingError) -> None:
        """Fails all waiting calls, except on an outage: then each waits until its own timeout."""
        with self._lock:
            for question in () if isinstance(failure, Unavailable) else self._all():
                question.failure = failure
                question.wake()

    def _all(self) -> list[Question]:
        return [question for questions in self._by_game.values() for question in questions]
