"""Runs look-ups beside the event loop, so that a slow Redis holds up nothing else."""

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
    """One trip to a thread. For a route that is a plain function, the framework makes two."""
    return await asyncio.to_thread(look, realm, question, for_staff)


async def standings_together(realm: Realm, pool: str, player_ids: list[str]) -> _Standings:
    """Requests that arrive together share a look-up. It begins after them, so it is never stale."""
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
