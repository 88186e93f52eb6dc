"""Runs look-ups in threads, so that a slow Redis does not block the event loop."""

import asyncio
from collections.abc import Callable

from rating_schemas import Standing
from rating_worker.queries import players
from rating_worker.queries.reader import Answer, Reader, look
from rating_worker.store.state.realm import Realm

_Standings = dict[str, Standing | None]
_Lookup = tuple[asyncio.AbstractEventLoop, Realm, str]

# Look-ups that have not begun -> the ids wanted so far, and the answer to come.
_gathering: dict[_Lookup, tuple[list[str], asyncio.Task[_Standings]]] = {}


async def ask(
    realm: Realm, question: Callable[[Reader], Answer], for_staff: bool = False
) -> Answer:
    """Runs a look-up with one switch to a thread. FastAPI makes two for a non-async route."""
    return await asyncio.to_thread(look, realm, question, for_staff)


async def standings_together(realm: Realm, pool: str, player_ids: list[str]) -> _Standings:
    """Concurrent requests share one look-up. It starts after they all arrive, so is never stale."""
    key = asyncio.get_running_loop(), realm, pool

    async def look_up() -> _Standings:
        wanted, _ = _gathering.pop(key)
        return await ask(realm, lambda reader: players.standings(reader, pool, wanted))

    if key not in _gathering:
        _gathering[key] = [], asyncio.create_task(look_up())
    wanted, answer = _gathering[key]
    wanted += player_ids
    found = await asyncio.shield(answer)
    return {player_id: found[player_id] for player_id in player_ids}
