"""Implements `rate` for threads and for asyncio tasks. The two differ only in how they wait."""

import asyncio
import threading
import time
from contextlib import suppress

from rating_schemas import GameJudged
from rating_worker.client.batching import Batcher
from rating_worker.client.questions import LONGEST_PAUSE_SECONDS, IsAlive, Question, Questions
from rating_worker.errors import RatingError, Unavailable
from rating_worker.store.connection.async_server import AsyncServer
from rating_worker.store.connection.primary import Route
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import Fields

# However short the timeout, the game gets this long to reach the log.
_LEAST_SECONDS_TO_SEND = 1.0


class Asker:
    def __init__(self, realm: Realm) -> None:
        self._server = realm.server
        self._questions = Questions(realm, self._start_reader)
        self._reader: threading.Thread | None = None

    def close(self) -> None:
        if self._questions.stop_lingering() and self._reader:
            self._reader.join(2 * LONGEST_PAUSE_SECONDS)

    def ask(self, entry: Fields, game_id: str, timeout: float) -> GameJudged:
        woken = threading.Event()
        question = Question(self._server.primary, game_id, timeout, woken.set)
        self._questions.add(question)
        try:
            while True:
                if question.unsent:
                    try:
                        question.sent(*self._server.run(self._questions.feed.ask([entry]))[0])
                    except Unavailable as outage:
                        question.not_sent(outage)
                if not (answer := question.answer()):
                    woken.wait(question.pause())
                    woken.clear()
                if answer := answer or question.answer():
                    return answer
        finally:
            self._questions.remove(question)

    def _start_reader(self) -> IsAlive:
        self._reader = threading.Thread(target=self._read, name="rating-answers", daemon=True)
        self._reader.start()
        return self._reader.is_alive

    def _read(self) -> None:
        while not self._questions.reader_is_done():
            try:
                self._questions.deliver(self._server.run(self._questions.feed.read()))
            except RatingError as failure:
                self._questions.fail(failure)
                time.sleep(LONGEST_PAUSE_SECONDS)


class AsyncAsker:
    def __init__(self, realm: Realm, server: AsyncServer) -> None:
        self._primary = realm.server.primary
        self._server = server
        self._questions = Questions(realm, self._start_reader)
        self._sender = Batcher[Fields, tuple[str, Route | None]](
            lambda entries: server.run(self._questions.feed.ask(entries))
        )
        self._reader: asyncio.Task[None] | None = None

    async def close(self) -> None:
        self._questions.fail(RatingError("The client was closed before the answer came."))
        await self._sender.finish()
        if self._reader:
            self._reader.cancel()
            await asyncio.wait([self._reader])

    async def ask(
        self, entry: Fields, game_id: str, timeout: float, patient: bool = True
    ) -> GameJudged:
        """Returns the answer. Unless `patient`, raises at once if Redis is down from the start."""
        woken = asyncio.Event()
        question = Question(self._primary, game_id, timeout, woken.set)
        self._questions.add(question)
        try:
            while True:
                if question.unsent:
                    try:
                        question.sent(*await self._send(entry, question.seconds_left))
                    except Unavailable as outage:
                        if not (patient or question.log_ids):
                            raise
                        question.not_sent(outage)
                if not (answer := question.answer()):
                    timer = asyncio.get_running_loop().call_later(question.pause(), woken.set)
                    await woken.wait()
                    timer.cancel()
                    woken.clear()
                if answer := answer or question.answer():
                    return answer
        finally:
            self._questions.remove(question)

    async def _send(self, entry: Fields, seconds: float) -> tuple[str, Route | None]:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, _LEAST_SECONDS_TO_SEND)):
                return await self._sender.submit(entry)
        raise Unavailable("Redis did not reply in time.")

    def _start_reader(self) -> IsAlive:
        reader = self._reader = asyncio.create_task(self._read())
        return lambda: not reader.done()

    async def _read(self) -> None:
        while not self._questions.reader_is_done():
            try:
                self._questions.deliver(await self._server.run(self._questions.feed.read()))
            except RatingError as failure:
                self._questions.fail(failure)
                await asyncio.sleep(LONGEST_PAUSE_SECONDS)
